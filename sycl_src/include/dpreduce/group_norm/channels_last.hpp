// GroupNorm on (N, positions, C): each group is a few neighbouring columns.
#pragma once

#include <dpreduce/group_norm/problem.hpp>
#include <dpreduce/group_norm/transform.hpp>
#include <dpreduce/sub_group/reduce.hpp>
#include <dpreduce/work_group/columns.hpp>

namespace dpreduce::group_norm {

/// A work-group takes one panel of one sample: `panel_groups` whole groups, or one window of a
/// group that is too wide for local memory, over one piece of the positions. A group's parts are
/// its windows times its pieces.
struct ChannelsLast {
  Shape shape;
  PanelShape panel_shape;
  Divisor pieces;
  Divisor windows;
  Divisor panels;  // Across the channels, windows aside.
  Index panel_groups;
  Index window_width;
  Index piece_rows;
  Index lane_per_group;  // Whether a lane merges a group's states, and not a whole sub-group.

  /// The first launch for split groups: the moments of each part.
  template <class T>
  void measure(const Item& item, const Problem<T>& problem, void* local) const {
    const Task task = locate(item);
    const auto columns = measure_columns(item, problem, task, local);
    for_each_group(task, [&](int group, auto team) {
      const auto part = team.merge(Moments<T>(), task.group_width, [&](int i) {
        return columns.get(group * task.group_width + i);
      });
      if (team.rank() == 0) problem.partials[(task.first_row + group) * parts() + task.part] = part;
    });
  }

  /// Groups that are not split are measured here too, and so are still in cache for the second
  /// pass.
  template <class Activation, class T>
  void normalise(const Item& item, const Problem<T>& problem, void* local) const {
    using Real = Working<T>;
    const Task task = locate(item);
    const bool split = parts() > 1;
    const Slots<MomentsState<Real>> columns(local, task.panel.slots());
    if (!split) measure_columns(item, problem, task, local);

    // The maps take the place of the moments, slot for slot: a team overwrites only what it has
    // read.
    const Slots<ChannelMap<Real>> maps(local, task.panel.slots());
    for_each_group(task, [&](int group, auto team) {
      const Index row = task.first_row + group;
      const int first_column = group * task.group_width;
      const auto moments = team.merge(Moments<T>(), split ? parts() : task.group_width, [&](int i) {
        return split ? problem.partials[row * parts() + i] : columns.get(first_column + i);
      });
      const Normaliser normaliser(moments, shape.eps);
      if (task.part == 0 && team.rank() == 0) problem.store_statistics(normaliser, row);
      for (int i = 0; i < task.group_width; i += team.size) {
        if (i + team.rank() >= task.group_width) continue;
        const int column = first_column + i + team.rank();
        const auto map = problem.channel_map(normaliser, task.first_channel + column);
        for (int copy = 0; copy < panel_shape.rows_per_line.value; ++copy) {
          maps.set(copy * task.panel.width + column, map);
        }
      }
    });
    local_barrier(item);
    normalise_panel<Activation>(problem, task, maps);
  }

 private:
  struct Task {
    Panel panel;
    Index rows;
    Index sample;
    Index offset;     // Of the panel's corner, within the sample.
    Index first_row;  // Of the statistics: the first group, counted through all samples.
    Index first_channel;
    Index part;
    int groups;
    int group_width;
  };

  /// The `Size` lanes that work on one group together.
  template <int Size>
  struct Team {
    static constexpr int size = Size;

    static int rank() { return Size == 1 ? 0 : this_lane(); }

    template <Operator Op, class Get>
    static typename Op::State merge(const Op& op, int count, Get get) {
      const auto own = merge_every(op, rank(), Size, count, get);
      return Size == 1 ? own : all_reduce_over_group(this_sub_group(), own, combiner(op), count);
    }
  };

  Index parts() const { return pieces.value * windows.value; }
  Index channels() const { return shape.groups.value * shape.group_channels.value; }
  Index line_stride() const { return channels() * panel_shape.rows_per_line.value; }

  Task locate(const Item& item) const {
    const auto [after_window, window] = windows.divide(item.group);
    const auto [after_panel, panel] = panels.divide(after_window);
    const auto [sample, piece] = pieces.divide(after_panel);
    const Range groups = Range{0, shape.groups.value}.part(panel, panel_groups);
    const Range columns = Range{0, shape.group_channels.value}.part(window, window_width);
    const Range rows = Range{0, shape.positions.value}.part(piece, piece_rows);
    const Index first_channel = groups.begin * shape.group_channels.value + columns.begin;
    return {Panel(panel_shape, groups.size() * columns.size()),
            rows.size(),
            sample,
            rows.begin * channels() + first_channel,
            sample * shape.groups.value + groups.begin,
            first_channel,
            piece * windows.value + window,
            int(groups.size()),
            int(columns.size())};
  }

  /// Calls `work(group, team)` on each of the panel's groups.
  template <class Work>
  void for_each_group(const Task& task, Work work) const {
    if (lane_per_group)
      return for_each_slot(task.groups, [&](int group) { work(group, Team<1>()); });
    for (int group = sub_group_number(); group < task.groups; group += sub_group_count()) {
      work(group, Team<lanes>());
    }
  }

  /// The moments of each of the panel's columns, in local memory.
  template <class T>
  Slots<typename Problem<T>::State> measure_columns(const Item& item, const Problem<T>& problem,
                                                    const Task& task, void* local) const {
    const Slots<typename Problem<T>::State> slots(local, task.panel.slots());
    const T* corner = problem.x + task.sample * shape.x_sample_stride + task.offset;
    clear_slots(Moments<T>(), item, task.panel, slots);
    fold_panel(Moments<T>(), task.panel, task.rows, {corner}, {1}, {channels()}, slots);
    merge_copies(Moments<T>(), item, task.panel, slots);
    return slots;
  }

  template <class Activation, class T, class Real>
  void normalise_panel(const Problem<T>& problem, const Task& task,
                       const Slots<ChannelMap<Real>>& maps) const {
    const T* x = problem.x + task.sample * shape.x_sample_stride + task.offset;
    T* y = problem.y + task.sample * shape.y_sample_stride + task.offset;
    const Lines lines(task.panel, task.rows);
    for (Index line = sub_group_number(); line < lines.all().end; line += sub_group_count()) {
      const Index start = line * line_stride();
      const int width = line < lines.whole ? task.panel.line_width() : lines.last_width;
      const auto map = [&](int column, Real value) {
        return maps.get(column + this_lane())(value);
      };
      const int whole = width / block_step * block_step;
      for (int at = 0; at < whole; at += block_step) {
        transform_block<Activation>(x + start + at, y + start + at, block_step,
                                    [&](int k, Real value) { return map(at + k * lanes, value); });
      }
      for (Index at = whole; at < width; at += lanes) {
        const Index own = start + at + this_lane();
        if (this_lane() < int(width - at)) y[own] = Activation::apply(map(at, x[own]));
      }
    }
  }
};

}  // namespace dpreduce::group_norm
