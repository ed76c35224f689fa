// What GroupNorm can apply to its result. Each passes NaN on.
#pragma once

#include <numbers>
#include <sycl/sycl.hpp>

namespace dpreduce::group_norm {

struct Linear {
  template <class Real>
  static Real apply(Real x) {
    return x;
  }
};

struct Relu {
  template <class Real>
  static Real apply(Real x) {
    return x < 0 ? 0 : x;
  }
};

struct Silu {
  static double apply(double x) { return x / (1 + sycl::exp(-x)); }

  static float apply(float x) {
    return x * sycl::native::recip(1 + sycl::native::exp2(x * -std::numbers::log2e_v<float>));
  }
};

/// x * P(Z <= x), for a standard normal Z.
struct Gelu {
  static double apply(double x) { return 0.5 * x * (1 + sycl::erf(x / std::numbers::sqrt2)); }

  /// As max(x, 0) - |x| * P(Z > |x|), with a minimax polynomial for the log2 of that tail. It is
  /// within 6e-7 of the erf form, has no branches, and takes a quarter of the time of erf.
  static float apply(float x) {
    const float distance = sycl::fabs(x) < 16 ? sycl::fabs(x) : 16;  // The tail is zero by then.
    float log2_tail = -0.000491615002f;
    log2_tail = sycl::fma(log2_tail, distance, 0.00722390533f);
    log2_tail = sycl::fma(log2_tail, distance, -0.0522095022f);
    log2_tail = sycl::fma(log2_tail, distance, -0.459531756f);
    log2_tail = sycl::fma(log2_tail, distance, -1.15102275f);
    log2_tail = sycl::fma(log2_tail, distance, -1.0f);
    return sycl::fma(-distance, sycl::native::exp2(log2_tail), Relu::apply(x));
  }
};

}  // namespace dpreduce::group_norm
