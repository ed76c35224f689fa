// The mean: a compensated sum that cannot overflow, divided by the count.
#pragma once

#include <dpreduce/operators/options.hpp>
#include <dpreduce/operators/sum.hpp>

namespace dpreduce {

/// Stands for ordinary + huge * 2^64. Each tile goes into one of the two sums.
template <class Real>
struct MeanState {
  TwoPart<Real> ordinary;
  TwoPart<Real> huge;
};

template <class T, class Real = Working<T>>
struct Mean {
  using Input = Inputs<T>;
  using State = MeanState<Real>;
  static constexpr bool commutative = true;

  static State identity() { return {}; }
  static State load(T x) { return fold(Leading{1}, Tile<T, 1>{x}).state; }

  template <int N>
  static Attempt<State> fold(Presence auto present, const Tile<T, N>& tile) {
    if constexpr (std::is_integral_v<T> && sizeof(T) <= 4) {
      return {{Sum::of(IntegerSum<T>::partial_sum(tile)), {}}};
    } else if (!can_overflow()) {
      return {{RealSum<T, Real>::fold(present, tile).state, {}}};
    } else {
      // Infinities and NaN count as huge too, and come through the scaled sum unchanged.
      const Real plain = RealSum<T, Real>::fold(present, tile).state.high;
      const bool is_ordinary = sycl::fabs(plain) < greatest * shrink;
      // Processors multiply slowly near underflow. These offsets keep every element away from it,
      // cancel in pairs, and are far below the last place of a huge sum.
      constexpr Real offset = 0x1p-32f;
      const auto shrunk = [&](int k) {
        return (Real(tile[k]) + (k % 2 ? offset : -offset)) * shrink;
      };
      const Real scaled = fold_tree<N>(shrunk, std::plus());
      return {{Sum::of(is_ordinary ? plain : 0), Sum::of(is_ordinary ? 0 : scaled)}};
    }
  }

  static State combine(const State& a, const State& b) {
    return {a.ordinary + b.ordinary, can_overflow() ? a.huge + b.huge : Sum{}};
  }

  static Real finish(const State& state, const Options& options) {
    const Real high = options.count;
    return finish(state, Sum{high, Real(options.count - Index(high))});
  }

  static Real finish(const State& state, TwoPart<Real> count) {
    if (!can_overflow()) {
      const Real sum = state.ordinary.high;
      return is_finite(sum) ? divide(state.ordinary, count) : sum;
    }
    // Tiny sums are scaled up, to keep the division's remainders from turning subnormal.
    const bool is_huge = state.huge.high != 0, is_tiny = sycl::fabs(state.ordinary.high) < shrink;
    const auto scale = [&](Real if_huge) { return is_huge ? if_huge : is_tiny ? 1 / if_huge : 1; };
    const Sum ordinary = state.ordinary.scaled(scale(shrink));
    const Sum sum = state.huge + ordinary;
    const Real mean = divide(sum, count) * scale(1 / shrink);
    // Rounding can carry the mean of the greatest numbers past them.
    return is_finite(sum.high) ? std::clamp(mean, -greatest, greatest) : sum.high;
  }

 private:
  using Sum = TwoPart<Real>;

  static bool can_overflow() { return has_range_of<T, Real>(); }

  static constexpr Real greatest = std::numeric_limits<Real>::max();
  static constexpr Real shrink = 0x1p-64f;

  /// Uses both parts of the sum and all digits of the count, so that the result is rounded once.
  static Real divide(Sum sum, Sum count) {
    const auto [high, low] = count;
    const Real inverse = quick_divide(Real(1), high), estimate = sum.high * inverse;
    const Real left = sycl::fma(-estimate, high, sum.high) + sycl::fma(-estimate, low, sum.low);
    return sycl::fma(left, inverse, estimate);
  }
};

}  // namespace dpreduce
