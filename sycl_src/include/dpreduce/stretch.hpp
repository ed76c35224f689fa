// What one item does on its own: it folds a stretch of evenly spaced elements, tile by tile.
#pragma once

#include <dpreduce/cursor.hpp>
#include <dpreduce/sub_group/memory.hpp>

namespace dpreduce {

/// Longer runs are cut into stretches. That adds a level to the tree of sums, and bounds the work
/// that one declined tile causes.
inline constexpr int longest_stretch = 32 * tile_size;

/// Where lanes differ in their counts, each element also takes an address and a mask.
inline constexpr int ragged_tile_size = tile_size / 2;

template <int N>
using Size = std::integral_constant<int, N>;

/// How many elements the lanes of a sub-group have in a stretch.
struct StretchSize {
  int own;
  int least;  // No lane has fewer.
  int most;   // No lane has more.
};

/// Each lane's elements, `step` apart, combined in order. Lane 0 starts at `at`, and the others
/// `lane_step` apart. `load_whole(Size<N>, address, stride)` fetches from one input the tiles of
/// all lanes, when all are whole; the address is that of lane 0.
template <Operator Op, class LoadWhole>
typename Op::State fold_stretch(const CursorOf<Op>& at, const StepOf<Op>& lane_step,
                                const StepOf<Op>& step, StretchSize size, LoadWhole load_whole) {
  typename Op::State state = Op::identity();
  bool declined = false;
  const auto add_tile = [&](int first, int count, int lane, auto load) {
    const auto attempt =
        at.advanced(step, first)
            .advanced(lane_step, lane)
            .visit(step, load, [&](const auto&... tiles) { return Op::fold(count, tiles...); });
    state = first == 0 ? attempt.state : Op::combine(state, attempt.state);
    declined |= attempt.declined;
  };
  const bool aligned = at.visit(
      step, [](auto* address, Index stride) { return can_load_whole(address, stride); },
      [](auto... each) { return (each && ...); });
  int first = 0;
  const auto add_whole_tiles = [&]<int N>(Size<N> tile) {
#pragma nounroll
    for (; aligned && first + N <= size.least; first += N) {
      add_tile(first, N, 0,
               [&](auto* address, Index stride) { return load_whole(tile, address, stride); });
    }
  };
  constexpr bool large = tile_size * CursorOf<Op>::element_bytes + 3 * sizeof(state) > 128;
  if constexpr (std::is_null_pointer_v<LoadWhole>) {
    // No tile counts as whole.
  } else if (large && few_registers()) {
    add_whole_tiles(Size<tile_size / 2>());
  } else {
    add_whole_tiles(Size<tile_size>());
  }
#pragma nounroll
  for (; first < size.most; first += ragged_tile_size) {
    const int count = at_most(size.own - first, ragged_tile_size);
    add_tile(first, count, this_lane(), [&](auto* address, Index stride) {
      return load_strided<ragged_tile_size>(address, stride, count);
    });
  }

  // Starting over keeps this rare case, and the registers that it needs, out of the loops above.
#pragma nounroll
  for (int k = 0; k < (declined ? size.own : 0); ++k) {
    const auto element =
        at.advanced(lane_step, this_lane())
            .visit(
                step, [&](auto* address, Index stride) { return address[k * stride]; },
                [](auto... elements) { return Op::load(elements...); });
    state = Op::combine(k == 0 ? Op::identity() : state, element);
  }
  return state;
}

/// `size` elements from `at` on, `step` apart, for an item whose neighbours may be anywhere.
template <Operator Op>
typename Op::State fold_alone(const CursorOf<Op>& at, const StepOf<Op>& step, int size) {
  return fold_stretch<Op>(at, {}, step, {size, 0, size}, nullptr);
}

}  // namespace dpreduce
