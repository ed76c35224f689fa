// What GroupNorm can apply to its result. Each passes NaN on.
//
// `backward(x, gradient)` takes a gradient at `apply(x)` back to x.
#pragma once

#include <dpreduce/core/arithmetic.hpp>
#include <dpreduce/core/switches.hpp>
#include <numbers>

namespace dpreduce::group_norm {

/// x, limited to [-limit, limit]. NaN stays NaN.
template <class Real>
Real within(Real x, Real limit) {
  const Real raised = x < -limit ? -limit : x;
  return raised > limit ? limit : raised;
}

inline double inverse(double x) { return 1 / x; }
inline float inverse(float x) { return quick_divide(1.0f, x); }

/// e^-x. In float32, |x| is at most 88.
inline double exp_of_negative(double x) { return sycl::exp(-x); }
inline float exp_of_negative(float x) {
  return hardware_exp() ? sycl::exp2(x * -std::numbers::log2e_v<float>) : quick_exp(-x);
}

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

  template <class Real>
  static Real backward(Real x, Real gradient) {
    return x <= 0 ? 0 : gradient;
  }
};

/// x * sigmoid(x). Far below zero that is zero, which spares -inf from meeting a sigmoid of zero.
struct Silu {
  static double apply(double x) { return x < -700 ? 0 : x / (1 + sycl::exp(-x)); }

  static float apply(float x) {
    const float kept = x < -80 ? 0 : x;
    const bool needs_limit = !hardware_exp() && !(kept < -least_quick_exp);
    return kept * inverse(1 + exp_of_negative(needs_limit ? -least_quick_exp : kept));
  }

  template <class Real>
  static Real backward(Real x, Real gradient) {
    const Real kept = within(x, Real(sizeof(Real) == 8 ? 80 : 40));  // The slope is 0 or 1 there.
    const Real decay = exp_of_negative(kept), sigmoid = inverse(1 + decay);
    return gradient * sigmoid * sycl::fma(kept * decay, sigmoid, Real(1));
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

  static double backward(double x, double gradient) {
    const double kept = within(x, 37.0);
    const double below = (1 + sycl::erf(kept / std::numbers::sqrt2)) / 2;
    return gradient * sycl::fma(kept, density(kept), below);
  }

  /// The tail over the density is formula 26.2.17 of Abramowitz and Stegun.
  static float backward(float x, float gradient) {
    const float distance = sycl::fabs(within(x, 9.0f));
    const float t = inverse(sycl::fma(distance, 0.2316419f, 1.0f));
    const float ratio =
        polynomial(t, 0.31938153f, -0.356563782f, 1.781477937f, -1.821255978f, 1.330274429f);
    const float below_zero = density(distance) * sycl::fma(t, ratio, -distance);
    return gradient * (x < 0 ? below_zero : 1 - below_zero);
  }

 private:
  template <class Real>
  static Real density(Real x) {
    constexpr Real peak = std::numbers::inv_sqrtpi / std::numbers::sqrt2;
    return peak * exp_of_negative(x * x / 2);
  }

  /// |x|, limited to where the tail is zero, so that no infinity meets that zero.
  template <class Real>
  static Real distance_up_to(Real x, Real limit) {
    return sycl::fabs(x) < limit ? sycl::fabs(x) : limit;
  }
};

}  // namespace dpreduce::group_norm
