// GroupNorm on (N, positions, C): each group is a few neighbouring columns.
#pragma once

#include <dpreduce/group_norm/panel_tasks.hpp>

namespace dpreduce::group_norm {

/// A work-group takes one panel of one sample. If that has whole groups and all positions, the
/// work-group measures them itself; if not, earlier launches have.
///
/// It then works out each column's map, and its lanes keep those of their columns in registers
/// while they walk down the lines.
struct ChannelsLast {
  ForwardShape shape;
  PanelTasks tasks;

  template <class Activation, class T>
  void normalise(const Item& item, const Problem<T>& all, void* local) const {
    using Op = typename Problem<T>::Op;
    const Op op;
    const PanelTask task = tasks.of(item, shape);
    const Panel& panel = task.panel;
    const Problem<T> problem = all.of_sample(task.sample);
    const Index corner = task.positions.begin * shape.channels() + task.channels.begin;
    const T* x = problem.x + corner;
    T* y = problem.y + corner;

    const Slots<typename Op::State> states(local, is_split() ? panel.line_width() : panel.slots());
    if (!is_split()) {
      clear_slots(op, item, panel, states);
      PanelFold<Op>{op, panel, states, {1}, {shape.channels()}}.add({x}, task.positions.size());
      merge_copies(op, item, panel, states);
    }

    // The maps take the states' slots. A team overwrites only those that it has read.
    const auto maps = states.template reused<ChannelMap<Working<T>>>();
    task.for_each_group([&](const GroupColumns& group, auto team) {
      const Index first = group.first_channel;
      const int count = is_split() ? shape.states : shape.group_channels.value;
      const auto moments = team.merge(typename Problem<T>::Merging(), count, [&](Index i) {
        if (is_split()) return problem.measured[group.row * shape.states + i];
        return problem.parameters.moved(states.get(group.begin + i), first + i, first);
      });
      const auto normaliser = problem.normaliser(moments, first);
      if (task.leads(group) && team.rank() == 0) problem.store_statistics(normaliser, group.row);
      task.set_maps(group, team, maps,
                    [&](Index channel) { return problem.channel_map(normaliser, channel); });
    });
    local_barrier(item);

    task.for_each_strip(shape.channels(), written_lines(),
                        [&](const Strip& strip, Index top, Index stride) {
                          write_strip<Activation>(strip, x + top, y + top, stride, maps);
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
