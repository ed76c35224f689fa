// The element types that C++ lacks on a device, and the types that arithmetic on them is done in.
#pragma once

#include <cstdint>
#include <dpreduce/core/short_floats.hpp>

namespace dpreduce {

/// Laid out like std::complex, whose operators would need a device library.
template <class Real>
struct Complex {
  Real re;
  Real im;

  Complex() = default;
  constexpr Complex(Real re, Real im = 0) : re(re), im(im) {}

  friend Complex operator*(Complex a, Complex b) {
    return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
  }
  friend bool operator==(Complex a, Complex b) { return (a.re == b.re) & (a.im == b.im); }

  /// Real parts first, as NumPy sorts. False if any part is NaN.
  friend bool operator<(Complex a, Complex b) {
    return (a == a) & (b == b) & ((a.re < b.re) | ((a.re == b.re) & (a.im < b.im)));
  }
};

template <class T>
inline constexpr bool is_complex = false;
template <class Real>
inline constexpr bool is_complex<Complex<Real>> = true;

/// The type of a number's real part.
template <class T>
using RealOf = decltype(Complex(std::declval<T>()).re);

template <class T>
using Working = std::conditional_t<is_short_float<T>, float, T>;

/// A real number from the host, in both widths, so that a float32 kernel never touches a double.
struct HostReal {
  std::int64_t float32_bits;
  std::int64_t float64_bits;

  /// In the width of x alone.
  static HostReal of(float x) { return {sycl::bit_cast<std::int32_t>(x), 0}; }
  static HostReal of(double x) { return {0, sycl::bit_cast<std::int64_t>(x)}; }

  template <class Real>
  Real as() const {
    if constexpr (sizeof(Real) == 8) {
      return sycl::bit_cast<double>(float64_bits);
    } else {
      return sycl::bit_cast<float>(std::int32_t(float32_bits));
    }
  }
};

}  // namespace dpreduce
