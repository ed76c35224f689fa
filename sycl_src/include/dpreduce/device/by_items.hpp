// The kernel for short rows, short columns and awkward strides.
#pragma once

#include <dpreduce/device/arrays.hpp>
#include <dpreduce/work_group/rows.hpp>

namespace dpreduce {

/// What a strip asks for as it starts a stretch: `size` elements of each input, `distance` past
/// where its first lane reads. That grows by `skew` for each result before it in its line, if lanes
/// are side by side; if not, for each element before it in its run.
template <int Count>
struct Lookahead {
  Step<Count> distance;
  Step<Count> size;
  Index skew;
};

/// Each item makes one result by itself, or one piece of one. Where lanes gather, a team of
/// `team_lanes()` may share a result: its lanes take the elements of each run in turn.
///
/// The results form lines, and a sub-group takes a strip of `lanes` of them at a time. No lane
/// idles, so no load needs a mask: at the end of a line, spare lanes repeat the work of others.
template <Operator Op, int Count = CursorOf<Op>::count, ItemLoads... Known>
struct ByItems {
  using State = typename Op::State;

  Call<Count> call;
  Axes<Count> batch;    // Count the lines.
  Axes<Count> columns;  // Count the results of a line. Side by side, these are a single axis.
  Runs<Count> runs;
  RowTasks tasks;  // Their rows are the pieces of lines.
  Index piece_size;
  Lookahead<Count> ahead;

  void run(const Item& item, const Arrays<Op>& arrays, void*) const {
    tasks.for_each(item, [&](Index row, Index, Range share) {
      const auto [line, piece] = lanes_take_pieces() ? Divisor::Result{} : call.pieces.divide(row);
      const Offsets<Count> corner = batch.locate(arrays.table, line);
      for (Index strip = share.begin; strip < share.end; strip += lanes) {
        if (loads() == ItemLoads::side_by_side) {
          take_side_by_side(arrays, corner, line * tasks.row_size, piece, strip);
        } else {
          take_apart(arrays, piece, strip);
        }
        if (single_task()) break;
      }
    });
  }

 private:
  static constexpr ItemLoads loads() { return known_loads<Known...>(); }

  StepOf<Op> run_step() const { return runs.template known_step<Op>(); }

  /// Lanes that gather may as well be on different pieces, which lets a few results fill them.
  static bool lanes_take_pieces() {
    return is_split() && loads() == ItemLoads::gathered && !single_task();
  }

  void take_side_by_side(const Arrays<Op>& arrays, Offsets<Count> place, Index line_start,
                         Index piece, Index strip) const {
    const Index first = std::min(strip, tasks.row_size - lanes);
    const Offsets<Count> step{known_lane_step<Op>(columns.outermost.inputs),
                              columns.outermost.output};
    place.add(step, first);
    const State state = fold(arrays, place, piece, [&](const CursorOf<Op>& at, int size, Index) {
      look_ahead(at, first);
      return Stretch<Op, Lanes::side_by_side>{arrays.op, at,   step.inputs, run_step(),
                                              size,      size, size}
          .fold();
    });
    // The CPU compiler would move the loads under this mask, where they are not prefetched.
    if (all_lanes_store() || this_lane() >= int(strip - first)) {
      arrays.deliver(state, line_start + first + this_lane(), piece,
                     place.output + this_lane() * step.output);
    }
  }

  /// For a plan with a single line.
  void take_apart(const Arrays<Op>& arrays, Index piece, Index strip) const {
    const int team = loads() == ItemLoads::gathered && Op::commutative ? team_lanes() : 1;
    const int rank = unsigned(this_lane()) % team;
    Index number = std::uint64_t(std::min(strip + this_lane(), tasks.row_size - 1)) / team;
    if (lanes_take_pieces()) {
      const auto [own_piece, own_number] = call.results.divide(number);
      piece = own_piece, number = own_number;
    }
    const Offsets<Count> place = columns.locate(arrays.table, number);
    State state = fold(arrays, place, piece, [&](const CursorOf<Op>& at, int size, Index done) {
      look_ahead(at, done);
      if (loads() == ItemLoads::gathered) {
        return fold_alone(arrays.op, at.advanced(run_step(), rank), run_step() * team,
                          ceil_div<unsigned>(size - rank, team));
      }
      const StepOf<Op> step = known_lane_step<Op>(run_step());
      return Stretch<Op, Lanes::transposed>{arrays.op, at, {}, step, size, size, size}.fold();
    });
    if (team > 1) state = combine_lanes(arrays.op, state, team);
    if (rank == 0 && this_lane() < at_most(tasks.row_size - strip, lanes)) {
      // This form of the number shows the compiler that the stores are contiguous.
      arrays.deliver(state, lanes_take_pieces() || team > 1 ? number : strip + this_lane(), piece,
                     place.output);
    }
  }

  template <class FoldStretch>
  State fold(const Arrays<Op>& arrays, const Offsets<Count>& place, Index piece,
             FoldStretch fold_stretch) const {
    const Range all{0, call.options.count};
    // Transposed runs go tile by tile, which spreads the requests for the next between the work.
    const int most = loads() == ItemLoads::transposed ? tile_size : longest_stretch;
    State state = arrays.op.identity();
    bool is_first = true;
    runs.for_each(
        arrays.table, arrays.inputs().advanced(place.inputs),
        is_split() ? all.part(piece, piece_size) : all, [&](const CursorOf<Op>& at, Index size) {
          for (Index done = 0; done < size; done += most) {
            const State part =
                fold_stretch(at.advanced(runs.step, done), at_most(size - done, most), done);
            state = is_first ? part : arrays.op.combine(state, part);
            is_first = false;
          }
        });
    return state;
  }

  void look_ahead(const CursorOf<Op>& at, Index before) const {
    at.for_each_array([&](auto own, int i) {
      prefetch(own + ahead.distance.strides[i] + before * ahead.skew, ahead.size.strides[i]);
    });
  }
};

}  // namespace dpreduce
