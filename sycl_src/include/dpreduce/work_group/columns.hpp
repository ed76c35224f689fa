// Reduction across the axis that is contiguous in memory: each lane has columns of its own.
#pragma once

#include <bit>
#include <dpreduce/core/arithmetic.hpp>
#include <dpreduce/cpu/streams.hpp>
#include <dpreduce/item/stretch.hpp>
#include <dpreduce/work_group/panel.hpp>
#include <dpreduce/work_group/slots.hpp>
#include <dpreduce/work_group/teams.hpp>

namespace dpreduce {

/// Sets every slot to the identity, and passes a barrier.
template <Operator Op>
void clear_slots(const Op& op, const sycl::nd_item<1>& item, const Panel& panel,
                 const Slots<typename Op::State>& slots) {
  const int size = panel.slots(), step = sub_group_count() * lanes;
  for (int first = sub_group_number() * lanes; first < size; first += step) {
    slots.set(first + this_lane(), op.identity());
  }
  local_barrier(item);
}

/// How many columns a lane can take at once. Their states and nine lines must stay within what fits
/// into so many `registers`, as `make gpu-check` finds.
template <class Element, class State>
constexpr int most_lane_columns(int registers) {
  const auto fitting = (registers < 128 ? 184 : 368) / (sizeof(State) + 9 * sizeof(Element));
  return std::clamp<int>(std::bit_floor(fitting), 1, wide_columns<Element>);
}

/// Folds rows of a panel into its slots. A slot always meets the same item.
template <Operator Op>
struct PanelFold {
  using State = typename Op::State;

  Op op;
  Panel panel;
  Slots<State> slots;
  StepOf<Op> column_step;
  StepOf<Op> row_step;

  void add(const CursorOf<Op>& corner, Index rows) const {
    const StepOf<Op> line_step = row_step * panel.shape.rows_per_line.value;
    const PanelStreams streams(panel, rows, HasTally<Op> ? tallied_streams : tile_size);
    if constexpr (HasTally<Op>) tally_streams(streams, corner, line_step);
    const Index first_turn = HasTally<Op> ? streams.lines() : 0;
    streams.for_each_turn(first_turn, [&](Index line, Index spacing, Index rows) {
      add_lines(corner.advanced(line_step, line), line_step * spacing, rows);
    });
  }

 private:
  using Element = typename CursorOf<Op>::LastStored;

  /// The tallies are streams too, to a CPU. Narrow elements ask less of memory than of arithmetic.
  static constexpr int tallied_streams =
      sizeof(Element) < 4 && CursorOf<Op>::arrays == 1 ? tile_size : tile_size / 2;

  /// An operator's own tally is dear to start and to merge, so it is kept from turn to turn.
  void tally_streams(const PanelStreams& streams, const CursorOf<Op>& corner,
                     const StepOf<Op>& line_step) const {
    const StepOf<Op> stream_step = line_step * streams.lines();
    const auto load = [&]<class Address>(Address address, int i) {
      const Source<Lanes::on_columns, Address> source{
          address, column_step.strides[i], stream_step.strides[i], 0, i > 0 && is_broadcast(i)};
      return source.template whole<tallied_streams>();
    };
    const auto add = [&](TallyOf<Op>& tally, bool is_first, Index turn, Index begin) {
      const CursorOf<Op> top = corner.advanced(line_step, turn).advanced(column_step, begin);
      top.read(load, [&](const auto&... tiles) {
        tally.add(op, is_first, Leading{tallied_streams}, tiles...);
      });
    };
    const auto deliver = [&](Index column, const State& state) {
      slots.set(column, op.combine(slots.get(column), state));
    };
    streams.tally(slots.template following<TallyOf<Op>>(), add, deliver);
  }

  void add_lines(const CursorOf<Op>& corner, const StepOf<Op>& line_step, Index rows) const {
    panel.for_each_strip(rows, lanes * lane_columns(), block_lines(), [&](const Strip& strip) {
      const CursorOf<Op> top = corner.advanced(line_step, strip.line);
      const auto each_narrow = [&](auto work) {
#pragma nounroll
        for (int begin = strip.begin; begin < strip.end; begin += lanes) {
          work(begin);
          if (lane_columns() == 1) break;
        }
      };
      each_narrow([&](int begin) {
        if (reads_streams()) return;  // The CPU fetches those ahead by itself.
        prefetch_next_chunk(top, column_step, line_step, begin, panel.line_width(),
                            strip.whole_lines);
      });
      const int done = add_wide(top, line_step, strip);
      if (lane_columns() > 1 && done == strip.depth(strip.begin)) return;
      each_narrow([&](int begin) { add_narrow(top, line_step, strip, begin, done); });
    });
  }

