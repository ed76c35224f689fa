// The kernel for long columns.
#pragma once

#include <dpreduce/device/arrays.hpp>
#include <dpreduce/work_group/columns.hpp>

namespace dpreduce {

/// Lanes lie along a kept axis, and a work-group takes a panel of neighbouring results.
///
/// A short reduced axis that lies within the kept one counts as columns too, `group` to a result.
template <Operator Op, int Count = CursorOf<Op>::count>
struct ByColumns {
  using State = typename Op::State;

  Call<Count> call;
  Axes<Count> batch;  // The other kept axes.
  Offsets<Count> result_step;
  Step<Count> column_step;
  Runs<Count> runs;
  PanelShape shape;
  Divisor panels;
  Index results;  // Of one matrix.
  Index panel_results;
  Index group;
  Index rows;
  Index piece_rows;

  void run(const Item& item, const Arrays<Op>& arrays, void* local) const {
    const auto [after_panel, panel_number] = panels.divide(item.group);
    const auto [matrix, piece] = call.pieces.divide(after_panel);
    const Range own = Range{0, results}.part(panel_number, panel_results);
    Offsets<Count> place = batch.locate(arrays.table, matrix);
    place.add(result_step, own.begin);

    const int each = grouped_columns() ? group : 1;
    const Panel panel{shape, int(own.size()) * each};
    const Slots<State> slots(local, panel.slots());
    clear_slots(arrays.op, item, panel, slots);
    const PanelFold<Op> fold{arrays.op, panel, slots, known_lane_step<Op>(column_step), runs.step};
    runs.for_each(arrays.table, arrays.inputs().advanced(place.inputs),
                  Range{0, rows}.part(piece, piece_rows),
                  [&](const CursorOf<Op>& at, Index size) { fold.add(at, size); });
    merge_copies(arrays.op, item, panel, slots);
    for_each_group(own.size(), [&](int result, auto team) {
      const State state =
          team.merge(arrays.op, each, [&](Index i) { return slots.get(result * each + i); });
      if (team.rank() != 0) return;
      arrays.deliver(state, matrix * results + own.begin + result, piece,
                     place.output + result * result_step.output);
    });
  }
};

}  // namespace dpreduce
