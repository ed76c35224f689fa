// The kernels for an axis that is cut into segments of any lengths, with a result for each.
//
// A short segment is one item's. The host lists the longer ones as pieces of bounded length, so
// that no task is much longer than another.
#pragma once

#include <dpreduce/device/merge.hpp>
#include <dpreduce/work_group/rows.hpp>

namespace dpreduce {

struct SegmentPiece {
  Range elements;  // Counted through all segments. For the merge, the slots of their pieces.
  Index segment;
  Index slot;  // Where its state waits for the merge; negative if it is the whole segment.
};

struct SegmentTables {
  const Index* offsets;  // Segment i has the elements from offsets[i] up to offsets[i + 1].
  const Index* order;    // Each element's place on the axis, if `is_permuted()`; then a spare.
  const SegmentPiece* pieces;
};

/// The Order of the elements from `places[0]` on.
struct SegmentOrder {
  const Index* places;

  static bool is_even() { return !is_permuted(); }
  Index steps_to(int k) const { return is_permuted() ? places[k] - places[0] : k; }
  SegmentOrder from(int k) const { return {places + k}; }
};

/// What all three kernels know. A launch takes the `listed` pieces from `first_piece` on, or else
/// all segments, and each of them once for every place on the kept axes.
template <int Count>
struct SegmentAxis {
  Offsets<Count> step;  // To the next place in the inputs, and to the next segment in the outputs.
  Divisor listed;
  Index first_piece;
  Divisor kept_places;

  /// The first element of a piece, where `place` is on the kept axes.
  template <Operator Op>
  CursorOf<Op> start(const Arrays<Op>& arrays, const SegmentTables& tables,
                     const Offsets<Count>& place, const SegmentPiece& piece) const {
    const Index first = is_permuted() ? tables.order[piece.elements.begin] : piece.elements.begin;
    return arrays.inputs().advanced(place.inputs).advanced(step.inputs, first);
  }

  /// Takes the state of a piece, for the kept place of this `number` and `offset` in the outputs.
  template <Operator Op>
  void deliver(const Arrays<Op>& arrays, const typename Op::State& state, const SegmentPiece& piece,
               Index number, Index offset) const {
    if (is_split() && piece.slot >= 0) {
      arrays.partials[piece.slot * kept_places.value + number] = state;
    } else {
      arrays.finish(state, 0, offset + piece.segment * step.output);
    }
  }
};

/// Lanes lie along a piece, whose elements are not permuted. A sub-group takes each.
template <Operator Op, int Count = CursorOf<Op>::count>
struct ByLongSegments {
  Call<Count> call;
  SegmentAxis<Count> axis;
  Axes<Count> kept;
  RowTasks tasks;
  Step<Count> ahead;

  void run(const Item& item, const Arrays<Op>& arrays, void*, const SegmentTables& tables) const {
    const Op& op = arrays.op;
    StepOf<Op> step = known_lane_step<Op>(axis.step.inputs);
    if constexpr (CursorOf<Op>::is_indexed) step.strides[0] = 1;
    tasks.for_each(item, [&](Index task, Index, Range) {
      const auto [line, number] = axis.listed.divide(task);
      const SegmentPiece piece = tables.pieces[axis.first_piece + number];
      const Offsets<Count> place = kept.locate(arrays.table, line);
      auto state = fold_run(op, op.identity(), axis.start(arrays, tables, place, piece), step,
                            piece.elements.size(), ahead);
      // If order matters, every lane has the state of all already.
      if constexpr (Op::commutative) {
        state = from_lane_to_all(this_sub_group(), combine_lanes(op, state), 0);
      }
      if (all_lanes_store() || this_lane() == 0) {
        axis.deliver(arrays, state, piece, line, place.output);
      }
    });
  }
};

/// Each item takes a segment or a piece, in one column of one line. Items are counted through
/// columns first, and through lines last.
template <Operator Op, int Count = CursorOf<Op>::count, ItemLoads... Known>
struct BySegments {
  using State = typename Op::State;

  Call<Count> call;
  SegmentAxis<Count> axis;
  Axes<Count> lines;
  Axes<Count> columns;  // Side by side, these are a single axis.
  Index width;          // How many columns there are.
  Divisor items;        // For one piece in one line. Side by side, they make whole strips.
  Index longest;        // Longer segments are left to the launch that takes pieces.
  RowTasks tasks;       // Their single row is that of all items.
  Index ahead;          // How far transposed loads prefetch.

  void run(const Item& item, const Arrays<Op>& arrays, void*, const SegmentTables& tables) const {
    tasks.for_each(item, [&](Index, Index, Range own) {
      for (Index strip = own.begin; strip < own.end; strip += lanes) {
        if (known_loads<Known...>() == ItemLoads::side_by_side) {
          take_side_by_side(arrays, tables, strip);
        } else {
          take_apart(arrays, tables, strip);
        }
        if (single_task()) break;
      }
    });
  }

