// log(sum(exp(x))), with no exponential that can overflow.
#pragma once

#include <dpreduce/arithmetic.hpp>
#include <dpreduce/numbers.hpp>
#include <dpreduce/operator.hpp>
#include <functional>
#include <numbers>

namespace dpreduce {

template <class T, class Real = Working<T>>
struct LogSumExp {
  using Input = Inputs<T>;
  /// Stands for exp(reference) * sum. The reference is near the greatest element, and never -inf.
  struct State {
    Real reference;
    TwoPart<Real> sum;
  };
  static constexpr bool commutative = true;

  static State identity() { return {lowest, {}}; }

  static State load(T element) {
    const Real x = element;
    return {x > lowest ? x : lowest, {x >= lowest ? 1 : x != x ? x : 0, 0}};
  }

  template <int N>
  static Attempt<State> fold(int count, const Tile<T, N>& tile) {
    const auto greater = [](Real a, Real b) { return a > b ? a : b; };
    const auto element = [&](int k) { return k < count ? Real(tile[k]) : -infinity; };
    const Real greatest = greater(fold_tree<N>(element, greater), lowest);
    const Real sum = fold_tree<N>([&](int k) { return exp(element(k) - greatest); }, std::plus());
    return {{greatest, {sum, 0}}, greatest == infinity};
  }

  static State combine(State a, State b) {
    const Real gap = a.reference == b.reference ? 0 : b.reference - a.reference;
    // Rescaling a long sum at every small rise of the maximum would pile up rounding errors.
    const bool move = gap > 1;
    const Real factor = exp(move ? -gap : gap);
    const State kept = select(move, b, a);
    return {kept.reference, kept.sum.plus((move ? a.sum.high : b.sum.high) * factor)};
  }

  static Real finish(State state) { return state.reference + sycl::log(state.sum.high); }

 private:
  static constexpr Real lowest = std::numeric_limits<Real>::lowest();
  static constexpr Real infinity = std::numeric_limits<Real>::infinity();

  static Real exp(Real x) {
    if constexpr (std::is_same_v<Real, float>) {
      return quick_exp2(x * std::numbers::log2e_v<float>);
    } else {
      return sycl::exp(x);
    }
  }
};

}  // namespace dpreduce
