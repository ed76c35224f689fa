// Floating-point helpers in plain arithmetic, which inlines and vectorises on every device.
#pragma once

#include <cstdint>
#include <dpreduce/core/sycl.hpp>
#include <dpreduce/core/unrolled.hpp>
#include <limits>
#include <numbers>

namespace dpreduce {

/// The signed integer as wide as Real.
template <class Real>
using Bits = std::conditional_t<sizeof(Real) == 8, std::int64_t, std::int32_t>;

/// The largest n for which both 2^n and 2^-n are normal numbers.
template <class Real>
inline constexpr int exponent_limit = std::numeric_limits<Real>::max_exponent - 2;

/// How many bits of a Real lie below its exponent.
template <class Real>
inline constexpr int fraction_bits = std::numeric_limits<Real>::digits - 1;

/// 2^n, where |n| <= exponent_limit.
template <class Real>
constexpr Real power_of_two(int n) {
  return __builtin_bit_cast(Real, Bits<Real>(n + exponent_limit<Real> + 1) << fraction_bits<Real>);
}

/// x * 2^n. An n past twice the limit counts as that, which takes any x near 1 to zero or infinity.
template <class Real>
Real times_power_of_two(Real x, int n) {
  constexpr int limit = exponent_limit<Real>;
  const int first = std::clamp(n, -limit, limit);
  return x * power_of_two<Real>(first) * power_of_two<Real>(std::clamp(n - first, -limit, limit));
}

/// floor(log2 |x|), kept within the limit: zero gives the least, infinity and NaN the greatest.
template <class Real>
int exponent_of(Real x) {
  constexpr int limit = exponent_limit<Real>;
  const int biased = __builtin_bit_cast(Bits<Real>, sycl::fabs(x)) >> fraction_bits<Real>;
  return std::clamp(biased - limit - 1, -limit, limit);
}

/// 1 / x to as few as 12 bits, for an x within the range of float32.
template <class Real>
Real rough_inverse(Real x) {
  return sycl::native::recip(float(x));
}

/// a / b to about a unit in the last place, for a finite a, and a b within the range of float32.
/// Some GPUs take hundreds of instructions to round a quotient correctly.
template <class Real>
Real quick_divide(Real a, Real b) {
  Real inverse = rough_inverse(b);
  // Each Newton step doubles the number of right bits. The last one is made on the quotient.
  unrolled<sizeof(Real) == 8 ? 2 : 0>(
      [&](int) { inverse = sycl::fma(sycl::fma(-b, inverse, Real(1)), inverse, inverse); });
  const Real estimate = a * inverse;
  return sycl::fma(sycl::fma(-b, estimate, a), inverse, estimate);
}

/// 1 / sqrt(x) to about two units in the last place. The CPU's library call takes far longer.
inline float quick_rsqrt(float x) {
  const float estimate = sycl::native::rsqrt(x);
  const float refined =
      sycl::fma(0.5f * estimate, sycl::fma(-x * estimate, estimate, 1.0f), estimate);
  return x == 0 ? estimate : refined;
}
inline double quick_rsqrt(double x) { return 1 / sycl::sqrt(x); }

/// The polynomial with these coefficients, the constant one first.
template <class... Higher>
float polynomial(float x, float coefficient, Higher... higher) {
  if constexpr (sizeof...(higher) == 0) {
    return coefficient;
  } else {
    return sycl::fma(polynomial(x, higher...), x, coefficient);
  }
}

/// The least argument of quick_exp, for which it gives zero.
inline constexpr float least_quick_exp = -88;

/// e^x for |x| <= 88, within 2e-7 relative; zero below 8e-39. NaN stays NaN.
inline float quick_exp(float x) {
  constexpr float log2e_high = std::numbers::log2e_v<float>, log2e_low = 1.92596303e-8f;
  // Adding this leaves the nearest integer in the low bits, with the exponent's bias already on it.
  constexpr float rounder = 0x1.8p23f + 127;
  const float rounded = sycl::fma(x, log2e_high, rounder);
  const float fraction = sycl::fma(x, log2e_low, sycl::fma(x, log2e_high, rounder - rounded));
  const float scale = sycl::bit_cast<float>(sycl::bit_cast<std::uint32_t>(rounded) << 23);
  return scale * polynomial(fraction, 1, 0.693146978f, 0.24022242f, 0.0555073377f, 0.00967151754f,
                            0.00132647352f);
}

template <class Real>
bool is_finite(Real x) {
  return sycl::fabs(x) <= std::numeric_limits<Real>::max();
}

}  // namespace dpreduce
