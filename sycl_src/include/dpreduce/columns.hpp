// Reduction across the axis that is contiguous in memory: each lane has a column.
#pragma once

#include <dpreduce/cursor.hpp>
#include <dpreduce/sub_group/memory.hpp>
#include <dpreduce/work_group/slots.hpp>

namespace dpreduce {

/// How a work-group covers its panel: some columns over some rows.
///
/// Rows that are narrow and touch in memory are read `rows_per_line` at a time, as one long line.
/// A line is cut into strips of `lanes` columns, and the lines are shared between `bands`. A
/// sub-group works on one strip of one band for `block_lines` lines, then moves to its next strip:
/// short blocks make a lone sub-group read memory in order, as the CPU's prefetchers want.
struct PanelShape {
  Divisor rows_per_line;
  Index bands;
  Index band_lines;
  Index block_lines;
};

/// A stretch of one strip.
struct Strip {
  int slot;     // Of this lane, among `Panel::slots()`.
  int column;   // Of lane 0, within the line.
  Range lines;  // Of the stretch.
  Index end;    // The line at which this lane's own elements end; zero if it is outside the panel.
  Index whole;  // The line up to which every lane has elements.

  /// How many of the `most` lines from `line` on this lane has.
  int count(Index line, int most) const { return at_most(std::min(end, lines.end) - line, most); }
};

class Panel {
 public:
  Panel(const PanelShape& shape, int width, Index rows)
      : shape_(shape), width_(width), line_width_(width * int(shape.rows_per_line.value)) {
    const auto [lines, rows_left] = shape.rows_per_line.divide(rows);
    whole_lines_ = lines;
    last_line_width_ = rows_left * width;
  }

  int width() const { return width_; }

  /// A column has a slot for each band and row of a line: column + copy * width().
  int copies() const { return shape_.bands * shape_.rows_per_line.value; }
  int slots() const { return copies() * width_; }

  /// Calls `work(strip)` on all that falls to this sub-group. A slot always meets the same item.
  template <class Work>
  void for_each_strip(Work work) const {
    const sycl::sub_group sub_group = this_sub_group();
    const int bands = shape_.bands;
    const int band = sub_group.get_group_linear_id() % bands;
    const int first_column = sub_group.get_group_linear_id() / bands * lanes;
    const int column_step = sub_group.get_group_linear_range() / bands * lanes;
    const Range lines =
        Range{0, whole_lines_ + (last_line_width_ > 0)}.part(band, shape_.band_lines);

    for (Index line = lines.begin; line < lines.end; line += shape_.block_lines) {
      const Range block{line, std::min(line + shape_.block_lines, lines.end)};
      for (int column = first_column; column < line_width_; column += column_step) {
        const int own = column + this_lane();
        work(Strip{band * line_width_ + own, column, block,
                   own < line_width_ ? whole_lines_ + (own < last_line_width_) : 0,
                   column + lanes <= line_width_ ? std::min(whole_lines_, block.end) : 0});
      }
    }
  }

 private:
  PanelShape shape_;
  int width_;
  int line_width_;
  int last_line_width_;
  Index whole_lines_;
};

/// Sets every slot to the identity, and passes a barrier.
template <Operator Op>
void clear_slots(const sycl::nd_item<1>& item, const Panel& panel,
                 const Slots<typename Op::State>& slots) {
  const int items = item.get_local_range(0);
  for (int slot = item.get_local_id(0); slot < panel.slots(); slot += items) {
    slots.set(slot, Op::identity());
  }
  sycl::group_barrier(item.get_group());
}

/// Folds the panel at `corner` into the slots.
template <Operator Op>
void fold_panel(const Panel& panel, const CursorOf<Op>& corner, const StepOf<Op>& column_step,
                const StepOf<Op>& line_step, const Slots<typename Op::State>& slots) {
  panel.for_each_strip([&](const Strip& strip) {
    const CursorOf<Op> top = corner.advanced(column_step, strip.column);
    typename Op::State state = strip.end > 0 ? slots.get(strip.slot) : Op::identity();
    const auto fold_tiles = [&](Index line, int count, auto load) {
      state = top.advanced(line_step, line).visit(line_step, load, [&](const auto&... tiles) {
        return Op::combine(state, Op::fold(count, tiles...));
      });
    };
    Index line = strip.lines.begin;
    for (; line + tile_size <= strip.whole; line += tile_size) {
      fold_tiles(line, tile_size,
                 [](auto* from, Index stride) { return load_columns<tile_size>(from, stride); });
    }
    for (; line < strip.lines.end; line += tile_size) {
      const int count = strip.count(line, tile_size);
      fold_tiles(line, count, [&](auto* from, Index stride) {
        return load_strided<tile_size>(from + this_lane(), stride, count);
      });
    }
    if (strip.end > 0) slots.set(strip.slot, state);
  });
}

/// Combines each column's copies, in order, into slot `column`. Starts and ends with a barrier.
template <Operator Op>
void merge_copies(const sycl::nd_item<1>& item, const Panel& panel,
                  const Slots<typename Op::State>& slots) {
  const sycl::sub_group sub_group = item.get_sub_group();
  const int width = panel.width();
  const int strips = ceil_div(width, lanes);
  sycl::group_barrier(item.get_group());
  for (int distance = 1; distance < panel.copies(); distance *= 2) {
    const int pairs = ceil_div(panel.copies() - distance, 2 * distance);
    for (int job = sub_group.get_group_linear_id(); job < pairs * strips;
         job += sub_group.get_group_linear_range()) {
      const int column = job % strips * lanes + this_lane();
      const int left = job / strips * 2 * distance * width + column;
      if (column < width) {
        slots.set(left, Op::combine(slots.get(left), slots.get(left + distance * width)));
      }
    }
    sycl::group_barrier(item.get_group());
  }
}

}  // namespace dpreduce
