// GroupNorm on (N, positions, C): each group is a few neighbouring columns.
#pragma once

#include <dpreduce/group_norm/problem.hpp>
#include <dpreduce/work_group/columns.hpp>

namespace dpreduce::group_norm {

/// A work-group takes one panel of one sample. If that has whole groups and all positions, the
/// work-group measures them itself; if not, earlier launches have.
///
/// It then works out each column's map, and its lanes keep those of their columns in registers
/// while they walk down the lines.
struct ChannelsLast {
  Shape shape;
  PanelShape panel_shape;
  Divisor panels;  // Across the channels.
  Divisor pieces;  // Down the positions.
  Index panel_width;
  Index piece_rows;

  template <class Activation, class T>
  void normalise(const Item& item, const Problem<T>& problem, void* local) const {
    using Op = typename Problem<T>::Op;
    const Op op;
    const auto [after_panel, panel_number] = panels.divide(item.group);
    const auto [sample, piece] = pieces.divide(after_panel);
    const Range columns = Range{0, shape.channels()}.part(panel_number, panel_width);
    const Range rows = Range{0, shape.positions.value}.part(piece, piece_rows);
    const Index corner = rows.begin * shape.channels() + columns.begin;
    const T* x = problem.x + sample * shape.x_sample_stride + corner;
    T* y = problem.y + sample * shape.y_sample_stride + corner;
    const Panel panel{panel_shape, int(columns.size())};

    const Slots<typename Op::State> states(local, is_split() ? panel.line_width() : panel.slots());
    if (!is_split()) {
      clear_slots(op, item, panel, states);
      PanelFold<Op>{op, panel, states, {1}, {shape.channels()}}.add({x}, rows.size());
      merge_copies(op, item, panel, states);
    }

    // The maps take the states' slots. A team overwrites only those that it has read.
    const auto maps = states.template reused<ChannelMap<Working<T>>>();
    const Index first_group = shape.group_channels.divide(columns.begin).quotient;
    const Index last_group = shape.group_channels.divide(columns.end - 1).quotient;
    for_each_group(last_group + 1 - first_group, [&](int number, auto team) {
      const Index group = first_group + number;
      const Index row = sample * shape.groups.value + group, size = shape.group_channels.value;
      const Index start = group * size - columns.begin;
      const int begin = at_most(start, panel.width), end = at_most(start + size, panel.width);
      const auto moments = team.merge(op, is_split() ? shape.states : size, [&](Index i) {
        return is_split() ? problem.measured[row * shape.states + i] : states.get(begin + i);
      });
      const Normaliser normaliser(moments, shape.eps);
      if (piece == 0 && start >= 0 && team.rank() == 0) problem.store_statistics(normaliser, row);
      for (Index i = 0; i < std::min<Index>(size, panel.width); i += team.size) {
        const Index column = begin + i + team.rank();
        if (team.rank() >= int(end - begin - i)) continue;
        const auto map = problem.channel_map(normaliser, columns.begin + column);
        for (Index copy = 0; copy < panel_shape.rows_per_line.value; ++copy) {
          maps.set(copy * panel.width + column, map);
        }
      }
    });
    local_barrier(item);

    const Index stride = shape.channels() * panel_shape.rows_per_line.value;
    const PanelStreams streams(panel, rows.size(), written_lines());
    streams.for_each_turn(0, [&](Index line, Index spacing, Index rows) {
      panel.for_each_strip(rows, lanes * lane_columns(), written_lines(), [&](const Strip& strip) {
        const Index top = (line + strip.line * spacing) * stride;
        write_strip<Activation>(strip, x + top, y + top, spacing * stride, maps);
      });
    });
  }

 private:
  template <class Activation, class T, class Map>
  static void write_strip(const Strip& strip, const T* x, T* y, Index stride,
                          const Slots<Map>& maps) {
    const int done = write_whole<Activation, wide_columns<T>>(strip, x, y, stride, maps);
    if (done == strip.depth(strip.begin)) return;
#pragma nounroll
    for (Index begin = strip.begin; begin < strip.end; begin += lanes) {
      const Index column = begin + this_lane();
      const int depth = strip.depth(column);
      Map map{};
      if (depth > 0) map = maps.get(column);
      constexpr int most = 32 / sizeof(Working<T>);
      const int lines = std::min(written_lines(), most);
#pragma nounroll
      for (int line = done; line < strip.depth(begin); line += lines) {
        const Index first = line * stride + column;
        const int count = std::min(depth - line, lines);
        auto tile = load_strided<most>(x + first, stride, count);
        unrolled<most>([&](int k) { tile[k] = Activation::apply(map(tile[k])); });
        store_strided(y + first, stride, count, tile);
      }
    }
  }

  /// `lane_columns()` for each lane, `Width` at most, in whole tiles.
  /// Returns how many lines that has covered.
  template <class Activation, int Width, class T, class Map>
  static int write_whole(const Strip& strip, const T* x, T* y, Index stride,
                         const Slots<Map>& slots) {
    if constexpr (Width > 1) {
      if (lane_columns() < Width)
        return write_whole<Activation, Width / 2>(strip, x, y, stride, slots);
    }
    x += strip.begin, y += strip.begin;
    const bool is_whole = strip.end - strip.begin == Width * lanes;
    if (!is_whole || !can_load_whole(x, stride) || !can_store_whole(y, stride)) return 0;

    constexpr int most = 64 / sizeof(Working<T>) / Width;
    const int depth = std::min(written_lines(), most);
    if (strip.whole_lines < depth) return 0;
    Tile<Map, Width> maps;
    unrolled<Width>([&](int i) { maps[i] = slots.get(strip.begin + i * lanes + this_lane()); });
    int done = 0;
#pragma nounroll
    do {
      Tile<Tile<T, Width>, most> rows;
      unrolled<most>([&](int k) {
        if (k < depth) rows[k] = load_striped<Width>(x + k * stride);
      });
      unrolled<most>([&](int k) {
        if (k >= depth) return;
        unrolled<Width>([&](int i) { rows[k][i] = Activation::apply(maps[i](rows[k][i])); });
        store_striped(y + k * stride, rows[k]);
      });
      done += depth, x += depth * stride, y += depth * stride;
      // Where a strip has one tile at most, the compiler sees no loop and need not keep the maps.
    } while (depth < written_lines() && done + depth <= strip.whole_lines);
    return done;
  }
};

}  // namespace dpreduce::group_norm
