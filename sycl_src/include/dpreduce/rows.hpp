// Reduction along the axis that is contiguous in memory: lanes share a row.
#pragma once

#include <dpreduce/cursor.hpp>
#include <dpreduce/sub_group/memory.hpp>
#include <dpreduce/work_group/reduce.hpp>

namespace dpreduce {

/// Elements that a sub-group takes in one step along a row.
inline constexpr int run_step = tile_size * lanes;

/// Folds `size` consecutive elements into the lanes' states. The whole sub-group calls.
template <Operator Op>
typename Op::State fold_run(typename Op::State state, CursorOf<Op> at, const StepOf<Op>& step,
                            Index size) {
  const auto fold_tiles = [&](int count, auto load) {
    state = at.visit(step, load, [&](const auto&... tiles) {
      return Op::combine(state, Op::fold(count, tiles...));
    });
  };
  for (; size >= run_step; size -= run_step, at = at.advanced(step, run_step)) {
    fold_tiles(tile_size, [](auto* from, Index) { return load_striped<tile_size>(from); });
  }
  if (size > 0) {
    const int count = lane_share(size);
    fold_tiles(count, [&](auto* from, Index) {
      return load_strided<tile_size>(from + this_lane(), lanes, count);
    });
  }
  return state;
}

/// How rows are dealt out. A task is one piece of one row; a team does its tasks one by one.
struct RowTasks {
  Index count;
  Index per_team;
  Index cooperative;  // Whether a team is a work-group, and not a single sub-group.
  Divisor pieces;     // Of one row.
  Index row_size;
  Index piece_size;
  Index share_size;  // One sub-group's part of a piece.

  /// Calls `work(task, row, share)` on this team's tasks; `share` is this sub-group's part of the row.
  template <class Work>
  void for_each(const sycl::nd_item<1>& item, Work work) const {
    const sycl::sub_group sub_group = item.get_sub_group();
    const Index member = cooperative ? sub_group.get_group_linear_id() : 0;
    const Index team = cooperative ? item.get_group(0)
                                   : item.get_group(0) * sub_group.get_group_linear_range() +
                                         sub_group.get_group_linear_id();
    const Range tasks = Range{0, count}.part(team, per_team);
    for (Index task = tasks.begin; task < tasks.end; ++task) {
      const auto [row, piece] = pieces.divide(task);
      work(task, row, Range{0, row_size}.part(piece, piece_size).part(member, share_size));
    }
  }

  /// This item's number within its team, and how many there are.
  Index rank(const sycl::nd_item<1>& item) const {
    return cooperative ? item.get_local_id(0) : this_lane();
  }
  Index team_size(const sycl::nd_item<1>& item) const {
    return cooperative ? item.get_local_range(0) : lanes;
  }

  /// The team's states combined, in the item of rank 0.
  template <Operator Op, class State = typename Op::State>
  State reduce(const sycl::nd_item<1>& item, State state, GroupScratch<State>& scratch) const {
    if (cooperative) return dpreduce::reduce_over_group(item, state, combiner<Op>, scratch);
    return dpreduce::reduce_over_group(item.get_sub_group(), state, combiner<Op>);
  }

  /// The team's states combined, in every item.
  template <Operator Op, class State = typename Op::State>
  State all_reduce(const sycl::nd_item<1>& item, State state, GroupScratch<State>& scratch) const {
    if (cooperative) return all_reduce_over_group(item, state, combiner<Op>, scratch);
    return all_reduce_over_group(item.get_sub_group(), state, combiner<Op>);
  }
};

}  // namespace dpreduce
