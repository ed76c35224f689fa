// From a group's moments to the arithmetic that each of its elements gets.
#pragma once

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
};

template <class Real>
struct Affine {
  Real weight;
  Real bias;
};

template <class Real>
class Normaliser {
 public:
  Normaliser(const MomentsState<Real>& moments, const Epsilon& eps)
      : mean_(moments.unscaled_mean()) {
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

  /// The part of a channel's map that is its own: the gain and the offset.
  Affine<Real> folded_into(const Affine<Real>& affine) const {
    const Real gain = gain_ * affine.weight;
    // An infinite weight makes each result infinite by itself; in the offset it would make NaN.
    return {gain, sycl::fma(-centre_.low, is_finite(gain) ? gain : 0, affine.bias)};
  }

  ChannelMap<Real> with(const Affine<Real>& folded) const {
    return {scale_, centre_.high, folded.weight, folded.bias};
  }

  ChannelMap<Real> for_channel(const Affine<Real>& affine) const {
    return with(folded_into(affine));
  }

 private:
  Real mean_;
  Real rstd_;
  Real scale_;
  TwoPart<Real> centre_;
  Real gain_;
};

}  // namespace dpreduce::group_norm