  /// Where lane 0 starts, if the lanes take the columns from `begin` on. Addresses run on from one
  /// row of a line into the next by themselves; positions do not.
  CursorOf<Op> start(const CursorOf<Op>& top, int begin) const {
    const int row = (begin + this_lane() + 0.5f) * quick_divide(1.0f, float(panel.width));
    return top.advanced(column_step, begin)
        .with_position_advanced(row_step, row)
        .with_position_advanced(column_step, -row * panel.width);
  }

  void add_to_slot(const Strip& strip, int column, const State& state) const {
    const int slot = strip.band * panel.line_width() + column;
    slots.set(slot, op.combine(slots.get(slot), state));
  }

  /// One column for each lane, without its first `done` lines.
  void add_narrow(const CursorOf<Op>& top, const StepOf<Op>& line_step, const Strip& strip,
                  int begin, int done) const {
    const int column = begin + this_lane();
    const auto left = [&](int column) { return strip.depth(column) - done; };
    const CursorOf<Op> at = start(top, begin).advanced(line_step, done);
    const Stretch<Op, Lanes::on_columns> stretch{
        op, at, column_step, line_step, left(column), left(begin + lanes - 1), left(begin)};
    const State state = stretch.fold();
    // Lanes past the end have spare slots, and a store that needs no mask is far quicker on a CPU.
    if (all_lanes_store() || column < strip.end) add_to_slot(strip, column, state);
  }

  /// Several columns for each lane, in whole tiles. Returns how many lines that has covered.
  int add_wide(const CursorOf<Op>& top, const StepOf<Op>& line_step, const Strip& strip) const {
    constexpr int fewer = most_lane_columns<Element, State>(64);
    if (registers() < 128) return add_wide<fewer, 8>(top, line_step, strip);
    constexpr int more = most_lane_columns<Element, State>(128);
    constexpr bool is_light = sizeof(Element) >= 4 && (alignof(State) < 8 || sizeof(State) <= 16);
    return add_wide<more, is_light ? tile_size : 8>(top, line_step, strip);
  }

  template <int Width, int Depth>
    requires(Width == 1 || CursorOf<Op>::arrays > 1)
  int add_wide(const CursorOf<Op>&, const StepOf<Op>&, const Strip&) const {
    return 0;
  }

  template <int Width, int Depth>
  int add_wide(const CursorOf<Op>& top, const StepOf<Op>& line_step, const Strip& strip) const {
    const Element* from = top.advanced(column_step, strip.begin).last_address();
    const Index stride = line_step.strides[CursorOf<Op>::count - 1];
    const bool is_whole = strip.end - strip.begin == Width * lanes && strip.whole_lines >= Depth;
    if (lane_columns() != Width || !is_whole || !can_load_whole(from, stride)) return 0;

    Tile<TallyOf<Op>, Width> tallies;
    unrolled<Width>([&](int i) { tallies[i] = start_tally(op); });
    int done = 0;
    const auto has_more = [&] { return done + Depth <= strip.whole_lines; };
    for_each_tile<Op>(has_more, [&](bool is_first) {
      const auto columns = load_columns<Width, Depth>(from, stride);
      unrolled<Width>([&](int i) {
        const auto load = [&]<class Address>(Address address, int input) {
          if constexpr (std::is_pointer_v<Address>) {
            return columns[i];
          } else {
            const Address own = address + this_lane() * column_step.strides[input];
            return load_strided<Depth>(own, line_step.strides[input], Depth);
          }
        };
        const CursorOf<Op> at = start(top, strip.begin + i * lanes).advanced(line_step, done);
        at.read(load, [&](const auto&... tiles) {
          tallies[i].add(op, is_first, Leading{Depth}, tiles...);
        });
      });
      done += Depth;
      from += Depth * stride;
    });

    bool declined = false;
    unrolled<Width>([&](int i) { declined |= tallies[i].result().declined; });
    if (sycl::any_of_group(this_sub_group(), declined)) return 0;
    unrolled<Width>([&](int i) {
      add_to_slot(strip, strip.begin + i * lanes + this_lane(), tallies[i].result().state);
    });
    return done;
  }
};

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
