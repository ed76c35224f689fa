// GroupNorm with one item per group, in either layout: for groups too small to occupy a sub-group.
#pragma once

#include <dpreduce/group_norm/problem.hpp>
#include <dpreduce/sub_group/memory.hpp>

namespace dpreduce::group_norm {

/// A group has at most `tile_size` elements, and stays in registers between the two passes.
struct TinyGroups {
  Shape shape;
  Index rows;  // Groups of all samples.
  Index channel_stride;
  Index position_stride;

  template <class Activation, class T>
  void normalise(const sycl::nd_item<1>& item, const Problem<T>& problem, void*) const {
    const Index row = item.get_global_id(0);
    if (row >= rows) return;
    const auto [sample, group] = shape.groups.divide(row);
    const Index first_channel = group * shape.group_channels.value;
    const T* x = problem.x + sample * shape.x_sample_stride + first_channel * channel_stride;
    T* y = problem.y + sample * shape.y_sample_stride + first_channel * channel_stride;

    Tile<T> tile{};
    for_each_element([&](int k, int, Index offset) { tile[k] = x[offset]; });
    auto [moments, declined] = Moments<T>::fold(size(), tile);
    if (declined) moments = Moments<T>::identity();
    for (int k = 0; k < (declined ? size() : 0); ++k) {
      const auto [channel, position] = shape.positions.divide(k);
      const T element = x[channel * channel_stride + position * position_stride];
      moments = Moments<T>::combine(moments, Moments<T>::load(element));
    }
    const Normaliser normaliser(moments, shape.eps);
    problem.store_statistics(normaliser, row);
    for_each_element([&](int k, int channel, Index offset) {
      y[offset] = Activation::apply(problem.channel_map(normaliser, first_channel + channel)(tile[k]));
    });
  }

 private:
  int size() const { return shape.group_channels.value * shape.positions.value; }

  /// Calls `work(k, channel, offset)` on each element of a group, with k known when compiling.
  template <class Work>
  void for_each_element(Work work) const {
    int channel = 0, position = 0;
    unrolled<tile_size>([&](int k) {
      if (k < size()) work(k, channel, channel * channel_stride + position * position_stride);
      if (++position == shape.positions.value) position = 0, ++channel;
    });
  }
};

}  // namespace dpreduce::group_norm
