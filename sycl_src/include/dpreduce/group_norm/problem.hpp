// The arrays and sizes of one GroupNorm call, whatever their layout.
#pragma once

#include <dpreduce/group_norm/normaliser.hpp>
#include <dpreduce/sub_group/memory.hpp>

namespace dpreduce::group_norm {

/// What a sub-group takes at a time: striped elements, as many as one block message moves.
inline constexpr int block_size = longest_message;
inline constexpr int block_step = block_size * lanes;

template <class T>
using Block = Tile<T, block_size>;

/// Each sample is dense, and laid out alike in all arrays that have x's shape.
struct Shape {
  Divisor groups;  // Of one sample.
  Divisor group_channels;
  Divisor positions;  // The product of the spatial sizes.
  Index x_sample_stride;
  Index y_sample_stride;
  Index parameter_strides[3];  // Between samples, in bytes, in the order of `Optional`.

  Index channels() const { return groups.value * group_channels.value; }
};

/// Weight, bias and pre_bias, each of which is optional and holds either T or Working<T>.
template <class T>
struct Parameters {
  using Real = Working<T>;

  const void* arrays[3];

  Parameters of_sample(const Shape& shape, Index sample) const {
    Parameters own = *this;
    unrolled<3>([&](int i) {
      const Index offset = parameters_by_sample() ? sample * shape.parameter_strides[i] : 0;
      own.arrays[i] = static_cast<const char*>(arrays[i]) + offset;
    });
    return own;
  }

  Real weight(Index channel) const { return read(Optional::weight, channel, 1); }
  Real pre_bias(Index channel) const { return read(Optional::pre_bias, channel, 0); }

  Channel<Real> channel(Index number) const {
    return {weight(number), read(Optional::bias, number, 0), pre_bias(number)};
  }

  /// Takes a channel's moments into the frame of another's. Without a pre_bias they are the same.
  MomentsState<Real> moved(const MomentsState<Real>& moments, Index from, Index to) const {
    if (!is_given(Optional::pre_bias)) return moments;
    return Moments<Real>::shifted(moments, half_gap(pre_bias(from), pre_bias(to)));
  }

 private:
  Real read(Optional array, Index channel, Real otherwise) const {
    const void* values = arrays[int(array)];
    if (!is_given(array)) return otherwise;
    if (!std::is_same_v<T, Real> && is_half(array)) return static_cast<const T*>(values)[channel];
    return static_cast<const Real*>(values)[channel];
  }
};

/// What the forward pass is told, beside the way in which its work is shared out.
struct ForwardShape : Shape {
  Epsilon eps;
  Index states;  // If the groups have been measured by earlier launches: how many each has left.
};

template <class T>
struct Problem : ForwardShape {
  using Real = Working<T>;
  using Op = Moments<T>;
  using State = typename Op::State;

  /// For the states of different items. A pre_bias may take those beyond the range of a T.
  using Merging = Moments<Real>;

  const T* x;
  T* y;  // May be x.
  Parameters<T> parameters;
  Real* mean;  // These two are optional.
  Real* rstd;
  const State* measured;  // What those launches have left, group by group.

  /// With x, y and the parameters at that sample.
  Problem of_sample(Index sample) const {
    Problem own = *this;
    own.x += sample * x_sample_stride;
    own.y += sample * y_sample_stride;
    own.parameters = parameters.of_sample(*this, sample);
    return own;
  }

  /// For the moments of the group that starts at `first_channel`, in that channel's frame.
  Normaliser<Real> normaliser(const State& moments, Index first_channel) const {
    return {moments, eps, parameters.pre_bias(first_channel)};
  }

  ChannelMap<Real> channel_map(const Normaliser<Real>& normaliser, Index channel) const {
    return normaliser.for_channel(parameters.channel(channel));
  }

  /// `group` counts through all samples.
  void store_statistics(const Normaliser<Real>& normaliser, Index group) const {
    if (!is_given(Optional::statistics)) return;
    mean[group] = normaliser.mean();
    rstd[group] = normaliser.rstd();
  }
};

}  // namespace dpreduce::group_norm
