// log(sum(exp(x))), with no exponential that can overflow, and no loss of small terms beside a 1.
#pragma once

#include <dpreduce/core/numbers.hpp>
#include <dpreduce/core/two_part.hpp>
#include <dpreduce/operator.hpp>
#include <functional>
#include <numbers>

namespace dpreduce {

/// Stands for exp(reference) * (1 + rest). The reference is one of the elements, and the 1 is its
/// term. With no element above -inf, the reference is the lowest finite number and `rest` is -1.
template <class Real>
struct LogSumExpState {
  Real reference;
  TwoPart<Real> rest;
};

template <class T, class Real = Working<T>>
struct LogSumExp {
  using Input = Inputs<T>;
  using State = LogSumExpState<Real>;
  static constexpr bool commutative = true;

  static State identity() { return {lowest, {-1, 0}}; }

  static State load(T element) {
    const Real x = element;
    return select(x == -infinity, identity(), State{x, {x != x ? x : 0, 0}});
  }

  /// A knock-out finds the greatest element, and its losers are exactly the other elements.
  template <int N>
  static Attempt<State> fold(Presence auto present, const Tile<T, N>& tile) {
    Tile<Real, N - 1> losers;
    int matches = 0;
    const Real winner = fold_tree<N>([&](int k) { return present(k) ? Real(tile[k]) : -infinity; },
                                     [&](Real a, Real b) {
                                       losers[matches++] = b < a ? b : a;
                                       return a > b ? a : b;
                                     });
    const bool is_empty = winner < lowest;
    const Real reference = is_empty ? lowest : winner;
    const Real rest =
        fold_tree<N - 1>([&](int k) { return exp(losers[k] - reference); }, std::plus());
    return {{reference, {rest - is_empty, 0}}, winner == infinity};
  }

  /// Rescaling a sum adds to its error, so the reference moves up only when the newcomer outweighs
  /// the whole sum so far, or when staying would risk overflow.
  static State combine(State a, State b) {
    const auto exact_gap = TwoPart<Real>::sum_of(b.reference, -a.reference);
    const Real gap = a.reference == b.reference ? 0 : exact_gap.high;
    const Real gap_low = is_finite(exact_gap.low) ? exact_gap.low : 0;
    const Real log_of_a = exponent_of(1 + a.rest.high) * std::numbers::ln2_v<Real>;
    const bool moves = gap > std::min(1 + log_of_a, widest_gap);

    const Real rough = exp(moves ? -gap : gap);
    const Real factor = sycl::fma(rough, moves ? -gap_low : gap_low, rough);
    const State kept = select(moves, b, a);
    return {kept.reference, kept.rest.plus((1 + (moves ? a.rest.high : b.rest.high)) * factor)};
  }

  /// The log of a large sum may all but cancel the reference. So its whole powers of two go to the
  /// reference first, with a single rounding, and only a factor near 1 goes through log1p.
  static Real finish(State state) {
    const int twos = std::max(exponent_of((1 + state.rest.high) * Real(1.375f)), 0);
    const Real shrink = power_of_two<Real>(-twos);
    const Real small = log1p(sycl::fma(state.rest.high, shrink, shrink - 1));
    return sycl::fma(Real(twos), ln2.high, state.reference) + sycl::fma(Real(twos), ln2.low, small);
  }

 private:
  static constexpr bool is_float = std::is_same_v<Real, float>;
  static constexpr Real lowest = std::numeric_limits<Real>::lowest();
  static constexpr Real infinity = std::numeric_limits<Real>::infinity();
  static constexpr Real widest_gap = 20;
  static constexpr TwoPart<Real> ln2{std::numbers::ln2_v<Real>,
                                     Real(is_float ? -1.9046543e-9 : 2.3190468138462996e-17)};

  static Real exp(Real x) {
    if constexpr (is_float) {
      return quick_exp(x < least_quick_exp ? least_quick_exp : x);
    } else {
      return sycl::exp(x);
    }
  }

  /// For x in [-0.28, 0.46], or -1. In float32 it is the series of 2 * atanh(x / (2 + x)).
  static Real log1p(Real x) {
    if constexpr (is_float) {
      const float ratio = quick_divide(x, 2 + x);
      const float series = polynomial(ratio * ratio, 2, 2.f / 3, 2.f / 5, 2.f / 7, 2.f / 9);
      return x == -1 ? -infinity : ratio * series;
    } else {
      return sycl::log1p(x);
    }
  }
};

}  // namespace dpreduce
