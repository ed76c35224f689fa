// What one item does on its own: it folds a stretch of evenly spaced elements, tile by tile.
#pragma once

#include <dpreduce/cursor.hpp>
#include <dpreduce/sub_group/memory.hpp>

namespace dpreduce {

/// Longer runs are cut into stretches. That adds a level to the tree of sums, and bounds the work
/// that one declined tile causes.
inline constexpr int longest_stretch = 32 * tile_size;

/// How many elements the lanes of a sub-group have in a stretch.
struct StretchSize {
  int own;
  int least;  // No lane has fewer.
  int most;   // No lane has more.
};

/// The elements from `at` on, `step` apart, combined in order. `load_whole(address, stride)` fetches
/// from one input a tile that is whole in every lane.
template <Operator Op, class LoadWhole>
typename Op::State fold_stretch(const CursorOf<Op>& at, const StepOf<Op>& step, StretchSize size,
                                LoadWhole load_whole) {
  typename Op::State state = Op::identity();
  bool declined = false;
  const auto add_tile = [&](int first, int count, auto load) {
    const auto attempt = at.advanced(step, first).visit(
        step, load, [&](const auto&... tiles) { return Op::fold(count, tiles...); });
    state = first == 0 ? attempt.state : Op::combine(state, attempt.state);
    declined |= attempt.declined;
  };
  int first = 0;
#pragma nounroll
  for (; first + tile_size <= size.least; first += tile_size) add_tile(first, tile_size, load_whole);
#pragma nounroll
  for (; first < size.most; first += tile_size) {
    const int count = at_most(size.own - first, tile_size);
    add_tile(first, count, [&](auto* address, Index stride) {
      return load_strided<tile_size>(address, stride, count);
    });
  }

  // Starting over keeps this rare case, and the registers that it needs, out of the loops above.
#pragma nounroll
  for (int k = 0; k < (declined ? size.own : 0); ++k) {
    const auto element = at.visit(
        step, [&](auto* address, Index stride) { return address[k * stride]; },
        [](auto... elements) { return Op::load(elements...); });
    state = Op::combine(k == 0 ? Op::identity() : state, element);
  }
  return state;
}

}  // namespace dpreduce
