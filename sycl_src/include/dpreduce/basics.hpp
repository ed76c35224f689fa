// Sizes and index arithmetic that every layer shares.
#pragma once

#include <array>
#include <cstdint>
#include <sycl/sycl.hpp>

namespace dpreduce {

/// Counts and offsets, in elements. Arrays may hold more than 2^31.
using Index = std::int64_t;

/// Items in a sub-group of dpreduce's own kernels. Every Intel device has sub-groups of 16.
#ifdef __NVPTX__
inline constexpr int lanes = 32;
#else
inline constexpr int lanes = 16;
#endif

/// Elements that an item holds at once: a quarter of its registers on Arc A, for float32.
inline constexpr int tile_size = 16;

template <class T>
using Tile = std::array<T, tile_size>;

template <class T>
constexpr T ceil_div(T dividend, T divisor) {
  return (dividend + divisor - 1) / divisor;
}

/// `count` limited to [0, most].
constexpr int at_most(Index count, int most) {
  return count < 0 ? 0 : count > most ? most : static_cast<int>(count);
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
    const auto high = sycl::mul_hi(n, static_cast<std::uint64_t>(multiplier));
    const auto quotient = static_cast<Index>((high + n) >> shift);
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
