// GroupNorm with one item per group, in either layout: for groups too small to occupy a sub-group.
#pragma once

#include <dpreduce/group_norm/problem.hpp>
#include <dpreduce/stretch.hpp>

namespace dpreduce::group_norm {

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

    const int channels = shape.group_channels.value, positions = shape.positions.value;

    // One stretch covers the group if it is contiguous; if not, one for each position does.
    const bool contiguous = channel_stride == positions;
    const int stretches = contiguous ? 1 : positions;
    const int size = contiguous ? channels * positions : channels;
    auto moments = Moments<T>::identity();
    for (int i = 0; i < stretches; ++i) {
      const auto stretch = fold_alone<Moments<T>>({x + i * position_stride}, {1}, size);
      moments = i == 0 ? stretch : Moments<T>::combine(moments, stretch);
    }
    const Normaliser normaliser(moments, shape.eps);
    problem.store_statistics(normaliser, row);

    for (int channel = 0; channel < channels; ++channel) {
      const auto map = problem.channel_map(normaliser, first_channel + channel);
      for (int position = 0; position < positions; ++position) {
        const Index offset = channel * channel_stride + position * position_stride;
        y[offset] = Activation::apply(map(x[offset]));
      }
    }
  }
};

}  // namespace dpreduce::group_norm
