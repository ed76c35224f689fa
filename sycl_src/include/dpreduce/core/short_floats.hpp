// Floating-point numbers of 16 bits. They are only stored: all arithmetic on them is in float32.
#pragma once

#include <cstdint>
#include <dpreduce/core/switches.hpp>

namespace dpreduce {

/// The upper half of a float32. SYCL's own type needs a device library for its conversions.
struct BFloat16 {
  std::uint16_t bits;

  BFloat16() = default;

  /// Rounds to nearest even. A NaN is replaced first, as its payload could carry into the sign.
  BFloat16(float x) {
    const std::uint32_t wide = x == x ? sycl::bit_cast<std::uint32_t>(x) : 0x7fc00000;
    bits = (wide + 0x7fff + (wide >> 16 & 1)) >> 16;
  }

  operator float() const { return sycl::bit_cast<float>(std::uint32_t(bits) << 16); }
};

/// A float16 or a bfloat16, as a switch says. One set of built-in kernels so serves both.
struct ShortFloat {
  std::uint16_t bits;

  ShortFloat() = default;
  ShortFloat(float x)
      : bits(shorts_are_bfloat16() ? BFloat16(x).bits
                                   : sycl::bit_cast<std::uint16_t>(sycl::half(x))) {}

  operator float() const {
    if (shorts_are_bfloat16()) return sycl::bit_cast<BFloat16>(bits);
    return sycl::bit_cast<sycl::half>(bits);
  }
};

template <class T>
inline constexpr bool is_short_float =
    std::is_same_v<T, sycl::half> || std::is_same_v<T, BFloat16> || std::is_same_v<T, ShortFloat>;

/// Whether a T can be nearly as large, and as small, as a Real.
template <class T, class Real>
bool has_range_of() {
  if constexpr (std::is_same_v<T, ShortFloat>) return shorts_are_bfloat16();
  return std::is_same_v<T, Real> || std::is_same_v<T, BFloat16>;
}

/// |x|, with no conversion.
template <class T>
T magnitude(T x) {
  if constexpr (is_short_float<T>) {
    return sycl::bit_cast<T>(std::uint16_t(sycl::bit_cast<std::uint16_t>(x) & 0x7fff));
  } else {
    return sycl::fabs(x);
  }
}

}  // namespace dpreduce
