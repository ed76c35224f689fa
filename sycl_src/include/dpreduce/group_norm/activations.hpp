// What GroupNorm can apply to its result. Each passes NaN on.
#pragma once

#include <dpreduce/arithmetic.hpp>
#include <numbers>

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
    const float decay = quick_exp2(sycl::fabs(x) * -std::numbers::log2e_v<float>);
    return x * quick_divide(x < 0 ? decay : 1, 1 + decay);
  }
};

/// x * P(Z <= x), for a standard normal Z.
struct Gelu {
  static double apply(double x) { return 0.5 * x * (1 + sycl::erf(x / std::numbers::sqrt2)); }

  /// As max(x, 0) - |x| * P(Z > |x|), with a minimax polynomial for the log2 of that tail. It is
  /// within 6e-7 of the erf form, and has no branches or calls.
  static float apply(float x) {
    const float distance = sycl::fabs(x) < 16 ? sycl::fabs(x) : 16;  // The tail is zero by then.
    const float log2_tail = polynomial(distance, -1, -1.15102275f, -0.459531756f, -0.0522095022f,
                                       0.00722390533f, -0.000491615002f);
    return sycl::fma(-distance, quick_exp2(log2_tail), Relu::apply(x));
  }
};

}  // namespace dpreduce::group_norm
