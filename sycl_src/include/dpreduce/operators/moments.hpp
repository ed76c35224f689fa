// Count, mean and sum of squared deviations, accurate at any length, mean and magnitude.
#pragma once

#include <dpreduce/operator.hpp>
#include <dpreduce/power_of_two.hpp>
#include <functional>

namespace dpreduce {

/// A number with twice the usual precision: high + low, where low is below high's last place.
template <class Real>
struct TwoPart {
  Real high;
  Real low;

  /// Keeps what rounding loses of a term smaller than `high`. Of a larger term, it loses no more
  /// than the term's own last place.
  TwoPart plus(Real term) const {
    const Real step = low + term;
    const Real sum = high + step;
    return {sum, step - (sum - high)};
  }
};

/// The moments of data / 2^exponent.
///
/// The exponent is zero unless squares of the data would overflow or underflow. Where the data hold
/// an infinity or NaN, it is never zero, `mean.high` is their plain sum and `m2` is NaN.
template <class Real>
struct MomentsState {
  Real count;
  TwoPart<Real> mean;
  TwoPart<Real> m2;
  Bits<Real> exponent;

  bool is_all_zeros() const { return mean.high == 0 && m2.high == 0; }

  MomentsState with_exponent(int target) const {
    const Real factor = times_power_of_two(Real(1), std::min<int>(exponent - target, 0));
    return {count,
            {mean.high * factor, mean.low * factor},
            {m2.high * factor * factor, m2.low * factor * factor},
            target};
  }
};

/// The type that arithmetic on T is done in.
template <class T>
using Working = std::conditional_t<std::is_same_v<T, sycl::half>, float, T>;

/// Welford's statistics by tiles: two passes over a tile in registers, then Chan's merge.
template <class T, class Real = Working<T>>
struct Moments {
  using Input = Inputs<T>;
  using State = MomentsState<Real>;
  static constexpr bool commutative = true;

  static State identity() { return {}; }

  static State fold(int count, const Tile<T>& tile) {
    State state = two_passes(count, [&](int k) { return Real(tile[k]); });
    if (needs_scaling(state)) [[unlikely]] state = fold_scaled(count, tile);
    return state;
  }

  static State combine(State a, State b) {
    if ((a.exponent | b.exponent) != 0) [[unlikely]] {
      // Zeros fit any exponent, so they get no say in it.
      const int exponent = a.is_all_zeros()   ? b.exponent
                           : b.is_all_zeros() ? a.exponent
                                              : std::max(a.exponent, b.exponent);
      a = a.with_exponent(exponent);
      b = b.with_exponent(exponent);
      // Merging would turn an infinite mean into NaN.
      const Real plain_sum = a.mean.high + b.mean.high;
      if (!is_finite(plain_sum)) {
        return {a.count + b.count, {plain_sum, 0}, {plain_sum - plain_sum, 0}, exponent};
      }
    }
    return chan_merge(a, b);
  }

 private:
  template <class Element>
  static State two_passes(int count, Element element) {
    const Real divisor = std::max(count, 1);
    const Real rough_mean = fold_tree<tile_size>(element, std::plus()) / divisor;

    constexpr int chains = 2;
    Real sums[chains], squares[chains];
#pragma unroll
    for (int k = 0; k < tile_size; ++k) {
      const Real deviation = k < count ? element(k) - rough_mean : 0;
      Real &sum = sums[k % chains], &square = squares[k % chains];
      sum = k < chains ? deviation : sum + deviation;
      square = k < chains ? deviation * deviation : sycl::fma(deviation, deviation, square);
    }
    // What the deviations add up to is the rounding error of the rough mean.
    const Real excess = sums[0] + sums[1];
    const Real correction = excess / divisor;
    const Real m2 = sycl::fma(-excess, correction, squares[0] + squares[1]);
    const Real mean = rough_mean + correction;
    return {Real(count), {mean, correction - (mean - rough_mean)}, {m2, 0}, 0};
  }

  /// Unscaled tiles stay within bounds that leave room for 2^40 elements, whose deviations may be
  /// as small as the last place of their mean.
  static bool needs_scaling(const State& tile) {
    constexpr Real greatest = power_of_two<Real>(exponent_limit<Real> * 5 / 8);
    constexpr Real least = power_of_two<Real>(-exponent_limit<Real> * 5 / 16);
    const Real square = sycl::fma(tile.mean.high, tile.mean.high, tile.m2.high);
    if constexpr (std::is_same_v<T, Real>) {
      if (square < least && tile.count != 0) return true;
    }
    return !(square < greatest);
  }

  static State fold_scaled(int count, const Tile<T>& tile) {
    // As integers, magnitudes keep their order, and NaN is the greatest.
    const auto magnitude = [&](int k) {
      return sycl::bit_cast<Bits<Real>>(sycl::fabs(Real(tile[k])));
    };
    const Real peak = sycl::bit_cast<Real>(
        fold_tree<tile_size>(magnitude, [](auto a, auto b) { return std::max(a, b); }));
    const int exponent = peak == 0 ? 0 : exponent_of(peak);
    const Real scale = power_of_two<Real>(-exponent);
    const auto scaled = [&](int k) { return Real(tile[k]) * scale; };

    State state = two_passes(count, scaled);
    if (!is_finite(peak)) state.mean = {fold_tree<tile_size>(scaled, std::plus()), 0};
    state.exponent = exponent;
    return state;
  }

  static State chan_merge(const State& a, const State& b) {
    const Real count = a.count + b.count;
    const Real delta = (b.mean.high - a.mean.high) + (b.mean.low - a.mean.low);
    // Stepping from the heavier side keeps the step, and so its rounding error, below the spread.
    const bool from_a = a.count >= b.count;
    const Real weight = (from_a ? b.count : a.count) / (count == 0 ? 1 : count);
    const Real step = delta * weight;
    const TwoPart<Real> start{from_a ? a.mean.high : b.mean.high, from_a ? a.mean.low : b.mean.low};
    const Real between = step * delta * (from_a ? a.count : b.count);
    return {count, start.plus(from_a ? step : -step), a.m2.plus(b.m2.high + between), a.exponent};
  }
};

}  // namespace dpreduce
