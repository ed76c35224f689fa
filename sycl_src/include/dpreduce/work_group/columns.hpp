// Reduction across the axis that is contiguous in memory: each lane has columns of its own.
#pragma once

#include <bit>
#include <dpreduce/core/arithmetic.hpp>
#include <dpreduce/item/stretch.hpp>
#include <dpreduce/sub_group/team.hpp>
#include <dpreduce/work_group/panel.hpp>
#include <dpreduce/work_group/slots.hpp>

namespace dpreduce {

/// Sets every slot to the identity, and passes a barrier.
template <Operator Op>
void clear_slots(const Op& op, const sycl::nd_item<1>& item, const Panel& panel,
                 const Slots<typename Op::State>& slots) {
  for_each_slot(panel.slots(), [&](int slot) { slots.set(slot, op.identity()); });
  local_barrier(item);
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
    panel.for_each_strip(rows, lanes * lane_columns(), block_lines(), [&](const Strip& strip) {
      const CursorOf<Op> top = corner.advanced(line_step(), strip.line);
      const auto each_narrow = [&](auto work) {
#pragma nounroll
        for (int begin = strip.begin; begin < strip.end; begin += lanes) {
          work(begin);
          if (lane_columns() == 1) break;
        }
      };
      each_narrow([&](int begin) {
        prefetch_next_chunk(top, column_step, line_step(), begin, panel.line_width(),
                            strip.whole_lines);
      });
      const int done = add_wide(top, strip);
      if (lane_columns() > 1 && done == strip.depth(strip.begin)) return;
      each_narrow([&](int begin) { add_narrow(top, strip, begin, done); });
    });
  }

 private:
  using Element = typename CursorOf<Op>::LastStored;

  /// How many columns a lane can take at once, if their states and nine lines may take `bytes`.
  static constexpr int columns_within(int bytes) {
    const int fitting = std::bit_floor(bytes / (sizeof(State) + 9 * sizeof(Element)));
    return CursorOf<Op>::arrays > 1 ? 1 : std::min(wide_columns<Element>, fitting);
  }

  StepOf<Op> line_step() const { return row_step * panel.shape.rows_per_line.value; }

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
  void add_narrow(const CursorOf<Op>& top, const Strip& strip, int begin, int done) const {
    const int column = begin + this_lane();
    const auto left = [&](int column) { return strip.depth(column) - done; };
    const CursorOf<Op> at = start(top, begin).advanced(line_step(), done);
    const Stretch<Op, Lanes::on_columns> stretch{
        op, at, column_step, line_step(), left(column), left(begin + lanes - 1), left(begin)};
    const State state = stretch.fold();
    if (column < strip.end) add_to_slot(strip, column, state);
  }

  /// Several columns for each lane, in whole tiles. Returns how many lines that has covered.
  /// The sizes are what fits into 64 registers and into 128, as `make gpu-check` finds.
  int add_wide(const CursorOf<Op>& top, const Strip& strip) const {
    if (registers() < 128) return add_wide<columns_within(184), 8>(top, strip);
    constexpr bool is_light = sizeof(Element) >= 4 && (alignof(State) < 8 || sizeof(State) <= 16);
    return add_wide<columns_within(368), is_light ? tile_size : 8>(top, strip);
  }

  template <int Width, int Depth>
    requires(Width <= 1)
  int add_wide(const CursorOf<Op>&, const Strip&) const {
    return 0;
  }

  template <int Width, int Depth>
  int add_wide(const CursorOf<Op>& top, const Strip& strip) const {
    const Element* from = top.advanced(column_step, strip.begin).last_address();
    const Index stride = line_step().strides[CursorOf<Op>::count - 1];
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
            return load_strided<Depth>(own, line_step().strides[input], Depth);
          }
        };
        const CursorOf<Op> at = start(top, strip.begin + i * lanes).advanced(line_step(), done);
        at.read(load, [&](const auto&... tiles) { tallies[i].add(op, is_first, Depth, tiles...); });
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

/// The `Size` lanes that merge the states of one group of columns: one, or a whole sub-group.
template <int Size>
struct GroupTeam {
  static constexpr int size = Size;

  static int rank() { return Size == 1 ? 0 : this_lane(); }

  /// get(0) ... get(count - 1) combined, in every lane. A sub-group does not keep their order.
  template <Operator Op, class Get>
  static typename Op::State merge(const Op& op, int count, Get get) {
    if constexpr (Size == 1) return merge_every(op, 0, 1, count, get);
    // A loop that all lanes share shows the CPU compiler that they read neighbouring states.
    typename Op::State own = op.identity();
    for (Index first = 0; first < count; first += lanes) {
      typename Op::State next = op.identity();
      if (this_lane() < int(count - first)) next = get(first + this_lane());
      own = first == 0 ? next : op.combine(own, next);
    }
    return from_lane_to_all(this_sub_group(), combine_lanes(op, own), 0);
  }
};

/// Shares out the calls `work(0, team)` ... `work(count - 1, team)` between the work-group's teams.
template <class Work>
void for_each_group(int count, Work work) {
  if (!sub_group_per_group()) return for_each_slot(count, [&](int i) { work(i, GroupTeam<1>()); });
  for (int i = sub_group_number(); i < count; i += sub_group_count()) work(i, GroupTeam<lanes>());
}

}  // namespace dpreduce
