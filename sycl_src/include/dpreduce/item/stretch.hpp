// What one item does on its own: it folds a stretch of evenly spaced elements, tile by tile.
#pragma once

#include <dpreduce/item/cursor.hpp>
#include <dpreduce/item/tally.hpp>
#include <dpreduce/sub_group/in_order.hpp>
#include <dpreduce/sub_group/source.hpp>

namespace dpreduce {

/// Lane 0 starts at `at` and the others `lane_step` apart; a lane's elements are `step` apart,
/// or as many times that as their `order` says.
template <Operator Op, Lanes Arrangement, class Order = InSequence>
struct Stretch {
  using State = typename Op::State;

  Op op;
  CursorOf<Op> at;
  StepOf<Op> lane_step;
  StepOf<Op> step;
  int own;                      // How many elements this lane has.
  int least;                    // No lane has fewer.
  int most;                     // No lane has more.
  StepOf<Op> ahead = {};        // How far striped lanes prefetch.
  StepOf<Op> stream_step = {};  // Between the streams of striped lanes, if they read such.
  Order order = {};

  /// This lane's elements, combined in order. Unless lanes are apart, the whole sub-group calls.
  /// If they are striped and Op does not commute, every lane gets the elements of all, in order.
  State fold() const {
    Progress progress{start_tally(op)};
    if constexpr (is_transposed<Arrangement>) {
      add_ragged_tiles<tile_size>(progress);
    } else if constexpr (is_large<State>) {
      add_ragged_tiles<1>(progress);
    } else if ((small_tile < tile_size || small_ragged_tile < ragged_tile) &&
               registers() < registers_for_full_tiles) {
      add_tiles<small_tile, small_ragged_tile>(progress);
    } else {
      add_tiles<tile_size, ragged_tile>(progress);
    }

    // Starting over keeps this rare case, and the registers that it needs, out of the loops above.
    const Attempt<State> attempt = progress.tally.result();
    State state = attempt.state;
#pragma nounroll
    for (int k = 0; k < (attempt.declined ? own : 0); ++k) {
      const State next = own_element(k).read([](auto address, int) { return address[0]; },
                                             [&](auto... x) { return op.load(x...); });
      state = k == 0 ? next : op.combine(state, next);
    }
    return state;
  }

 private:
  /// Where lanes differ in their counts, each element also takes an address and a mask. Side by
  /// side they do not, and the CPU's prefetchers follow a load only if it stays on one row.
  static constexpr int ragged_tile = Arrangement == Lanes::side_by_side ? tile_size : tile_size / 2;

  /// What fits beside a few states in the registers of Iris Xe, as `make gpu-check` finds.
  static constexpr int small_tile = [] {
    constexpr int bytes = CursorOf<Op>::register_bytes;
    if (!Op::commutative && sizeof(State) > 16) return 2;
    if (Op::commutative && CursorOf<Op>::arrays > 2 && bytes >= 16 && sizeof(State) >= 48) return 1;
    if (bytes <= 4) return sizeof(State) <= 16 ? tile_size : 8;
    return bytes <= 8 && sizeof(State) <= 28 ? 4 : 2;
  }();

  static constexpr int registers_for_full_tiles = small_tile < 8 ? 256 : HasTally<Op> ? 64 : 128;

  /// Striped lanes each have their own positions, which take registers too.
  static constexpr int small_ragged_tile =
      std::min(small_tile, Arrangement == Lanes::striped && CursorOf<Op>::is_indexed ? 4 : 8);

  struct Progress {
    TallyOf<Op> tally;
    int done = 0;

    template <bool Whole, int N, class... T>
    void add(const Op& op, bool is_first, int count, const Tile<T, N>&... tiles) {
      if constexpr (Op::commutative || Arrangement != Lanes::striped) {
        tally.add(op, is_first, Leading{count}, tiles...);
      } else {
        tally.append(op, is_first, {fold_in_order<Whole>(within_tile(op), count, tiles...)});
      }
      done += N;
    }
  };

  template <bool Whole, class TileOp, int N, class... T>
  static State fold_in_order(const TileOp& op, int count, const Tile<T, N>&... tiles) {
    if constexpr (Whole && requires { op.unseeded; }) {
      // Whole tiles have no empty states, so the marks for those need no shuffling.
      const auto leaf = [&](int k) { return op.unseeded.load(tiles[k]...); };
      return {fold_striped_in_order<N>(op.unseeded, leaf), true};
    } else {
      return fold_striped_in_order<N>(
          op, [&](int k) { return select(k < count, op.load(tiles[k]...), op.identity()); });
    }
  }

  /// Where lane 0 has its element k.
  CursorOf<Op> element(int k) const {
    return at.moved([&](auto address, int i) { return source(address, i).place(k); });
  }

  CursorOf<Op> own_element(int k) const {
    return element(k).advanced(lane_step, starts_apart<Arrangement> ? 0 : this_lane());
  }

  /// For input i, where `address` is that of element `first`.
  template <class A>
  Source<Arrangement, A, Order> source(A address, int i, int first = 0) const {
    return {address,         lane_step.strides[i],   step.strides[i],  ahead.strides[i],
            is_broadcast(i), stream_step.strides[i], order.from(first)};
  }

  template <int Whole, int Ragged>
  void add_tiles(Progress& progress) const {
    if constexpr (!starts_apart<Arrangement>) add_whole_tiles<Whole>(progress);
    add_ragged_tiles<Ragged>(progress);
  }

  template <int N>
  void add_whole_tiles(Progress& progress) const {
    bool loadable = true;
    at.for_each_array([&](auto address, int i) { loadable &= source(address, i).has_whole(); });
    if (!loadable) return;
    for_each_tile<Op>([&] { return progress.done + N <= least; },
                      [&](bool is_first) {
                        element(progress.done)
                            .read(
                                [&](auto address, int i) {
                                  return source(address, i, progress.done).template whole<N>();
                                },
                                [&](const auto&... tiles) {
                                  progress.template add<true>(op, is_first, N, tiles...);
                                });
                      });
  }

  template <int N>
  void add_ragged_tiles(Progress& progress) const {
#pragma nounroll
    while (progress.done < most) {
      const int count = at_most(own - progress.done, N), depth = most - progress.done;
      const auto load = [&](auto address, int i) {
        return source(address, i, progress.done).template ragged<N>(count, depth);
      };
      element(progress.done).read(load, [&](const auto&... tiles) {
        progress.template add<false>(op, progress.done == 0, count, tiles...);
      });
    }
  }
};

/// `size` elements from `at` on, `step` apart, for an item whose neighbours may be anywhere.
template <Operator Op, class Order = InSequence>
typename Op::State fold_alone(const Op& op, const CursorOf<Op>& at, const StepOf<Op>& step,
                              int size, Order order = {}) {
  return Stretch<Op, Lanes::apart, Order>{op, at, {}, step, size, 0, size, {}, {}, order}.fold();
}

/// The step between neighbouring lanes, with what the switches tell the compiler about it.
template <Operator Op>
StepOf<Op> known_lane_step(StepOf<Op> step) {
  if (lane_stride() == 0) return step;
  CursorOf<Op>().for_each_array(
      [&](auto, int i) { step.strides[i] = is_broadcast(i) ? 0 : lane_stride(); });
  return step;
}

}  // namespace dpreduce
