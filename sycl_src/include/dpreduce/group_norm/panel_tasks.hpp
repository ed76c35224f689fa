// How samples whose channels lie side by side are dealt out: a panel to each work-group.
#pragma once

#include <dpreduce/group_norm/problem.hpp>
#include <dpreduce/work_group/columns.hpp>

namespace dpreduce::group_norm {

/// As much of a group as a panel has.
struct GroupColumns {
  Index row;  // The group's number, counted through all samples.
  Index first_channel;
  int begin;  // Its columns in the panel.
  int end;
};

/// Some neighbouring channels of one sample, at some of its positions.
struct PanelTask {
  Shape shape;
  Panel panel;
  Index sample;
  Index piece;
  Range channels;
  Range positions;

  /// Whether this is the one task of a group that stores what is known of all of it.
  bool leads(const GroupColumns& group) const {
    return piece == 0 && group.first_channel >= channels.begin;
  }

  /// The numbers of its groups within the sample.
  Range groups() const {
    return {shape.group_channels.divide(channels.begin).quotient,
            shape.group_channels.divide(channels.end - 1).quotient + 1};
  }

  /// Shares out the calls `work(group, team)` between the work-group's teams.
  template <class Work>
  void for_each_group(Work work) const {
    const Range numbers = groups();
    const Index size = shape.group_channels.value;
    dpreduce::for_each_group(numbers.size(), [&](int i, auto team) {
      const Index group = numbers.begin + i, start = group * size - channels.begin;
      work(GroupColumns{sample * shape.groups.value + group, group * size,
                        at_most(start, panel.width), at_most(start + size, panel.width)},
           team);
    });
  }

  /// The team sets the slots of the group's columns, in each row of a line, to `map_of(channel)`.
  template <class Map, class MapOf>
  void set_maps(const GroupColumns& group, auto team, const Slots<Map>& maps, MapOf map_of) const {
    for (Index i = 0; i < std::min<Index>(shape.group_channels.value, panel.width);
         i += team.size) {
      const Index column = group.begin + i + team.rank();
      if (team.rank() >= int(group.end - group.begin - i)) continue;
      const Map map = map_of(channels.begin + column);
      for (Index copy = 0; copy < panel.shape.rows_per_line.value; ++copy) {
        maps.set(copy * panel.width + column, map);
      }
    }
  }

  /// Calls `work(strip, top, stride)` on this sub-group's strips, of at most `lines` lines each.
  /// A strip's lines are `stride` apart, and the first starts `top` past the panel's corner.
  template <class Work>
  void for_each_strip(Index position_stride, int lines, Work work) const {
    const Index stride = position_stride * panel.shape.rows_per_line.value;
    const PanelStreams streams(panel, positions.size(), lines);
    streams.for_each_turn(0, [&](Index line, Index spacing, Index rows) {
      panel.for_each_strip(rows, lanes * lane_columns(), lines, [&](const Strip& strip) {
        work(strip, (line + strip.line * spacing) * stride, spacing * stride);
      });
    });
  }
};

struct PanelTasks {
  PanelShape shape;
  Divisor panels;  // Across the channels.
  Divisor pieces;  // Down the positions.
  Index panel_width;
  Index piece_rows;

  PanelTask of(const Item& item, const Shape& whole) const {
    const auto [after_panel, number] = panels.divide(item.group);
    const auto [sample, piece] = pieces.divide(after_panel);
    const Range channels = Range{0, whole.channels()}.part(number, panel_width);
    const Range positions = Range{0, whole.positions.value}.part(piece, piece_rows);
    return {whole, {shape, int(channels.size())}, sample, piece, channels, positions};
  }
};

}  // namespace dpreduce::group_norm
