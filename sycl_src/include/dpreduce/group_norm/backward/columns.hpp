// The backward pass with lanes across the channels: for channels-last data, and for channels too
// short to fill the lanes.
#pragma once

#include <dpreduce/group_norm/backward/problem.hpp>
#include <dpreduce/group_norm/panel_tasks.hpp>

namespace dpreduce::group_norm::backward {

/// One pass of a sub-group over a strip. Its lanes keep their columns' coefficients in registers.
template <Pass P, class T, class Real = Working<T>>
struct StripPass {
  Strip strip;
  Place<T> top;  // Of the panel's first column, in the strip's first line.
  Index column_stride;
  Index line_stride;
  Slots<ChannelGradient<Real>> channels;
  Slots<typename Summing<Real>::State> totals;
  int first_total;  // That of the panel's first column, in the strip's band.

  void run() const {
    const int done = take_whole<wide_columns<T>>();
    if (done == strip.depth(strip.begin)) return;
#pragma nounroll
    for (Index begin = strip.begin; begin < strip.end; begin += lanes) {
      const Index column = begin + this_lane();
      const int depth = strip.depth(column);
      ChannelGradient<Real> channel{};
      if (depth > 0) channel = channels.get(column);
      Sums<Real> sums{};
#pragma nounroll
      for (int line = done; line < strip.depth(begin); ++line) {
        if (line >= depth) continue;
        const Place<T> own = top + (line * line_stride + column * column_stride);
        const T value = channel.template take<P>(*own.x, *own.template given<P>(), true, sums);
        if (stores<P>()) *own.result = value;
      }
      if (depth > 0) add_to_total(column, sums);
    }
  }

 private:
  void add_to_total(Index column, const Sums<Real>& sums) const {
    const Index slot = first_total + column;
    if (P == Pass::sum) totals.set(slot, Summing<Real>::add(totals.get(slot), sums));
  }

  /// `lane_columns()` for each lane, `Width` at most. Returns how many lines that has covered.
  template <int Width>
  int take_whole() const {
    if constexpr (Width > 1) {
      if (lane_columns() < Width) return take_whole<Width / 2>();
    }
    constexpr int depth = std::min<int>(32 / sizeof(Real) / Width, 4);
    Place<T> at = top + strip.begin;
    const bool is_whole = strip.end - strip.begin == Width * lanes && strip.whole_lines >= depth;
    if (lane_stride() != 1 || !is_whole || !at.is_aligned(line_stride)) return 0;

    const auto column = [&](int i) { return Index(strip.begin + i * lanes) + this_lane(); };
    Tile<ChannelGradient<Real>, Width> own;
    unrolled<Width>([&](int i) { own[i] = channels.get(column(i)); });
    Tile<Sums<Real>, Width> sums{};
    int done = 0;
#pragma nounroll
    do {
      const auto x = load_columns<Width, depth>(at.x, line_stride);
      const auto given = load_columns<Width, depth>(at.template given<P>(), line_stride);
      unrolled<depth>([&](int k) {
        Tile<T, Width> line;
        unrolled<Width>(
            [&](int i) { line[i] = own[i].template take<P>(x[i][k], given[i][k], true, sums[i]); });
        if (stores<P>()) store_striped(at.result + k * line_stride, line);
      });
      done += depth, at = at + depth * line_stride;
    } while (depth < written_lines() && done + depth <= strip.whole_lines);
    unrolled<Width>([&](int i) { add_to_total(column(i), sums[i]); });
    return done;
  }
};

/// A work-group takes one panel of one sample. Each piece of the positions is one part.
struct Columns {
  BackwardShape shape;
  PanelTasks tasks;

  template <class T>
  void run(const Item& item, const Problem<T>& all, void* local) const {
    using Real = Working<T>;
    using Op = Summing<Real>;
    const Op op;
    const PanelTask task = tasks.of(item, shape);
    const Panel& panel = task.panel;
    const Problem<T> problem = all.of_sample(task.sample);
    const Slots<ChannelGradient<Real>> channels(local, panel.line_width());
    const Slots<typename Op::State> totals(
        static_cast<ChannelGradient<Real>*>(local) + panel.line_width(), panel.slots());

    const auto set_channels = [&](const GroupColumns& group, auto team, const auto& means) {
      task.set_maps(group, team, channels,
                    [&](Index channel) { return problem.channel(group.row, channel, means); });
    };
    task.for_each_group([&](const GroupColumns& group, auto team) {
      set_channels(group, team, problem.known_means(group.row));
    });
    local_barrier(item);

    const auto sum = [&](bool is_again) {
      clear_slots(op, item, panel, totals);
      take_panel<Pass::sum>(task, problem.first, channels, totals);
      merge_copies(op, item, panel, totals);
      for_each_slot(panel.width, [&](int column) {
        const Index channel = task.sample * shape.channels() + task.channels.begin + column;
        problem.sums[channel * shape.parts.value + task.piece] = op.finish(totals.get(column));
      });
      if (stage() != Stage::whole) return;
      task.for_each_group([&](const GroupColumns& group, auto team) {
        const auto earlier = is_again ? problem.means[group.row] : Sums<Real>{};
        const auto total = team.merge(op, shape.group_channels.value, [&](Index i) {
          const Real weight = problem.parameters.weight(group.first_channel + i);
          return op.of(op.finish(totals.get(group.begin + i)).weighted(weight));
        });
        const auto means = problem.means_from(op.finish(total), is_again, earlier);
        if (team.rank() == 0) problem.means[group.row] = means;
        set_channels(group, team, means);
      });
      global_barrier(item);
    };
    for_each_round([&] { return has_drifted(task, problem); }, sum);
    if (stage_writes()) take_panel<Pass::write>(task, problem.first, channels, totals);
  }

 private:
  /// A strip's sums are plain chains, which this keeps short.
  static constexpr int most_lines = 128;

  template <Pass P, class T>
  void take_panel(const PanelTask& task, const Place<T>& first, const auto& channels,
                  const auto& totals) const {
    const Index column_stride = lane_stride() == 1 ? 1 : shape.positions.value;
    const Index position_stride = lane_stride() == 1 ? shape.channels() : 1;
    const Place<T> corner =
        first + (task.positions.begin * position_stride + task.channels.begin * column_stride);
    const int lines = written_lines() < most_lines ? written_lines() : most_lines;
    task.for_each_strip(position_stride, lines, [&](const Strip& strip, Index top, Index stride) {
      const int first_total = strip.band * task.panel.line_width();
      StripPass<P, T>{strip, corner + top, column_stride, stride, channels, totals, first_total}
          .run();
    });
  }

  /// Whether any of the panel's groups has. Every item gets the same answer.
  template <class T>
  bool has_drifted(const PanelTask& task, const Problem<T>& problem) const {
    const Range groups = task.groups();
    bool found = false;
    for (Index group = groups.begin + this_lane(); group < groups.end; group += lanes) {
      found |= problem.means[task.sample * shape.groups.value + group].normalised != 0;
    }
    return sycl::any_of_group(this_sub_group(), found);
  }

  /// As local_barrier, for global memory too.
  static void global_barrier(const Item& item) {
    if (lone_sub_group()) return local_barrier(item);
    sycl::group_barrier(item.get_group());
  }
};

}  // namespace dpreduce::group_norm::backward
