// GroupNorm's second pass over one block.
#pragma once

#include <dpreduce/core/numbers.hpp>
#include <dpreduce/sub_group/memory.hpp>

namespace dpreduce::group_norm {

inline constexpr int block_step = block_size * lanes;

/// y = activation(`change(k, x)`) on `size` consecutive elements, a block at most. The lane's
/// values come in order, numbered by k.
template <class Activation, class T, class Change>
void transform_block(const T* x, T* y, int size, Change change) {
  Block<T> block = load_block(x, size);
  unrolled<block_size>(
      [&](int k) { block[k] = Activation::apply(change(k, Working<T>(block[k]))); });
  store_block(y, size, block);
}

}  // namespace dpreduce::group_norm
