// Count, mean and sum of squared deviations, accurate at any length, mean and magnitude.
#pragma once

#include <dpreduce/core/numbers.hpp>
#include <dpreduce/core/two_part.hpp>
#include <dpreduce/operator.hpp>
#include <functional>

namespace dpreduce {

/// The moments of data / 2^exponent.
///
/// The exponent keeps squares from overflowing or underflowing. Where the data are not all finite,
/// the moments are not either, and the exponent's place holds the bits of the data's sum: an
/// infinity or NaN. Those bits are far outside the range of exponents.
template <class Real>
struct MomentsState {
  TwoPart<Real> count;
  TwoPart<Real> mean;
  TwoPart<Real> m2;
  Bits<Real> exponent;

  /// A NaN loses its payload, which could look like a small negative exponent.
  static Bits<Real> in_place_of_exponent(Real sum) {
    return sycl::bit_cast<Bits<Real>>(sum) &
           -(Bits<Real>(1) << (std::numeric_limits<Real>::digits - 2));
  }

  bool is_all_finite() const {
    return exponent >= -exponent_limit<Real> && exponent <= exponent_limit<Real>;
  }
  bool is_all_zeros() const { return mean.high == 0 && m2.high == 0; }
  int finite_exponent() const { return is_all_finite() ? exponent : 0; }
  Real sum_of_non_finite() const { return is_all_finite() ? 0 : sycl::bit_cast<Real>(exponent); }

  Real unscaled_mean() const {
    const Real finite = times_power_of_two(mean.high, finite_exponent());
    return is_all_finite() ? finite : sum_of_non_finite();
  }

  /// Moves the exponent up towards `target`, as far as one multiplication reaches.
  void approach(Bits<Real> target) {
    const int rise = std::min<Bits<Real>>(target - exponent, exponent_limit<Real>);
    const Real factor = power_of_two<Real>(-rise);
    mean = mean.scaled(factor);
    m2 = m2.scaled(factor).scaled(factor);
    exponent += rise;
  }
};

/// Welford's statistics by tiles: two passes over a tile in registers, then Chan's merge. A tile
/// takes the same steps whatever it holds, so no kind of data is much slower than another.
template <class T, class Real = Working<T>>
struct Moments {
  using Input = Inputs<T>;
  using State = MomentsState<Real>;
  static constexpr bool commutative = true;

  static State identity() { return {}; }
  static State load(T x) { return fold(1, Tile<T, 1>{x}).state; }

  template <int N>
  static Attempt<State> fold(int count, const Tile<T, N>& tile) {
    const auto [scale, exponent] = scale_for(tile);
    const Real pivot = sycl::fma(pivot_for(count, tile), scale, negligible) - negligible;
    constexpr int chains = std::min(N, 2);
    Real sums[chains], squares[chains];
    unrolled<N>([&](int k) {
      const Real deviation = k < count ? sycl::fma(Real(tile[k]), scale, -pivot) : 0;
      Real &sum = sums[k % chains], &square = squares[k % chains];
      sum = k < chains ? deviation : sum + deviation;
      square = sycl::fma(deviation, deviation, k < chains ? least : square);
    });
    const Real excess = fold_tree<chains>([&](int i) { return sums[i]; }, std::plus());
    const Real all_squares =
        fold_tree<chains>([&](int i) { return squares[i]; }, std::plus()) - chains * least;
    const Real correction =
        count == N ? excess / N : quick_divide(excess, Real(std::max(count, 1)));
    const Real m2 = sycl::fma(-excess, correction, all_squares);
    const bool all_finite = std::is_integral_v<T> || is_finite(excess);
    return {{Parts::of(count), Parts::of(pivot).plus(correction), Parts::of(m2),
             all_finite ? exponent : State::in_place_of_exponent(excess)}};
  }

