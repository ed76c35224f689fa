// What GroupNorm can apply to its result. Each passes NaN on.
#pragma once

#include <dpreduce/core/arithmetic.hpp>
#include <dpreduce/core/switches.hpp>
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

/// x * sigmoid(x). Far below zero that is zero, which spares -inf from meeting a sigmoid of zero.
struct Silu {
  static double apply(double x) { return x < -700 ? 0 : x / (1 + sycl::exp(-x)); }

  static float apply(float x) {
    const float kept = x < -80 ? 0 : x;
    const float decay = hardware_exp()
                            ? sycl::exp2(kept * -std::numbers::log2e_v<float>)
                            : quick_exp(-(kept < -least_quick_exp ? kept : -least_quick_exp));
    return kept * quick_divide(1.0f, 1 + decay);
  }
};

/// x * P(Z <= x) for a standard normal Z, as max(x, 0) - |x| * P(Z > |x|).
struct Gelu {
  static double apply(double x) {
    const double distance = distance_up_to(x, 40.0);
    return Relu::apply(x) - distance * (1 - sycl::erf(distance / std::numbers::sqrt2)) / 2;
  }

  /// With a minimax polynomial for the log of the tail. It is within 6e-7 of the erf form, and has
  /// no branches or calls.
  static float apply(float x) {
    const float distance = distance_up_to(x, 11.5f);  // Gives least_quick_exp.
    const float log_tail = polynomial(distance, -0.693147181f, -0.797828174f, -0.318523141f,
                                      -0.0361888692f, 0.00500722961f, -0.000340761553f);
    return sycl::fma(-distance, quick_exp(log_tail), Relu::apply(x));
  }

 private:
  /// |x|, limited to where the tail is zero, so that no infinity meets that zero.
  template <class Real>
  static Real distance_up_to(Real x, Real limit) {
    return sycl::fabs(x) < limit ? sycl::fabs(x) : limit;
  }
};

}  // namespace dpreduce::group_norm
