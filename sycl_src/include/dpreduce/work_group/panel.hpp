// How a work-group covers its panel: some neighbouring columns, over some rows.
#pragma once

#include <dpreduce/core/basics.hpp>
#include <dpreduce/sub_group/place.hpp>

namespace dpreduce {

/// Rows that are narrow and touch in memory are read `rows_per_line` at a time, as one long line.
/// The lines are shared between `bands`, and the columns are cut into strips.
struct PanelShape {
  Divisor rows_per_line;
  Index bands;
  Index band_lines;
};

/// How many columns each lane of a wide strip has: 16 bytes, or 8 of the narrower types.
template <class T>
inline constexpr int wide_columns = (sizeof(T) < 4 ? 8 : 16) / sizeof(T);

/// What a sub-group takes at a time: the columns [begin, end) of some lines, from `line` on.
struct Strip {
  Index line;
  int band;
  int begin;
  int end;
  int whole_lines;
  int last_width;  // Of a shorter line that follows the whole ones; zero if there is none.

  /// How many elements this column has.
  int depth(int column) const { return column < end ? whole_lines + (column < last_width) : 0; }
};

struct Panel {
  PanelShape shape;
  int width;

  int line_width() const { return width * int(shape.rows_per_line.value); }

  /// A column has a slot in local memory for each band and row of a line: column + copy * width.
  /// Spare slots fill the last strip.
  int copies() const { return shape.bands * shape.rows_per_line.value; }
  int slots() const { return ceil_div(copies() * width, lanes) * lanes; }

  /// Calls `work(strip)` on this sub-group's part of `rows` rows, at most `block` lines at a time.
  /// Short blocks make a lone sub-group read memory in order, as the CPU's prefetchers want.
  template <class Work>
  void for_each_strip(Index rows, int strip_width, int block, Work work) const {
    const auto [whole, rows_left] = shape.rows_per_line.divide(rows);
    const int bands = lone_sub_group() ? 1 : shape.bands;
    const int band = sub_group_number() % bands;
    const int first = sub_group_number() / bands * strip_width;
    const int step = sub_group_count() / bands * strip_width;
    const Range all{0, whole + (rows_left > 0)};
    const Range lines = lone_sub_group() ? all : all.part(band, shape.band_lines);

    for (Index line = lines.begin; line < lines.end; line += block) {
      const int whole_lines = at_most(std::min(lines.end, whole) - line, block);
      const int last_width = whole_lines < at_most(lines.end - line, block) ? rows_left * width : 0;
      for (int begin = first; begin < line_width(); begin += step) {
        const int end = std::min(begin + strip_width, line_width());
        work(Strip{line, band, begin, end, whole_lines, last_width});
      }
    }
  }
};

/// Shares out the calls `work(0)` ... `work(count - 1)` between the work-group's items.
template <class Work>
void for_each_slot(int count, Work work) {
  for (int first = sub_group_number() * lanes; first < count; first += sub_group_count() * lanes) {
    if (first + this_lane() < count) work(first + this_lane());
  }
}

}  // namespace dpreduce
