// What one item does on its own: it folds a stretch of evenly spaced elements, tile by tile.
#pragma once

#include <dpreduce/cursor.hpp>
#include <dpreduce/sub_group/in_order.hpp>
#include <dpreduce/sub_group/rearrange.hpp>

namespace dpreduce {

/// Longer runs are cut into stretches. That adds a level to the tree of sums, and bounds the work
/// that one declined tile causes.
inline constexpr int longest_stretch = 32 * tile_size;

/// How the elements of a sub-group's lanes lie to each other. Transposed lanes are apart too, but
/// have equal counts and load together.
enum class Lanes { striped, on_columns, apart, transposed };

/// Lane 0 starts at `at` and the others `lane_step` apart; a lane's elements are `step` apart.
template <Operator Op, Lanes Arrangement>
struct Stretch {
  using State = typename Op::State;

  CursorOf<Op> at;
  StepOf<Op> lane_step;
  StepOf<Op> step;
  int own;                // How many elements this lane has.
  int least;              // No lane has fewer.
  int most;               // No lane has more.
  StepOf<Op> ahead = {};  // Where striped lanes prefetch, from where they read.

  /// This lane's elements, combined in order. Unless lanes are apart, the whole sub-group calls.
  /// If they are striped and Op does not commute, every lane gets the elements of all, in order.
  State fold() const {
    Progress progress;
    if constexpr (Arrangement == Lanes::transposed) {
      add_ragged_tiles<tile_size>(progress);
    } else if (small_tile < tile_size && few_registers()) {
      add_tiles<small_tile, std::min(small_tile, ragged_tile)>(progress);
    } else {
      add_tiles<tile_size, ragged_tile>(progress);
    }

    // Starting over keeps this rare case, and the registers that it needs, out of the loops above.
    State state = progress.state;
#pragma nounroll
    for (int k = 0; k < (progress.declined ? own : 0); ++k) {
      const State element = own_start().advanced(step, k).visit(
          [](auto address, int) { return address[0]; }, [](auto... x) { return Op::load(x...); });
      state = k == 0 ? element : Op::combine(state, element);
    }
    return state;
  }

 private:
  static constexpr bool starts_apart =
      Arrangement == Lanes::apart || Arrangement == Lanes::transposed;

  /// Where lanes differ in their counts, each element also takes an address and a mask.
  static constexpr int ragged_tile = tile_size / 2;

  /// What fits beside a few states in the registers of Iris Xe, as `make gpu-check` finds.
  static constexpr int small_tile = [] {
    constexpr int bytes = CursorOf<Op>::register_bytes;
    if (!Op::commutative && sizeof(State) > 16) return 2;
    if (bytes <= 4) return sizeof(State) <= 16 ? tile_size : 8;
    return bytes <= 8 && sizeof(State) <= 24 ? 4 : 2;
  }();

  template <bool Whole, int N, class... T>
  static Attempt<State> fold_tiles(int count, const Tile<T, N>&... tiles) {
    if constexpr (Op::commutative || Arrangement != Lanes::striped) {
      return fold_tile<Op>(count, tiles...);
    } else if constexpr (Whole && requires { typename Op::Unseeded; }) {
      // Whole tiles have no empty states, so the marks for those need no shuffling.
      using Bare = typename Op::Unseeded;
      return {
          {fold_striped_in_order<Bare, N>([&](int k) { return Bare::load(tiles[k]...); }), true}};
    } else {
      return {fold_striped_in_order<Op, N>(
          [&](int k) { return select(k < count, Op::load(tiles[k]...), Op::identity()); })};
    }
  }

  struct Progress {
    State state = Op::identity();
    bool declined = false;
    int done = 0;

    template <bool Whole, int N, class... T>
    void add(int count, const Tile<T, N>&... tiles) {
      const Attempt<State> attempt = fold_tiles<Whole>(count, tiles...);
      state = done == 0 ? attempt.state : Op::combine(state, attempt.state);
      declined |= attempt.declined;
      done += N;
    }
  };

  CursorOf<Op> own_start() const { return starts_apart ? at : at.advanced(lane_step, this_lane()); }

