// The order in which a lone sub-group reads, if the operator leaves that free.
//
// A CPU fetches at full speed only what it reads in order, and is fastest with several such streams
// at once. So long data are cut into streams, and each tile takes a little of every stream.
#pragma once

#include <dpreduce/core/switches.hpp>
#include <dpreduce/item/tally.hpp>
#include <dpreduce/work_group/panel.hpp>
#include <dpreduce/work_group/slots.hpp>

namespace dpreduce {

// ---- Along a run

inline constexpr int run_streams = 8;

/// How far a lane's element k lies from its first. Within a stream, its elements are `step` apart.
constexpr Index place_in_streams(int k, Index step, Index stream_step) {
  constexpr unsigned each = tile_size / run_streams;
  const unsigned tile = unsigned(k) / tile_size, within = unsigned(k) % tile_size;
  return Index(tile * each + within % each) * step + Index(within / each) * stream_step;
}

// ---- Down a panel

/// A panel's first lines as `count` streams. There are none unless the plan asks for them.
class PanelStreams {
 public:
  PanelStreams(const Panel& panel, Index rows, int count)
      : panel_(panel), rows_(rows), count_(count) {
    if (!reads_streams() || panel.line_width() < lanes) return;
    const Index most = panel.shape.rows_per_line.divide(rows).quotient / count;
    // An odd length spreads the streams over the cache's sets. Long ones can spare the lines.
    lines_ = most < tile_size ? most : (most - 1) | 1;
  }

  /// How many lines each stream has.
  Index lines() const { return lines_; }

  /// Calls `work(line, spacing, rows)` on so many rows, whose lines are `spacing` apart.
  ///
  /// Each turn takes one line of every stream, but turn `lines()` takes all that follows them.
  template <class Work>
  void for_each_turn(Index first, Work work) const {
    const Index turn_rows = count_ * panel_.shape.rows_per_line.value;
    for (Index turn = first; turn <= lines_; ++turn) {
      const bool is_last = turn == lines_;
      work(is_last ? count_ * lines_ : turn, is_last ? 1 : lines_,
           is_last ? rows_ - lines_ * turn_rows : turn_rows);
    }
  }

  /// Folds the streams. A turn reads every strip, so their tallies wait in local memory.
  ///
  /// `add(tally, is_first, turn, begin)` adds a tile of the columns from `begin` on, and
  /// `deliver(column, state)` takes the state of a stretch.
  template <class Tally, class Add, class Deliver>
  void tally(const Slots<Tally>& tallies, Add add, Deliver deliver) const {
    const auto take_turn = [&](Index turn, bool is_first) {
      for_each_whole_strip([&](Index begin, Index first_slot) {
        Tally tally = is_first ? Tally{} : tallies.get(first_slot + this_lane());
        add(tally, is_first, turn, begin);
        tallies.set(first_slot + this_lane(), tally);
      });
    };
    constexpr int stretch_turns = longest_stretch / tile_size;
    for (Index start = 0; start < lines_; start += stretch_turns) {
      const Index end = std::min(start + stretch_turns, lines_);
      take_turn(start, true);
#pragma nounroll
      for (Index turn = start + 1; turn < end; ++turn) take_turn(turn, false);
      for_each_whole_strip([&](Index begin, Index first_slot) {
        const bool is_repeated = this_lane() < int(first_slot - begin);
        const Tally tally = select(is_repeated, Tally{}, tallies.get(first_slot + this_lane()));
        deliver(begin + this_lane(), tally.result().state);
      });
    }
  }

 private:
  Panel panel_;
  Index rows_;
  int count_;
  Index lines_ = 0;

  /// The last strip overlaps the one before it, so that no load needs a mask.
  template <class Work>
  void for_each_whole_strip(Work work) const {
    const Index width = panel_.line_width();
#pragma nounroll
    for (Index first_slot = 0; first_slot < width; first_slot += lanes) {
      work(std::min(first_slot, width - lanes), first_slot);
    }
  }
};

}  // namespace dpreduce
