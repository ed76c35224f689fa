// Folds striped elements in the order of memory, for operators that do not commute.
#pragma once

#include <bit>
#include <dpreduce/operator.hpp>
#include <dpreduce/sub_group/place.hpp>
#include <dpreduce/sub_group/reduce.hpp>

namespace dpreduce {

namespace detail {

/// Lanes pair up, `distance` apart. The lower of a pair gets their two `a` combined, and the upper
/// their two `b`: no lane idles, and two values become one.
template <Operator Op, class State = typename Op::State>
State exchange(const Op& op, const State& a, const State& b, int distance) {
  const auto partners = [&](const State& own) {
    return from_partner(this_sub_group(), own, distance);
  };
  const bool upper = this_lane() & distance;
  return op.combine(select(upper, partners(b), a), select(upper, b, partners(a)));
}

/// Lane i ends with leaf(First + i % N), combined over its aligned group of N lanes.
template <int N, int First, Operator Op, class Leaf>
typename Op::State transposing_tree(const Op& op, Leaf leaf) {
  if constexpr (N == 1) {
    return leaf(First);
  } else {
    const auto a = transposing_tree<N / 2, First>(op, leaf);
    return exchange(op, a, transposing_tree<N / 2, First + N / 2>(op, leaf), N / 2);
  }
}

}  // namespace detail

/// Combines leaf(0) of all lanes, then leaf(1) of all lanes, and so on to leaf(N - 1). Every lane
/// gets the result, for the price of N + 3 combinations.
template <int N, Operator Op, class Leaf>
typename Op::State fold_striped_in_order(const Op& op, Leaf leaf) {
  auto state = detail::transposing_tree<N, 0>(op, leaf);
  // First across the groups of lanes, which completes each leaf; then across the leaves.
  constexpr int levels = std::countr_zero(unsigned(lanes));
  unrolled<levels>([&](int level) {
    state =
        detail::exchange(op, state, state, 1 << (std::countr_zero(unsigned(N)) + level) % levels);
  });
  return state;
}

}  // namespace dpreduce
