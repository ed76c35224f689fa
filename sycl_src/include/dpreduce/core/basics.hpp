// Sizes and index arithmetic that every layer shares.
#pragma once

#include <cstdint>
#include <dpreduce/core/sycl.hpp>
#include <dpreduce/core/words.hpp>

namespace dpreduce {

/// Counts and offsets, in elements. Arrays may hold more than 2^31.
using Index = std::int64_t;

#ifdef __NVPTX__
inline constexpr bool is_intel = false;
#else
inline constexpr bool is_intel = true;
#endif

/// Items in a sub-group of dpreduce's own kernels. Every Intel device has sub-groups of 16.
inline constexpr int lanes = is_intel ? 16 : 32;

/// An item of a plan's grid. dpctl refuses 2^31 items at once, so a grid may take several launches.
struct Item : sycl::nd_item<1> {
  Index group;  // Counted through the whole grid.

  Item(const sycl::nd_item<1>& item, Index first_group)
      : sycl::nd_item<1>(item), group(first_group + item.get_group(0)) {}
};

/// Elements that an item holds at once: a quarter of its registers on Arc A, for float32.
inline constexpr int tile_size = 16;

template <class T, int N = tile_size>
struct Tile {
  T values[N];

  T& operator[](int k) { return values[k]; }
  const T& operator[](int k) const { return values[k]; }
};

/// `choice ? a : b` word by word, which stays a select where a struct's would become a branch.
template <class T>
T select(bool choice, const T& a, const T& b) {
  if constexpr (std::is_arithmetic_v<T>) {
    return choice ? a : b;
  } else {
    Words<T> words = to_words(b);
    const Words<T> chosen = to_words(a);
    unrolled<word_count<T>>([&](int i) { words[i] = choice ? chosen[i] : words[i]; });
    return from_words<T>(words);
  }
}

template <class T>
constexpr T ceil_div(T dividend, T divisor) {
  return (dividend + divisor - 1) / divisor;
}

/// `count` limited to [0, most].
constexpr int at_most(Index count, int most) {
  return count < 0 ? 0 : count > most ? most : static_cast<int>(count);
}

/// The upper half of a * b. The CPU compiler takes the result of sycl::mul_hi to differ between
/// lanes, and would then gather from every address that depends on it.
constexpr std::uint64_t multiply_high(std::uint64_t a, std::uint64_t b) {
  constexpr std::uint64_t low = UINT32_MAX;
  const std::uint64_t first = (a >> 32) * (b & low) + ((a & low) * (b & low) >> 32);
  const std::uint64_t second = (a & low) * (b >> 32) + (first & low);
  return (a >> 32) * (b >> 32) + (first >> 32) + (second >> 32);
}

/// A divisor with its reciprocal from the host: no Intel GPU divides 64-bit integers in hardware.
struct Divisor {
  Index value;
  Index multiplier;
  Index shift;

  struct Result {
    Index quotient;
    Index remainder;
  };

  /// Exact for every dividend that is not negative.
  Result divide(Index dividend) const {
    const auto n = static_cast<std::uint64_t>(dividend);
    const auto quotient = static_cast<Index>((multiply_high(n, multiplier) + n) >> shift);
    return {quotient, dividend - quotient * value};
  }
};

/// The indices [begin, end).
struct Range {
  Index begin;
  Index end;

  constexpr Index size() const { return end - begin; }

  /// Part `number` of this range, when cut into parts of `part_size`. Late parts may be empty.
  constexpr Range part(Index number, Index part_size) const {
    const Index first = std::min(begin + number * part_size, end);
    return {first, std::min(first + part_size, end)};
  }
};

}  // namespace dpreduce
