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

  Real deviation(Real x) const { return sycl::fma(x, scale, -centre); }
  Real from_deviation(Real deviation) const { return sycl::fma(deviation, gain, offset); }
  Real operator()(Real x) const { return from_deviation(deviation(x)); }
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
      : mean_(moments.unscaled_mean()),
        centre_(moments.mean),
        exponent_(moments.flags() ? 0 : moments.exponent) {
    // Add variance and eps at the scale of the larger, where neither can overflow.
    const Real variance = quick_divide(moments.m2.high, moments.count);
    const int eps_exponent = eps.half_exponent;
    const int common = variance == 0 ? eps_exponent : std::max(exponent_, eps_exponent);
    const Real total = times_power_of_two(variance, 2 * (exponent_ - common)) +
                       times_power_of_two(eps.factor.as<Real>(), 2 * (eps_exponent - common));
    inverse_root_ = quick_rsqrt(total);
    root_exponent_ = common;
    // With no variance every deviation is zero, and must not meet a gain that overflowed.
    gain_ = times_power_of_two(inverse_root_, std::min(exponent_ - common, 0));
  }

  Real mean() const { return mean_; }
  Real rstd() const { return times_power_of_two(inverse_root_, -root_exponent_); }

  ChannelMap<Real> for_channel(const Affine<Real>& affine) const {
    const Real gain = gain_ * affine.weight;
    return {power_of_two<Real>(-exponent_), centre_.high, gain,
            sycl::fma(-centre_.low, gain, affine.bias)};
  }

 private:
  Real mean_;
  TwoPart<Real> centre_;
  int exponent_;
  Real gain_;
  Real inverse_root_;
  int root_exponent_;
};

}  // namespace dpreduce::group_norm
