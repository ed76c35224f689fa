// The kernel for long rows and whole arrays.
#pragma once

#include <dpreduce/device/arrays.hpp>
#include <dpreduce/work_group/rows.hpp>

namespace dpreduce {

/// Lanes lie along a reduced axis, and a team shares each result.
template <Operator Op, int Count = CursorOf<Op>::count>
struct ByRows {
  using State = typename Op::State;

  Call<Count> call;
  Axes<Count> kept;
  Runs<Count> runs;
  RowTasks tasks;
  Step<Count> ahead;  // How far to prefetch.

  void run(const Item& item, const Arrays<Op>& arrays, void* local) const {
    const Op& op = arrays.op;
    GroupScratch<State> scratch(static_cast<State*>(local));
    const StepOf<Op> step = known_lane_step<Op>(runs.template known_step<Op>());
    tasks.for_each(item, [&](Index row, Index piece, Range share) {
      const Offsets<Count> place = kept.locate(arrays.table, row);
      State state = op.identity();
      runs.for_each(arrays.table, arrays.inputs().advanced(place.inputs), share,
                    [&](const CursorOf<Op>& at, Index size) {
                      state = fold_run(op, state, at, step, size, ahead);
                    });
      if constexpr (!Op::commutative) state = select(this_lane() == 0, state, op.identity());
      state = tasks.combine(op, item, state, scratch);
      if (all_lanes_store()) state = from_lane_to_all(this_sub_group(), state, 0);
      if (all_lanes_store() || tasks.rank(item) == 0) {
        arrays.deliver(state, row, piece, place.output);
      }
    });
  }
};

}  // namespace dpreduce
