// The kernel for long columns.
#pragma once

#include <dpreduce/columns.hpp>
#include <dpreduce/device/arrays.hpp>

namespace dpreduce {

/// Lanes lie along a kept axis, and a work-group takes a panel of neighbouring results.
template <Operator Op, int Count = CursorOf<Op>::count>
struct ByColumns {
  using State = typename Op::State;

  Call<Count> call;
  Axes<Count> batch;  // The other kept axes.
  Offsets<Count> column_step;
  Runs<Count> runs;
  PanelShape shape;
  Divisor panels;
  Index columns;
  Index panel_width;
  Index piece_rows;

  void run(const Item& item, const Arrays<Op>& arrays, void* local) const {
    const auto [after_panel, panel_number] = panels.divide(item.group);
    const auto [matrix, piece] = call.pieces.divide(after_panel);
    const Range own = Range{0, columns}.part(panel_number, panel_width);
    Offsets<Count> place = batch.locate(arrays.table, matrix);
    place.add(column_step, own.begin);

    const Panel panel(shape, own.size());
    const Slots<State> slots(local, panel.slots());
    clear_slots<Op>(item, panel, slots);
    runs.for_each(arrays.table, arrays.inputs().advanced(place.inputs),
                  Range{0, call.options.count}.part(piece, piece_rows),
                  [&](const CursorOf<Op>& at, Index size) {
                    fold_panel<Op>(panel, size, at, known_lane_step<Op>(column_step.inputs),
                                   runs.step, slots);
                  });
    merge_copies<Op>(item, panel, slots);
    for_each_slot(panel.width, [&](int column) {
      arrays.deliver(slots.get(column), matrix * columns + own.begin + column, piece,
                     place.output + column * column_step.output);
    });
  }
};

}  // namespace dpreduce
