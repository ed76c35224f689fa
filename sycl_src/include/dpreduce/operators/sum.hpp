// Sums. Integers wrap around, so one 64-bit sum serves every integer result type.
#pragma once

#include <dpreduce/core/numbers.hpp>
#include <dpreduce/core/two_part.hpp>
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
  static Attempt<State> fold(Presence auto, const Tile<T, N>& tile) {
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
  static State load(T x) { return State::of(x); }
  static State combine(State a, State b) { return a + b; }
  static Real finish(State sum) { return sum.high; }

  template <int N>
  static Attempt<State> fold(Presence auto, const Tile<T, N>& tile) {
    return {State::of(fold_tree<N>([&](int k) { return Real(tile[k]); }, std::plus()))};
  }
};

}  // namespace dpreduce