 private:
  struct Task {
    Index line;
    Index column;
    SegmentPiece piece;
    int size;  // Zero unless it `is_taken`.
    bool is_taken;
  };

  Task task_of(const SegmentTables& tables, Index number) const {
    const auto [rest, column] = has_columns() ? items.divide(number) : Divisor::Result{number, 0};
    const auto [line, listed] = has_lines() ? axis.listed.divide(rest) : Divisor::Result{0, rest};
    SegmentPiece piece{{0, 0}, listed, -1};
    const bool exists = number < tasks.row_size;
    if (exists && takes_pieces()) piece = tables.pieces[axis.first_piece + listed];
    if (exists && !takes_pieces())
      piece.elements = {tables.offsets[listed], tables.offsets[listed + 1]};
    const bool is_taken = exists & (takes_pieces() | (piece.elements.size() <= longest));
    return {line, column, piece, is_taken ? int(piece.elements.size()) : 0, is_taken};
  }

  /// The last strip of a line overlaps the one before it, so that no load needs a mask.
  void take_side_by_side(const Arrays<Op>& arrays, const SegmentTables& tables, Index strip) const {
    const auto [line, column, piece, size, is_taken] = task_of(tables, strip);
    const Index first = std::min(column, width - lanes);
    const Offsets<Count> step{known_lane_step<Op>(columns.outermost.inputs),
                              columns.outermost.output};
    Offsets<Count> place = lines.locate(arrays.table, line);
    place.add(step, first);
    const Stretch<Op, Lanes::side_by_side, SegmentOrder> stretch{
        .op = arrays.op,
        .at = axis.start(arrays, tables, place, piece),
        .lane_step = step.inputs,
        .step = axis.step.inputs,
        .own = size,
        .least = size,
        .most = size,
        .order = {tables.order + piece.elements.begin},
    };
    const State state = stretch.fold();
    if (is_taken && (all_lanes_store() || this_lane() >= int(column - first))) {
      axis.deliver(arrays, state, piece, line * width + first + this_lane(),
                   place.output + this_lane() * step.output);
    }
  }

  void take_apart(const Arrays<Op>& arrays, const SegmentTables& tables, Index strip) const {
    const auto [line, column, piece, size, is_taken] = task_of(tables, strip + this_lane());
    Offsets<Count> place{};
    if (has_lines()) place.add(lines.locate(arrays.table, line), 1);
    if (has_columns()) place.add(columns.locate(arrays.table, column), 1);
    const CursorOf<Op> at = axis.start(arrays, tables, place, piece);
    State state;
    if (known_loads<Known...>() == ItemLoads::transposed) {
      const int most = from_lane_to_all(this_sub_group(), LaneTeam{lanes}.greatest(size), 0);
      const StepOf<Op> step = known_lane_step<Op>(axis.step.inputs);
      const int elements = LaneTeam{lanes}.sum(size);
      at.for_each_array([&](auto own, int i) {
        if (!is_broadcast(i)) prefetch(own + ahead, elements);
      });
      state = Stretch<Op, Lanes::uneven>{arrays.op, at, {}, step, size, 0, most}.fold();
    } else {
      const SegmentOrder order{tables.order + piece.elements.begin};
      state = fold_alone(arrays.op, at, axis.step.inputs, size, order);
    }
    if (is_taken) axis.deliver(arrays, state, piece, line * width + column, place.output);
  }
};

/// Combines the pieces of each segment that has several: by an item, or by a work-group.
template <Operator Op, int Count = CursorOf<Op>::count>
struct MergeSegments {
  Call<Count> call;
  SegmentAxis<Count> axis;
  Axes<Count> kept;

  void run(const Item& item, const Arrays<Op>& arrays, void* local,
           const SegmentTables& tables) const {
    const bool alone = !cooperative();
    const unsigned items = item.get_local_range(0);
    const auto [listed, number] =
        axis.kept_places.divide(alone ? item.group * items + item.get_local_id(0) : item.group);
    SegmentPiece whole{};
    if (listed < axis.listed.value) whole = tables.pieces[axis.first_piece + listed];
    const unsigned count = whole.elements.size();
    const auto get = [&](Index i) {
      return arrays.partials[(whole.elements.begin + i) * axis.kept_places.value + number];
    };
    const Index per_item = alone ? count : ceil_div(count, items);
    const auto state = merge_pieces(arrays.op, item, local, alone, count, per_item, get);
    if (count > 0 && (alone || item.get_local_id(0) == 0)) {
      axis.deliver(arrays, state, whole, number, kept.locate(arrays.table, number).output);
    }
  }
};

}  // namespace dpreduce
