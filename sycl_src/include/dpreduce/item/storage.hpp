// How elements lie in memory, where that is not how an operator gets or gives them.
#pragma once

#include <dpreduce/core/basics.hpp>
#include <dpreduce/core/numbers.hpp>
#include <dpreduce/core/switches.hpp>

namespace dpreduce {

/// In an array of booleans any byte but zero is true, whereas a C++ bool may only hold 0 or 1.
template <class T>
using Stored = std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T>;

/// The element that an input of type T has stored as `x`.
template <class T, class Raw>
auto decoded(Raw x) {
  if constexpr (std::is_same_v<T, bool>) {
    return x != 0;
  } else if constexpr (std::is_same_v<T, std::uint8_t>) {
    return bytes_are_booleans() ? std::min<T>(x, 1) : x;
  } else {
    return x;
  }
}

template <class T, class Raw, int N>
auto decoded(const Tile<Raw, N>& tile) {
  Tile<decltype(decoded<T>(tile[0])), N> elements;
  unrolled<N>([&](int k) { elements[k] = decoded<T>(tile[k]); });
  return elements;
}

/// Stores a result in the format of the outputs.
template <class Result>
void store_encoded(void* array, Index offset, Result result) {
  const auto store_if = [&]<class T>(Format format, T value) {
    if (result_format() == format) static_cast<T*>(array)[offset] = value;
  };
  store_if(Format::as_computed, result);
  if constexpr (is_complex<Result>) {
    store_if(Format::real_part, result.re);
  } else if constexpr (std::is_same_v<Result, float>) {
    store_if(Format::float16, sycl::half(result));
    store_if(Format::bfloat16, BFloat16(result));
  } else if constexpr (std::is_integral_v<Result> && sizeof(Result) == 8) {
    store_if(Format::low_32_bits, std::uint32_t(result));
    store_if(Format::low_16_bits, std::uint16_t(result));
    store_if(Format::low_8_bits, std::uint8_t(result));
  }
}

}  // namespace dpreduce
