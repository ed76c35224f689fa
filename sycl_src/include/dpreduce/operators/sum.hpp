// Sums. Integers wrap around, so one 64-bit sum serves every integer result type.
#pragma once

#include <dpreduce/arithmetic.hpp>
#include <dpreduce/numbers.hpp>
#include <dpreduce/operator.hpp>
#include <functional>

namespace dpreduce {

template <class T>
struct IntegerSum {
  using Input = Inputs<T>;
  using State = std::uint64_t;
  static constexpr bool commutative = true;

  static State identity() { return 0; }
  static State load(T x) { return x; }
  static State combine(State a, State b) { return a + b; }
  static State finish(State sum) { return sum; }

  template <int N>
  static auto partial_sum(const Tile<T, N>& tile) {
    using Wide = std::conditional_t<sizeof(T) == 4, std::int64_t, State>;
    using Partial = std::conditional_t<(sizeof(T) < 4), std::int32_t, Wide>;
    return fold_tree<N>([&](int k) { return Partial(tile[k]); }, std::plus());
  }

  template <int N>
  static Attempt<State> fold(int, const Tile<T, N>& tile) {
    return {State(partial_sum(tile))};
  }
};

/// Pairwise within a tile and compensated between tiles, so the error does not grow with length.
template <class T, class Real = Working<T>>
struct RealSum {
  using Input = Inputs<T>;
  using State = TwoPart<Real>;
  static constexpr bool commutative = true;

  static State identity() { return {}; }
  static State load(T x) { return {Real(x), 0}; }

  template <int N>
  static Attempt<State> fold(int, const Tile<T, N>& tile) {
    return {{fold_tree<N>([&](int k) { return Real(tile[k]); }, std::plus()), -Real(0)}};
  }

  /// Knuth's two-sum.
  static State combine(State a, State b) {
    const Real sum = a.high + b.high;
    const Real from_b = sum - a.high;
    return {sum, (a.low + b.low) + ((a.high - (sum - from_b)) + (b.high - from_b))};
  }

  /// Beside an infinity, the low part is NaN.
  static Real finish(State sum) { return is_finite(sum.low) ? sum.high + sum.low : sum.high; }
};

}  // namespace dpreduce
