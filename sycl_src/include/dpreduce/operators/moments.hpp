// Count, mean and sum of squared deviations, accurate at any length, mean and magnitude.
#pragma once

#include <dpreduce/arithmetic.hpp>
#include <dpreduce/numbers.hpp>
#include <dpreduce/operator.hpp>
#include <functional>

namespace dpreduce {

/// The moments of data / 2^exponent.
///
/// The exponent is zero unless squares of the data would overflow or underflow. Where the data are
/// not all finite, the moments are NaN, and the exponent's place is taken by flags that say why.
template <class Real>
struct MomentsState {
  static constexpr int plus_infinity = 1 << 12;
  static constexpr int minus_infinity = 1 << 13;
  static constexpr int not_a_number = 1 << 14;

  Real count;
  TwoPart<Real> mean;
  TwoPart<Real> m2;
  Bits<Real> exponent;

  int flags() const { return exponent > exponent_limit<Real> ? exponent : 0; }
  bool is_all_zeros() const { return mean.high == 0 && m2.high == 0; }

  Real unscaled_mean() const {
    constexpr Real infinity = std::numeric_limits<Real>::infinity();
    // As branches these would become a switch, which the CPU compiler cannot always vectorise.
    const Real finite = times_power_of_two(mean.high, exponent);
    return select(exponent == plus_infinity, infinity,
                  select(exponent == minus_infinity, -infinity, finite));
  }

  /// Moves the exponent up towards `target`, as far as one multiplication reaches.
  void approach(int target) {
    const int step = std::min<int>(target - exponent, exponent_limit<Real>);
    const Real factor = power_of_two<Real>(-step);
    mean = {mean.high * factor, mean.low * factor};
    m2 = {m2.high * factor * factor, m2.low * factor * factor};
    exponent += step;
  }
};

/// Welford's statistics by tiles: two passes over a tile in registers, then Chan's merge.
template <class T, class Real = Working<T>>
struct Moments {
  using Input = Inputs<T>;
  using State = MomentsState<Real>;
  static constexpr bool commutative = true;

  static State identity() { return {}; }

  static State load(T element) {
    const Real x = element;
    if (!is_finite(x)) {
      const int flags = x > 0   ? State::plus_infinity
                        : x < 0 ? State::minus_infinity
                                : State::not_a_number;
      return {1, {x - x, 0}, {x - x, 0}, flags};
    }
    // Coarse exponents mostly agree, which spares `combine` from aligning them.
    const int exponent = x == 0 ? 0 : exponent_of(x) / 16 * 16;
    return {1, {x * power_of_two<Real>(-exponent), 0}, {0, 0}, exponent};
  }

  template <int N>
  static Attempt<State> fold(int count, const Tile<T, N>& tile) {
    // The mean of a quarter of the tile is near enough: squared deviations from it are at most four
    // times those from the true mean, so taking the difference below costs at most two bits.
    constexpr int sample = ceil_div(N, 4);
    const auto element = [&](int k) { return Real(tile[k]); };
    const Real rough_mean =
        count < sample ? element(0) : fold_tree<sample>(element, std::plus()) / sample;

    constexpr int chains = 2;
    Real sums[chains], squares[chains];
    Bits<Real> any_bits = 0;
    unrolled<N>([&](int k) {
      const Real deviation = k < count ? element(k) - rough_mean : 0;
      any_bits |= sycl::bit_cast<Bits<Real>>(element(k));
      Real &sum = sums[k % chains], &square = squares[k % chains];
      sum = k < chains ? deviation : sum + deviation;
      square = k < chains ? deviation * deviation : sycl::fma(deviation, deviation, square);
    });
    const Real excess = sums[0] + sums[1];
    const Real correction =
        count == N ? excess / N : quick_divide(excess, Real(std::max(count, 1)));
    const Real m2 = sycl::fma(-excess, correction, squares[0] + squares[1]);
    const State state{
        Real(count), TwoPart<Real>{rough_mean, -Real(0)}.plus(correction), {m2, 0}, 0};
    return {state, needs_scaling(rough_mean, m2, sycl::bit_cast<Real>(any_bits) == 0)};
  }

  static State combine(State a, State b) {
    // A loop also for the CPU compiler, which computes both sides of an `if` but skips this.
    while (a.exponent != b.exponent) {
      if (const int flags = a.flags() | b.flags()) a.exponent = b.exponent = flags;
      // Zeros fit any exponent, so they get no say in it.
      if (a.is_all_zeros()) a.exponent = b.exponent;
      if (b.is_all_zeros()) b.exponent = a.exponent;
      const int target = std::max(a.exponent, b.exponent);
      a.approach(target);
      b.approach(target);
    }
    return chan_merge(a, b);
  }

 private:
  /// Unscaled tiles leave room for the m2 of 2^40 elements, and for their variance, even if that
  /// comes of one deviation as small as the last place of the mean.
  static bool needs_scaling(Real mean, Real m2, bool all_zeros) {
    constexpr Real greatest = power_of_two<Real>(exponent_limit<Real> * 5 / 8);
    constexpr bool can_underflow = std::is_same_v<T, Real>;
    const Real last_place = mean * std::numeric_limits<Real>::epsilon();
    const bool too_large = !(sycl::fma(mean, mean, m2) < greatest);
    const bool too_small = sycl::fma(last_place, last_place, m2) < 1 / greatest;
    return too_large | (can_underflow & too_small & !all_zeros);
  }

  static State chan_merge(const State& a, const State& b) {
    const Real count = a.count + b.count;
    const Real delta = (b.mean.high - a.mean.high) + (b.mean.low - a.mean.low);
    // Stepping from the heavier side keeps the step, and so its rounding error, below the spread.
    const bool from_a = a.count >= b.count;
    const Real weight = quick_divide(from_a ? b.count : a.count, count == 0 ? 1 : count);
    const Real step = delta * weight;
    const TwoPart<Real> start{from_a ? a.mean.high : b.mean.high, from_a ? a.mean.low : b.mean.low};
    const Real between = step * delta * (from_a ? a.count : b.count);
    return {count, start.plus(from_a ? step : -step), a.m2.plus(b.m2.high + between), a.exponent};
  }
};

}  // namespace dpreduce
