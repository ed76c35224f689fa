// Any trivially copyable type as an array of integers, which is what shuffles and local memory
// move.
#pragma once

#include <array>
#include <cstdint>
#include <dpreduce/core/unrolled.hpp>
#include <type_traits>

namespace dpreduce {

/// As wide as T's widest field, so that fields stay whole and in their own registers.
template <class T>
using Word = std::conditional_t<
    (alignof(T) >= 8), std::uint64_t,
    std::conditional_t<alignof(T) == 4, std::uint32_t,
                       std::conditional_t<alignof(T) == 2, std::uint16_t, std::uint8_t>>>;

template <class T>
inline constexpr int word_count = sizeof(T) / sizeof(Word<T>);

template <class T>
using Words = std::array<Word<T>, word_count<T>>;

template <class T>
Words<T> to_words(const T& value) {
  return __builtin_bit_cast(Words<T>, value);
}

template <class T>
T from_words(const Words<T>& words) {
  return __builtin_bit_cast(T, words);
}

}  // namespace dpreduce
