// Reduction along the axis that is contiguous in memory: lanes share a row.
#pragma once

#include <dpreduce/item/stretch.hpp>
#include <dpreduce/work_group/reduce.hpp>

namespace dpreduce {

/// Folds `size` elements, `step` apart, into the lanes' states, and prefetches `ahead` of them. The
/// whole sub-group calls.
template <Operator Op>
typename Op::State fold_run(const Op& op, typename Op::State state, CursorOf<Op> at,
                            const StepOf<Op>& step, Index size, const StepOf<Op>& ahead) {
  for (Index first = 0; first < size; first += longest_stretch * lanes) {
    const int elements = at_most(size - first, longest_stretch * lanes);
    const Stretch<Op, Lanes::striped> stretch{op,
                                              at.advanced(step, first),
                                              step,
                                              step * lanes,
                                              lane_share(elements),
                                              elements / lanes,
                                              ceil_div(elements, lanes),
                                              ahead};
    state = op.combine(state, stretch.fold());
  }
  return state;
}

/// How rows are dealt out. A task is one piece of one row; a team does its tasks one by one. Like
/// pieces of neighbouring rows follow each other, as strided ones share their cache lines.
struct RowTasks {
  Index count;
  Index per_team;
  Index cooperative;  // Whether a team is a work-group, and not a single sub-group.
  Divisor rows;
  Index pieces;  // Of one row.
  Index row_size;
  Index piece_size;
  Index share_size;  // One sub-group's part of a piece.

  bool is_cooperative() const { return !lone_sub_group() && cooperative; }

  /// Calls `work(row, piece, share)` on this team's tasks; `share` is this sub-group's part of the
  /// row.
  template <class Work>
  void for_each(const Item& item, Work work) const {
    const Index member = is_cooperative() ? sub_group_number() : 0;
    const Index team =
        is_cooperative() ? item.group : item.group * sub_group_count() + sub_group_number();
    const Range tasks = Range{0, count}.part(team, few_registers() ? 1 : per_team);
    for (Index task = tasks.begin; task < tasks.end; ++task) {
      const auto [piece, row] = rows.divide(task);
      work(row, piece, Range{0, row_size}.part(piece, piece_size).part(member, share_size));
      if (few_registers()) break;
    }
  }

  /// This item's number within its team, and how many there are.
  Index rank(const Item& item) const {
    return is_cooperative() ? item.get_local_id(0) : this_lane();
  }
  Index team_size(const Item& item) const {
    return is_cooperative() ? item.get_local_range(0) : lanes;
  }

  /// The team's states combined, in the item of rank 0.
  template <Operator Op, class State = typename Op::State>
  State reduce(const Op& op, const Item& item, State state, GroupScratch<State>& scratch) const {
    if (is_cooperative()) return dpreduce::reduce_over_group(item, state, combiner(op), scratch);
    return dpreduce::reduce_over_group(item.get_sub_group(), state, combiner(op));
  }

  /// The team's states combined, in every item.
  template <Operator Op, class State = typename Op::State>
  State all_reduce(const Op& op, const Item& item, State state,
                   GroupScratch<State>& scratch) const {
    if (is_cooperative()) return all_reduce_over_group(item, state, combiner(op), scratch);
    return all_reduce_over_group(item.get_sub_group(), state, combiner(op));
  }
};

}  // namespace dpreduce