  template <int Whole, int Ragged>
  void add_tiles(Progress& progress) const {
    if constexpr (!starts_apart) add_whole_tiles<Whole>(progress);
    add_ragged_tiles<Ragged>(progress);
  }

  template <int N>
  void add_whole_tiles(Progress& progress) const {
    bool loadable = lane_stride() != 0;
    at.for_each_array([&](auto* address, int i) {
      loadable &= lane_step.strides[i] != 1 || can_load_whole(address, step.strides[i]);
    });
#pragma nounroll
    while (loadable && progress.done + N <= least) {
      at.advanced(step, progress.done)
          .visit([&](auto address, int i) { return load_whole<N>(address, i); },
                 [&](const auto&... tiles) { progress.template add<true>(N, tiles...); });
    }
  }

  template <int N, class T>
  void look_ahead(const T* address, int i) const {
    const int size = N * lanes * std::max(lane_stride(), 1);
    prefetch(address + ahead.strides[i] - (lane_stride() < 0 ? size : 0), size);
  }

  template <class T>
  static bool is_spaced(const T*) {
    return lane_stride() != 0 && (lane_stride() != 1 || loads_by_halves<T>());
  }

  template <int N, class A>
  auto load_whole(A address, int i) const {
    if constexpr (std::is_pointer_v<A>) {
      if (!is_broadcast(i)) {
        if (Arrangement == Lanes::striped) look_ahead<N>(address, i);
        if (is_spaced(address)) {
          const auto row = [&](int k) { return address + k * step.strides[i]; };
          return load_spaced<N, true>(row, lane_stride(), N);
        }
        if (Arrangement == Lanes::striped) return load_striped<N>(address);
        return load_columns<N>(address, step.strides[i]);
      }
    }
    return load_strided<N>(address + this_lane() * lane_step.strides[i], step.strides[i], N);
  }

  template <int N>
  void add_ragged_tiles(Progress& progress) const {
#pragma nounroll
    while (progress.done < most) {
      const CursorOf<Op> start = at.advanced(step, progress.done);
      if constexpr (Arrangement == Lanes::striped) {
        // The CPU does not prefetch for masked loads.
        start.for_each_array([&](auto* address, int i) {
          if (lane_stride() != 0 && !is_broadcast(i)) look_ahead<N>(address, i);
        });
      }
      const int count = at_most(own - progress.done, N);
      const int depth = most - progress.done;
      start.visit([&](auto address, int i) { return load_ragged<N>(address, i, count, depth); },
                  [&](const auto&... tiles) { progress.template add<false>(count, tiles...); });
    }
  }

  /// No lane has an element from `depth` on.
  template <int N, class A>
  auto load_ragged(A address, int i, int count, int depth) const {
    // The CPU fetches a cache line even for a load that is wholly masked off.
    const bool stays_inside = Arrangement == Lanes::on_columns && !few_registers();
    const auto row = [&](int k) {
      return address + (stays_inside && k >= depth ? 0 : k) * step.strides[i];
    };
    if constexpr (std::is_pointer_v<A> && Arrangement == Lanes::transposed) {
      if (!is_broadcast(i)) return load_transposed<N>(address, lane_stride(), count);
    } else if constexpr (std::is_pointer_v<A> && !starts_apart) {
      if (is_spaced(address) && !is_broadcast(i)) return load_spaced<N>(row, lane_stride(), count);
    }
    const Index own_offset = starts_apart ? 0 : this_lane() * lane_step.strides[i];
    return load_each<N>([&](int k) { return row(k) + own_offset; }, count);
  }
};

/// `size` elements from `at` on, `step` apart, for an item whose neighbours may be anywhere.
template <Operator Op>
typename Op::State fold_alone(const CursorOf<Op>& at, const StepOf<Op>& step, int size) {
  return Stretch<Op, Lanes::apart>{at, {}, step, size, 0, size}.fold();
}

/// The step between neighbouring lanes, with what the switches tell the compiler about it.
template <Operator Op>
StepOf<Op> known_lane_step(StepOf<Op> step) {
  if (lane_stride() == 0) return step;
  CursorOf<Op>().for_each_array(
      [&](auto*, int i) { step.strides[i] = is_broadcast(i) ? 0 : lane_stride(); });
  return step;
}

}  // namespace dpreduce
