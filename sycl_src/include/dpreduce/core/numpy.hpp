// NumPy's ufuncs on single numbers, where C++ means something else or has nothing.
//
// Traced operators call these with operands that are already promoted; float16 comes as float.
#pragma once

#include <concepts>
#include <dpreduce/core/basics.hpp>
#include <dpreduce/core/numbers.hpp>
#include <limits>
#include <utility>

namespace dpreduce::numpy {

/// The number whose bits are the low ones of `word`. NaN and the lowest integer need no spelling.
template <class T>
T from_bits(std::uint64_t word) {
  return __builtin_bit_cast(T, Word<T>(word));
}

/// Of the two floats around x, the one whose last bit is set, unless x is a float. Rounding that to
/// float16 gives what rounding x would; the nearest float could land on a tie that x is not on.
template <std::same_as<double> Double>
float rounded_to_odd(Double x) {
  const float nearest = x;
  const auto bits = sycl::bit_cast<std::uint32_t>(nearest);
  const std::uint32_t toward_zero = bits - (sycl::fabs(Double(nearest)) > sycl::fabs(x));
  return sycl::bit_cast<float>(toward_zero | (nearest != x));
}

template <class To, class From>
To cast(From x) {
  if constexpr (std::is_same_v<To, From>) {
    return x;
  } else if constexpr (std::is_same_v<To, bool>) {
    return !(Working<From>(x) == Working<From>(0));
  } else if constexpr (is_complex<To> && is_complex<From>) {
    return To(x.re, x.im);
  } else if constexpr (is_complex<To>) {
    return To(cast<decltype(To::re)>(x));
  } else if constexpr (is_complex<From>) {
    return cast<To>(x.re);
  } else if constexpr (std::is_same_v<To, sycl::half> && std::is_same_v<From, double>) {
    return rounded_to_odd(x);
  } else {
    return To(Working<To>(Working<From>(x)));
  }
}

/// Integers wrap around, which C++ promises only of unsigned types that are not promoted to int.
template <class T>
auto wrapping(T x) {
  if constexpr (std::is_integral_v<T>) {
    return std::conditional_t<sizeof(T) == 8, std::uint64_t, std::uint32_t>(x);
  } else {
    return x;
  }
}

/// -1, 0 or 1, exactly, also between int64 and uint64.
template <std::integral A, std::integral B>
int compare(A a, B b) {
  return std::cmp_greater(+a, +b) - std::cmp_less(+a, +b);
}

/// A number with the sign of a - b, or NaN, where there is no float64 to compare them in.
template <std::integral A>
float compare(A a, float b) {
  // Rounding keeps the order, so only a tie needs a closer look. Then b is whole, and fits in A
  // unless the greatest integers were rounded up to it.
  const float rounded = a;
  constexpr float past_greatest = 2.0f * float(std::numeric_limits<A>::max() / 2 + 1);
  const bool is_tie = rounded == b, fits = b < past_greatest;
  const int closer = fits ? compare(a, A(is_tie & fits ? b : 0)) : -1;
  return is_tie ? closer : rounded - b;
}

template <std::integral B>
float compare(float a, B b) {
  return -compare(b, a);
}

template <class T>
bool within(T x, T low, T high) {
  return (Working<T>(low) <= Working<T>(x)) & (Working<T>(x) <= Working<T>(high));
}

/// Keeping this test apart from the choice of `value` leaves that a single minimum or maximum.
template <class T>
T unless_either_is_nan(T a, T b, T value) {
  if constexpr (std::floating_point<T>) {
    return select(__builtin_isunordered(a, b), std::numeric_limits<T>::quiet_NaN(), value);
  } else {
    return value;
  }
}

template <class T>
T minimum(T a, T b) {
  return unless_either_is_nan(a, b, select(a < b, a, b));
}

template <class T>
T maximum(T a, T b) {
  return unless_either_is_nan(a, b, select(b < a, a, b));
}

template <class T>
T fmin(T a, T b) {
  return select((a < b) | (b != b), a, b);
}

template <class T>
T fmax(T a, T b) {
  return select((b < a) | (b != b), a, b);
}

template <class T>
T sign(T x) {
  return select(x != x, x, T((x > 0) - (x < 0)));
}

template <class T>
struct Division {
  T quotient;
  T remainder;
};

/// The quotient is rounded down, and the remainder has the sign of b. Dividing by zero gives zeros.
template <std::integral T>
Division<T> divmod(T a, T b) {
  // The lowest integer over -1 traps as surely as a zero does.
  const bool negates = std::is_signed_v<T> && b == T(-1);
  const T divisor = select((b == 0) | negates, T(1), b);
  const T quotient = a / divisor, remainder = a % divisor;
  const bool rounded_up = (remainder != 0) & ((remainder < 0) != (b < 0));
  const T floored = select(negates, T(0 - wrapping(a)), T(quotient - rounded_up));
  return {select(b == 0, T(0), floored), T(remainder + (rounded_up ? b : 0))};
}

template <std::floating_point T>
Division<T> divmod(T a, T b) {
  const T truncated = sycl::fmod(a, b);
  const bool rounded_up = (truncated != 0) & ((truncated < 0) != (b < 0));
  // Nearly whole already; a plain floor(a / b) would be off where that rounds up to an integer.
  const T near = (a - truncated) / b - rounded_up;
  const T whole = sycl::floor(near) + (near - sycl::floor(near) > T(0.5));
  const T quotient = select(near == 0, sycl::copysign(T(0), a / b), whole);
  const T remainder =
      select(truncated == 0, sycl::copysign(T(0), b), select(rounded_up, truncated + b, truncated));
  return {select(b == 0, a / b, quotient), remainder};
}

/// With the sign of a, as fmod has it.
template <std::integral T>
T truncated_remainder(T a, T b) {
  return a % select((b == 0) | (std::is_signed_v<T> && b == T(-1)), T(1), b);
}

/// NumPy refuses a negative exponent; here it counts as zero.
template <std::integral T>
T power(T base, T exponent) {
  auto result = wrapping(T(1));
  for (auto factor = wrapping(base); exponent > 0; exponent >>= 1, factor *= factor) {
    result *= exponent & 1 ? factor : 1;
  }
  return result;
}

template <std::floating_point T>
T power(T base, T exponent) {
  return sycl::pow(base, exponent);
}

/// For an exponent that all elements share, with NumPy's shortcuts for that.
template <class T>
T uniform_power(T base, T exponent) {
  if (exponent == 2) return wrapping(base) * wrapping(base);
  if constexpr (std::floating_point<T>) {
    if (exponent == T(0.5)) return sycl::sqrt(base);
  }
  return power(base, exponent);
}

template <std::integral T>
bool shifts_out(T count) {
  return std::make_unsigned_t<T>(count) >= 8 * sizeof(T);
}

template <std::integral T>
T left_shift(T x, T count) {
  return select(shifts_out(count), T(0), T(wrapping(x) << (count & (8 * sizeof(T) - 1))));
}

template <std::integral T>
T right_shift(T x, T count) {
  return select(shifts_out(count), T(-(x < 0)), T(x >> (count & (8 * sizeof(T) - 1))));
}

template <std::floating_point T>
T logaddexp(T a, T b) {
  const T gap = select(a == b, T(0), sycl::fabs(a - b));  // Equal infinities have no difference.
  return maximum(a, b) + sycl::log1p(sycl::exp(-gap));
}

/// Smith's method, which squares nothing and so cannot overflow on the way.
template <class Real>
Complex<Real> divide(Complex<Real> a, Complex<Real> b) {
  const bool swap = sycl::fabs(b.re) < sycl::fabs(b.im);
  const Complex<Real> top = select(swap, Complex<Real>(a.im, -a.re), a);
  const Complex<Real> bottom = select(swap, Complex<Real>(b.im, -b.re), b);
  const Real ratio = select(bottom.re == 0, Real(0), bottom.im / bottom.re);
  const Real scale = bottom.re + bottom.im * ratio;
  return {(top.re + top.im * ratio) / scale, (top.im - top.re * ratio) / scale};
}

template <class Real>
Complex<Real> complex_exp(Complex<Real> z) {
  // The modulus can overflow where a part does not, so it comes in as two factors.
  const Real root = sycl::exp(z.re / 2);
  const bool is_zero = z.re == -std::numeric_limits<Real>::infinity();
  const Real angle = select(is_zero & !sycl::isfinite(z.im), Real(0), z.im);
  return {sycl::cos(angle) * root * root, select(z.im == 0, z.im, sycl::sin(angle) * root * root)};
}

template <class Real>
Complex<Real> complex_log(Complex<Real> z) {
  const Real large = sycl::fmax(sycl::fabs(z.re), sycl::fabs(z.im));
  const Real small = minimum(sycl::fabs(z.re), sycl::fabs(z.im));
  // log |z| = log large + log1p((small / large)^2) / 2, in which nothing can overflow. Near the
  // unit circle those two cancel, and |z|^2 - 1 takes their place.
  const bool is_near_one = (large > Real(0.5)) & (large < 2);
  const Real ratio = select(small == large, Real(1), small / large);
  const Real excess = sycl::fma(small, small, (large - 1) * (large + 1));
  const Real modulus = select(is_near_one, Real(0), sycl::log(large)) +
                       sycl::log1p(select(is_near_one, excess, ratio * ratio)) / 2;
  return {select(sycl::isinf(large), large, modulus), sycl::atan2(z.im, z.re)};
}

}  // namespace dpreduce::numpy
