// From a group's moments to the arithmetic that each of its elements gets.
#pragma once

#include <dpreduce/group_norm/switches.hpp>
#include <dpreduce/operators/moments.hpp>

namespace dpreduce::group_norm {

/// eps = factor * 4^half_exponent, with a factor in [1, 4) or zero. Any eps of the host's keeps its
/// value in this form, also on a device that has only float32.
struct Epsilon {
  HostReal factor;
  Index half_exponent;
};

/// y = (x * scale - centre) * gain + offset. The mean comes off first, so nothing cancels later.
template <class Real>
struct ChannelMap {
  Real scale;
  Real centre;
  Real gain;
  Real offset;

  Real operator()(Real x) const { return sycl::fma(sycl::fma(x, scale, -centre), gain, offset); }

  /// Another lane's map, for the same group. Only what differs between channels is moved.
  template <class Shuffle>
  ChannelMap shuffled(Shuffle shuffle) const {
    return {scale, is_given(Optional::pre_bias) ? shuffle(centre) : centre, shuffle(gain),
            shuffle(offset)};
  }
};

template <class Real>
struct Channel {
  Real weight;
  Real bias;
  Real pre_bias;
};

/// (a - b) / 2, with neither rounding nor overflow.
template <class Real>
TwoPart<Real> half_gap(Real a, Real b) {
  return TwoPart<Real>::sum_of(a / 2, -b / 2);
}

/// A pre_bias is never added to an element. Each channel is measured as it is, and its moments are
/// moved into the frame of one channel: the values x + pre_bias, less that channel's pre_bias.
template <class Real>
class Normaliser {
 public:
  /// `frame` is the pre_bias of the channel in whose frame the moments are.
  Normaliser(const MomentsState<Real>& moments, const Epsilon& eps, Real frame)
      : frame_(frame), mean_(moments.unscaled_mean()) {
    if (is_given(Optional::pre_bias)) {
      const Real low = times_power_of_two(moments.mean.low, moments.finite_exponent());
      mean_ = (mean_ + frame) + (moments.is_all_finite() ? low : 0);
    }

    // Add variance and eps at the scale of the larger, where neither can overflow.
    const int exponent = moments.finite_exponent(), eps_exponent = eps.half_exponent;
    const Real variance = quick_divide(moments.m2.high, moments.count.high);
    const bool is_constant = variance == 0;
    const int common = is_constant ? eps_exponent : std::max(exponent, eps_exponent);
    const Real total = times_power_of_two(variance, 2 * (exponent - common)) +
                       times_power_of_two(eps.factor.as<Real>(), 2 * (eps_exponent - common));
    const Real inverse_root = quick_rsqrt(total);
    rstd_ = times_power_of_two(inverse_root, -common);

    // The scale takes rstd's power of two, which leaves a gain below 1 that no weight overflows.
    // Constant data get no gain, as rstd may be infinite, and the scale that overflows nothing.
    constexpr int limit = exponent_limit<Real>;
    const int shift =
        is_constant ? -limit : std::clamp(exponent_of(inverse_root) + 1 - common, -limit, limit);
    scale_ = power_of_two<Real>(shift);
    centre_ = {times_power_of_two(moments.mean.high, exponent + shift),
               times_power_of_two(moments.mean.low, exponent + shift)};
    gain_ = is_constant ? 0 : times_power_of_two(inverse_root, -common - shift);
  }

  Real mean() const { return mean_; }
  Real rstd() const { return rstd_; }

  ChannelMap<Real> for_channel(const Channel<Real>& channel) const {
    TwoPart<Real> centre = centre_;
    if (is_given(Optional::pre_bias)) {
      centre = centre + half_gap(frame_, channel.pre_bias).scaled(scale_).scaled(2);
    }
    const Real gain = gain_ * channel.weight;
    // An infinite weight makes each result infinite by itself; in the offset it would make NaN.
    const Real offset = sycl::fma(-centre.low, is_finite(gain) ? gain : 0, channel.bias);
    return {scale_, centre.high, gain, offset};
  }

 private:
  Real frame_;
  Real mean_;
  Real rstd_;
  Real scale_;
  TwoPart<Real> centre_;
  Real gain_;
};

}  // namespace dpreduce::group_norm
