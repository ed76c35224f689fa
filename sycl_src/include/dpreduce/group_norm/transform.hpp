// GroupNorm's second pass over a contiguous run.
#pragma once

#include <dpreduce/operators/moments.hpp>
#include <dpreduce/sub_group/memory.hpp>

namespace dpreduce::group_norm {

/// y = activation(x as `change(block, at, size)` leaves it), one striped block at a time.
template <class Activation, class T, class Change>
void transform(const T* x, T* y, Range range, Change change) {
  for (Index at = range.begin; at < range.end; at += block_size * lanes) {
    const int size = at_most(range.end - at, block_size * lanes);
    Block<T> stored = load_block(x + at, size);
    Block<Working<T>> block;
    unrolled<block_size>([&](int k) { block[k] = stored[k]; });
    change(block, at, size);
    unrolled<block_size>([&](int k) { stored[k] = Activation::apply(block[k]); });
    store_block(y + at, size, stored);
  }
}

}  // namespace dpreduce::group_norm