  static State combine(State a, State b) {
    // A loop also for the CPU compiler, which computes both sides of an `if` but skips this.
    while (a.exponent != b.exponent) {
      const Real sum = a.sum_of_non_finite() + b.sum_of_non_finite();
      if (sum != 0) a.exponent = b.exponent = State::in_place_of_exponent(sum);
      // Zeros fit any exponent, so they get no say in it.
      if (a.is_all_zeros()) a.exponent = b.exponent;
      if (b.is_all_zeros()) b.exponent = a.exponent;
      const auto target = std::max(a.exponent, b.exponent);
      a.approach(target);
      b.approach(target);
    }
    return chan_merge(a, b);
  }

 private:
  using Parts = TwoPart<Real>;

  /// Processors multiply slowly near underflow. Adding these and taking them off again keeps the
  /// pivot and the squares away from it, and changes nothing that matters at a tile's scale.
  static constexpr Real negligible = power_of_two<Real>(-exponent_limit<Real> * 5 / 8);
  static constexpr Real least = std::numeric_limits<Real>::min();

  struct Scale {
    Real factor;  // 2^-exponent
    int exponent;
  };

  /// Brings a tile's summed magnitudes within 2^16 of 1, in float32. That leaves room for the m2 of
  /// 2^60 elements, and for a variance that comes of one last place among 2^38. Exponents come in
  /// such wide steps that they mostly agree, and `combine` need not align them.
  template <int N>
  static Scale scale_for(const Tile<T, N>& tile) {
    // The squares of float16 and of narrow integers are always in range.
    if constexpr (!std::is_same_v<T, Real> && sizeof(T) <= sizeof(Real)) return {1, 0};
    const Real size = fold_tree<N>([&](int k) { return sycl::fabs(Real(tile[k])); }, std::plus());

    // The exponent stays in its place in the number's bits, which takes the fewest steps.
    constexpr int fraction_bits = std::numeric_limits<Real>::digits - 1;
    constexpr auto one = __builtin_bit_cast(Bits<Real>, Real(1));
    constexpr auto step = Bits<Real>(std::numeric_limits<Real>::max_exponent / 4) << fraction_bits;
    constexpr auto most = step / 2 * 7;
    const auto nearest = (sycl::bit_cast<Bits<Real>>(size) - (one - step / 2)) & -step;
    const auto exponent = std::clamp(nearest, -most, most);
    return {sycl::bit_cast<Real>(one - exponent), size == 0 ? 0 : int(exponent >> fraction_bits)};
  }

  /// The mean of a quarter of the tile is near enough: squared deviations from it are at most four
  /// times those from the true mean, so taking their difference later costs at most two bits. Where
  /// two elements lie too far apart to subtract, zero lies between them, and costs four bits.
  template <int N>
  static Real pivot_for(int count, const Tile<T, N>& tile) {
    constexpr int sample = ceil_div(N, 4);
    const Real first = tile[0];
    Real mean = first;
    unrolled<sample - 1>(
        [&](int k) { mean = sycl::fma(Real(tile[k + 1]) - first, Real(1) / sample, mean); });
    mean = count < sample ? first : mean;
    return std::is_integral_v<T> || is_finite(mean) ? mean : 0;
  }

  static State chan_merge(const State& a, const State& b) {
    // Starting from the heavier side keeps the shift, and so its rounding error, below the spread.
    const bool from_a = a.count.high >= b.count.high;
    const Parts heavier = select(from_a, a.count, b.count);
    const Real lighter = from_a ? b.count.high : a.count.high;
    const Parts count = heavier.plus(lighter);
    const Real delta = (b.mean.high - a.mean.high) + (b.mean.low - a.mean.low);
    const Real shift = delta * quick_divide(lighter, count.high == 0 ? 1 : count.high);
    const Parts mean = select(from_a, a.mean, b.mean).plus(from_a ? shift : -shift);
    return {count, mean, a.m2.plus(b.m2.high + shift * delta * heavier.high), a.exponent};
  }
};

}  // namespace dpreduce
