// How an input's elements lie in memory, where that is not how an operator gets them.
#pragma once

#include <dpreduce/core/basics.hpp>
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

}  // namespace dpreduce
