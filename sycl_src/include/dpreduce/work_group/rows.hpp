// Reduction along the axis that is contiguous in memory: lanes share a row.
#pragma once

#include <dpreduce/item/stretch.hpp>
#include <dpreduce/sub_group/team.hpp>
#include <dpreduce/work_group/reduce.hpp>
#include <dpreduce/work_group/slots.hpp>

namespace dpreduce {

/// Folds `size` elements, `step` apart, into the lanes' states, and prefetches `ahead` of them. The
/// whole sub-group calls.
template <Operator Op>
typename Op::State fold_run(const Op& op, typename Op::State state, CursorOf<Op> at,
                            const StepOf<Op>& step, Index size, const StepOf<Op>& ahead) {
  // A few elements may go first, so that the rest start where block messages can load them.
  int peeled = 0;
  if (lane_stride() == 1 && size > tile_size * lanes) {
    at.for_each_array(
        [&](auto address, int) { peeled = std::max(peeled, distance_to_load_whole(address)); });
  }
  // Streams hold whole tiles. A last, ragged tile is read as streams that are just a tile's share.
  constexpr int tile_step = tile_size * lanes;
  const Index streamed = reads_streams() ? size / tile_step * tile_step : 0;
  for (Index first = 0; first < size;) {
    const bool is_streamed = first < streamed;
    const Index end = is_streamed ? streamed : first < peeled ? peeled : size;
    const int elements = at_most(end - first, longest_stretch * lanes);
    const Index stream_size = (is_streamed ? streamed : tile_step) / run_streams;
    const Stretch<Op, Lanes::striped> stretch{
        .op = op,
        .at = at.advanced(step, is_streamed ? first / run_streams : first),
        .lane_step = step,
        .step = step * lanes,
        .own = lane_share(elements),
        .least = elements / lanes,
        .most = ceil_div(elements, lanes),
        .ahead = ahead,
        .stream_step = step * stream_size,
    };
    state = op.combine(state, stretch.fold());
    first += elements;
  }
  return state;
}

/// How rows are dealt out. A task is one piece of one row; a team does its tasks one by one. Like
/// pieces of neighbouring rows follow each other, as strided ones share their cache lines.
struct RowTasks {
  Index count;
  Index per_team;
  Divisor rows;
  Index pieces;  // Of one row.
  Index row_size;
  Index piece_size;
  Index share_size;  // One sub-group's part of a piece.

  /// Calls `work(row, piece, share)` on this team's tasks; `share` is this sub-group's part of the
  /// row.
  template <class Work>
  void for_each(const Item& item, Work work) const {
    const Index member = cooperative() ? sub_group_number() : 0;
    const Index team =
        cooperative() ? item.group : item.group * sub_group_count() + sub_group_number();
    const Range tasks = Range{0, count}.part(team, single_task() ? 1 : per_team);
    for (Index task = tasks.begin; task < tasks.end; ++task) {
      const auto [piece, row] = rows.divide(task);
      work(row, piece, Range{0, row_size}.part(piece, piece_size).part(member, share_size));
      if (single_task()) break;
    }
  }

  /// This item's number within its team, and how many there are.
  Index rank(const Item& item) const { return cooperative() ? item.get_local_id(0) : this_lane(); }
  Index team_size(const Item& item) const {
    return cooperative() ? item.get_local_range(0) : lanes;
  }

  /// The team's states combined, in the item of rank 0.
  template <Operator Op, class State = typename Op::State>
  State combine(const Op& op, const Item& item, State state, GroupScratch<State>& scratch) const {
    if (!cooperative()) return combine_lanes(op, state);
    return dpreduce::reduce_over_group(item, state, Combiner<Op>{op}, scratch);
  }

  /// What `finish` makes of the team's states combined, in every item. Only one sub-group calls it,
  /// with its first lane at least. Its result is no larger than a state.
  template <Operator Op, class State, class Finish>
  auto combine_for_all(const Op& op, const Item& item, State state, GroupScratch<State>& scratch,
                       Finish finish) const {
    state = combine(op, item, state, scratch);
    if (!cooperative()) return finish(from_lane_to_all(this_sub_group(), state, 0));
    using Result = decltype(finish(state));
    static_assert(sizeof(Result) <= sizeof(State));
    const Slots<Result> shared(scratch.next_slots(sub_group_count()), 1);
    if (rank(item) == 0) shared.set(0, finish(state));
    local_barrier(item);
    return shared.get(0);
  }
};

}  // namespace dpreduce
