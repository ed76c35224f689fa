// Reduction across the axis that is contiguous in memory: each lane has a column.
#pragma once

#include <dpreduce/core/arithmetic.hpp>
#include <dpreduce/item/stretch.hpp>
#include <dpreduce/work_group/slots.hpp>

namespace dpreduce {

/// How a work-group covers its panel: some columns over some rows.
///
/// Rows that are narrow and touch in memory are read `rows_per_line` at a time, as one long line.
/// A line is cut into strips of `lanes` columns, and the lines are shared between `bands`. A
/// sub-group works on one strip of one band for `block_lines()` lines, then moves to its next
/// strip: short blocks make a lone sub-group read memory in order, as the CPU's prefetchers want.
struct PanelShape {
  Divisor rows_per_line;
  Index bands;
  Index band_lines;
};

/// The columns that one work-group covers.
struct Panel {
  PanelShape shape;
  int width;

  Panel(const PanelShape& shape, int width) : shape(shape), width(width) {}

  int line_width() const { return width * int(shape.rows_per_line.value); }

  /// A column has a slot for each band and row of a line: column + copy * width.
  int copies() const { return shape.bands * shape.rows_per_line.value; }
  int slots() const { return copies() * width; }
};

/// Some rows of a panel, as lines.
struct Lines {
  Index whole;
  int last_width;  // Of the line after those; zero if there is none.

  Lines(const Panel& panel, Index rows) {
    const auto [lines, rows_left] = panel.shape.rows_per_line.divide(rows);
    whole = lines;
    last_width = rows_left * panel.width;
  }

  Range all() const { return {0, whole + (last_width > 0)}; }
};

/// Shares out the calls `work(0)` ... `work(count - 1)` between the work-group's items.
template <class Work>
void for_each_slot(int count, Work work) {
  for (int first = sub_group_number() * lanes; first < count; first += sub_group_count() * lanes) {
    if (first + this_lane() < count) work(first + this_lane());
  }
}

/// Sets every slot to the identity, and passes a barrier.
template <Operator Op>
void clear_slots(const Op& op, const sycl::nd_item<1>& item, const Panel& panel,
                 const Slots<typename Op::State>& slots) {
  for_each_slot(panel.slots(), [&](int slot) { slots.set(slot, op.identity()); });
  local_barrier(item);
}

/// While the strips of one chunk of a block are read, each asks for a contiguous part of a later
/// one. A chunk is a narrow block, or as many strips of a wide one as a tile has lines.
template <Operator Op>
void prefetch_next_chunk(const CursorOf<Op>& top, const StepOf<Op>& column_step,
                         const StepOf<Op>& line_step, int strip, int line_width, int lines) {
  constexpr int request = tile_size * lanes;
  const int chunk = line_width <= 4 * request ? line_width : request;
  const int start = chunk == request ? strip / request * request : 0;
  const int elements = (strip - start) * tile_size;
  const bool last = start + chunk >= line_width;
  const int blocks_ahead = line_width <= 2 * lanes ? 4 : 1;
  const int line = (last ? blocks_ahead * block_lines() : 0) + elements / chunk;
  const int column = (last ? 0 : start + chunk) + elements % chunk;
  // Each request for an address that is not mapped costs a walk through the page tables.
  const int size = last || line < lines ? request * lane_stride() : 0;
  top.advanced(line_step, line)
      .advanced(column_step, column)
      .for_each_array([&](auto* address, int i) {
        if (lane_stride() > 0 && !is_broadcast(i)) prefetch(address, size);
      });
}

/// Folds `rows` rows from `corner` on into the slots. A slot always meets the same item.
template <Operator Op>
void fold_panel(const Op& op, const Panel& panel, Index rows, const CursorOf<Op>& corner,
                const StepOf<Op>& column_step, const StepOf<Op>& row_step,
                const Slots<typename Op::State>& slots) {
  const StepOf<Op> line_step = row_step * panel.shape.rows_per_line.value;
  const Lines all_lines(panel, rows);
  const int line_width = panel.line_width();
  const float inverse_width = quick_divide(1.0f, float(panel.width));
  const int bands = lone_sub_group() ? 1 : panel.shape.bands;
  const int band = sub_group_number() % bands;
  const int first_strip = sub_group_number() / bands * lanes;
  const int strip_step = sub_group_count() / bands * lanes;
  const Range lines =
      lone_sub_group() ? all_lines.all() : all_lines.all().part(band, panel.shape.band_lines);

  for (Index line = lines.begin; line < lines.end; line += block_lines()) {
    const CursorOf<Op> top = corner.advanced(line_step, line);
    const int whole_lines = at_most(std::min(lines.end, all_lines.whole) - line, block_lines());
    const int with_last_line = at_most(lines.end - line, block_lines());
    const auto depth = [&](int column) {
      return column < all_lines.last_width ? with_last_line : column < line_width ? whole_lines : 0;
    };
    for (int strip = first_strip; strip < line_width; strip += strip_step) {
      prefetch_next_chunk<Op>(top, column_step, line_step, strip, line_width, with_last_line);
      const int column = strip + this_lane();
      // Addresses run on from one row of a line into the next by themselves; positions do not.
      const int row_in_line = (column + 0.5f) * inverse_width;
      const auto start = top.advanced(column_step, strip)
                             .with_position_advanced(row_step, row_in_line)
                             .with_position_advanced(column_step, -row_in_line * panel.width);
      const auto stretch =
          Stretch<Op, Lanes::on_columns>{op,          start,         column_step,
                                         line_step,   depth(column), depth(strip + lanes - 1),
                                         depth(strip)}
              .fold();
      const int slot = band * line_width + column;
      if (column < line_width) slots.set(slot, op.combine(slots.get(slot), stretch));
    }
  }
}

/// Combines each column's copies into slot `column`. Starts and ends with a barrier.
template <Operator Op>
void merge_copies(const Op& op, const sycl::nd_item<1>& item, const Panel& panel,
                  const Slots<typename Op::State>& slots) {
  const auto merge = [&](int left, int right) {
    slots.set(left, op.combine(slots.get(left), slots.get(right)));
  };
  const int width = panel.width;
  local_barrier(item);
  if constexpr (Op::commutative) {
    // The upper half of the copies goes onto the lower, which fills the lanes at any width.
    for (int copies = panel.copies(); copies > 1; copies -= copies / 2) {
      const int upper = (copies - copies / 2) * width;
      for_each_slot(copies / 2 * width, [&](int slot) { merge(slot, upper + slot); });
      local_barrier(item);
    }
  } else {
    const int strips = ceil_div(width, lanes);
    for (int distance = 1; distance < panel.copies(); distance *= 2) {
      const int pairs = ceil_div(panel.copies() - distance, 2 * distance);
      for (int job = sub_group_number(); job < pairs * strips; job += sub_group_count()) {
        const int column = job % strips * lanes + this_lane();
        const int left = job / strips * 2 * distance * width + column;
        if (column < width) merge(left, left + distance * width);
      }
      local_barrier(item);
    }
  }
}

}  // namespace dpreduce
