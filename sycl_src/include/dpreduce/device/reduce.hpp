// Reductions of whole arrays, for any operator: one kernel for each way that lanes can lie.
//
// A result is made in one launch, or its pieces in one and their merge in a second. The order of
// combining is fixed by the plan, and no work-group waits for another.
#pragma once

#include <dpreduce/columns.hpp>
#include <dpreduce/device/arrays.hpp>
#include <dpreduce/rows.hpp>

namespace dpreduce {

/// Lanes lie along a reduced axis, and a team shares each result.
template <Operator Op, int Count = CursorOf<Op>::count>
struct ByRows {
  using State = typename Op::State;

  Call<Count> call;
  Axes<Count> kept;
  Runs<Count> runs;
  RowTasks tasks;

  void run(const sycl::nd_item<1>& item, const Arrays<Op>& arrays, void* local) const {
    GroupScratch<State> scratch(static_cast<State*>(local));
    tasks.for_each(item, [&](Index task, Index row, Range share) {
      const Offsets<Count> place = kept.locate(arrays.table, row);
      State state = Op::identity();
      runs.for_each(arrays.table, arrays.inputs().advanced(place.inputs), share,
                    [&](const CursorOf<Op>& at, Index size) {
                      state = fold_run<Op>(state, at, known_lane_step<Op>(runs.step), size);
                    });
      if constexpr (!Op::commutative) state = select(this_lane() == 0, state, Op::identity());
      // On the CPU a store by one lane is a scatter, and the same store by all is a plain one.
      const bool all_store = lone_sub_group() && !few_registers();
      state = tasks.reduce<Op>(item, state, scratch);
      if (all_store) state = from_first_lane(this_sub_group(), state);
      if (all_store || tasks.rank(item) == 0) {
        arrays.deliver(state, row, task - row * tasks.pieces.value, place.output);
      }
    });
  }
};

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

  void run(const sycl::nd_item<1>& item, const Arrays<Op>& arrays, void* local) const {
    const auto [after_panel, panel_number] = panels.divide(item.get_group(0));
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

/// Each item makes one result by itself: for short rows, and for strides that suit nothing else.
template <Operator Op, int Count = CursorOf<Op>::count>
struct ByItems {
  using State = typename Op::State;

  Call<Count> call;
  Axes<Count> kept;
  Runs<Count> runs;
  Index results;

  void run(const sycl::nd_item<1>& item, const Arrays<Op>& arrays, void*) const {
    const Index number = item.get_global_id(0);
    if (lane_stride() != 0 && item.get_group(0) + 1 < item.get_group_range(0)) {
      // Rows of `lane_stride()` elements, one right after another, and no idle lane.
      StepOf<Op> along = runs.step;
      CursorOf<Op>().for_each_array([&](auto*, int i) { along.strides[i] = 1; });
      const auto row = arrays.inputs().advanced(known_lane_step<Op>(kept.outermost.inputs), number);
      return arrays.finish(fold_alone<Op>(row, along, lane_stride()), number,
                           number * kept.outermost.output);
    }
    if (number >= results) return;
    const Offsets<Count> place = kept.locate(arrays.table, number);
    State state = Op::identity();
    runs.for_each(arrays.table, arrays.inputs().advanced(place.inputs), {0, call.options.count},
                  [&](const CursorOf<Op>& at, Index size) {
                    for (Index first = 0; first < size; first += longest_stretch) {
                      const int part = at_most(size - first, longest_stretch);
                      state = Op::combine(
                          state, fold_alone<Op>(at.advanced(runs.step, first), runs.step, part));
                    }
                  });
    arrays.finish(state, number, place.output);
  }
};

/// The second launch: an item or a work-group combines the pieces of one result, in order.
template <Operator Op, int Count = CursorOf<Op>::count>
struct Merge {
  using State = typename Op::State;

  Call<Count> call;
  Axes<Count> kept;
  Index results;
  Index pieces_per_item;

  void run(const sycl::nd_item<1>& item, const Arrays<Op>& arrays, void* local) const {
    const Index pieces = call.pieces.value;
    const bool alone = pieces_per_item == pieces;
    const Index number = alone ? item.get_global_id(0) : item.get_group(0);
    const Index rank = alone ? 0 : item.get_local_id(0);
    const Range own = Range{0, number < results ? pieces : 0}.part(rank, pieces_per_item);

    State state = Op::identity();
    for (Index i = own.begin; i < own.end; ++i) {
      const State piece = arrays.partials[number * pieces + i];
      state = select(i == own.begin, piece, Op::combine(state, piece));
    }
    if (!alone) {
      GroupScratch<State> scratch(static_cast<State*>(local));
      state = lone_sub_group()
                  ? dpreduce::reduce_over_group(item.get_sub_group(), state, combiner<Op>)
                  : dpreduce::reduce_over_group(item, state, combiner<Op>, scratch);
    }
    if (rank == 0 && number < results) {
      arrays.finish(state, number, kept.locate(arrays.table, number).output);
    }
  }
};

}  // namespace dpreduce
