// The arrays and sizes of one GroupNorm call, whatever their layout.
#pragma once

#include <dpreduce/core/switches.hpp>
#include <dpreduce/group_norm/normaliser.hpp>

namespace dpreduce::group_norm {

/// Each sample is dense, and laid out alike in x and y.
struct Shape {
  Divisor groups;  // Of one sample.
  Divisor group_channels;
  Divisor positions;  // The product of the spatial sizes.
  Index x_sample_stride;
  Index y_sample_stride;
  Epsilon eps;
  Index states;  // If the groups have been measured by earlier launches: how many each has left.

  Index channels() const { return groups.value * group_channels.value; }
};

template <class T>
struct Problem : Shape {
  using Real = Working<T>;
  using Op = Moments<T>;
  using State = typename Op::State;

  const T* x;
  T* y;                // May be x.
  const void* weight;  // Each of these four is optional.
  const void* bias;
  Real* mean;
  Real* rstd;
  const State* measured;  // What those launches have left, group by group.

  Affine<Real> affine(Index channel) const {
    return {parameter(Optional::weight, weight, channel, 1),
            parameter(Optional::bias, bias, channel, 0)};
  }

  ChannelMap<Real> channel_map(const Normaliser<Real>& normaliser, Index channel) const {
    return normaliser.for_channel(affine(channel));
  }

  /// `group` counts through all samples.
  void store_statistics(const Normaliser<Real>& normaliser, Index group) const {
    if (!is_given(Optional::statistics)) return;
    mean[group] = normaliser.mean();
    rstd[group] = normaliser.rstd();
  }

 private:
  static Real parameter(Optional array, const void* values, Index channel, Real otherwise) {
    if (!is_given(array)) return otherwise;
    if (!std::is_same_v<T, Real> && is_half(array)) return static_cast<const T*>(values)[channel];
    return static_cast<const Real*>(values)[channel];
  }
};

}  // namespace dpreduce::group_norm
