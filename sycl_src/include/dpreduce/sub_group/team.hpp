// Combines an operator's states across neighbouring lanes.
#pragma once

#include <bit>
#include <dpreduce/operator.hpp>
#include <dpreduce/sub_group/place.hpp>
#include <dpreduce/sub_group/reduce.hpp>
#include <functional>

namespace dpreduce {

/// `value` as lane `source` has it.
template <class T>
T from_lane(const T& value, int source) {
  return detail::shuffle_words(
      value, [&](auto word) { return sycl::select_from_group(this_sub_group(), word, source); });
}

/// An aligned set of `size` lanes, a power of two. The whole sub-group calls each member.
struct LaneTeam {
  int size;

  /// The lanes' values combined in order, in the team's first lane. If `combine` gives the same
  /// bits for its operands either way round, every lane has that result.
  template <class T, class Combine>
  T fold(T value, Combine combine) const {
    unrolled<std::countr_zero(unsigned(lanes))>([&](int level) {
      if (1 << level < size)
        value = combine(value, from_partner(this_sub_group(), value, 1 << level));
    });
    return value;
  }

  auto sum(auto value) const { return fold(value, std::plus()); }
  auto greatest(auto value) const {
    return fold(value, [](auto a, auto b) { return a < b ? b : a; });
  }
};

/// The states of each team of `size` lanes, combined in order, in the team's first lane.
///
/// An operator may do this by itself, in `State combine_lanes(const LaneTeam&, State own)`.
template <Operator Op, class State = typename Op::State>
State combine_lanes(const Op& op, const State& own, int size = lanes) {
  const LaneTeam team{size};
  if constexpr (requires { op.combine_lanes(team, own); }) {
    return op.combine_lanes(team, own);
  } else {
    return team.fold(own, [&](const State& a, const State& b) { return op.combine(a, b); });
  }
}

/// An operator, as the function object that reduce_over_group takes.
template <Operator Op, class State = typename Op::State>
struct Combiner {
  using CombinesSubGroups = void;

  Op op;

  State operator()(const State& left, const State& right) const { return op.combine(left, right); }
  State operator()(sycl::sub_group, const State& own, std::uint32_t valid) const {
    return combine_lanes(op, select(this_lane() < int(valid), own, op.identity()));
  }
};

}  // namespace dpreduce
