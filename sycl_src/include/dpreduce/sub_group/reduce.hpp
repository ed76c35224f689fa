// Reduction over one sub-group, by shuffles.
#pragma once

#include <cstdint>
#include <dpreduce/core/sycl.hpp>
#include <dpreduce/core/words.hpp>

namespace dpreduce {

/// As a count of valid items: all of them.
inline constexpr std::uint32_t all_items = UINT32_MAX;

namespace detail {

inline constexpr std::uint32_t widest_sub_group = 64;

/// Narrow fields travel together, 32 bits at a time.
template <class T, class Shuffle>
T shuffle_words(T value, Shuffle shuffle) {
  using Unit = std::conditional_t<(alignof(T) > 4), Word<T>, std::uint32_t>;
  constexpr int count = (sizeof(T) + sizeof(Unit) - 1) / sizeof(Unit);
  Unit units[count] = {};
  __builtin_memcpy(units, &value, sizeof(T));
  unrolled<count>([&](int i) { units[i] = shuffle(units[i]); });
  __builtin_memcpy(static_cast<void*>(&value), units, sizeof(T));
  return value;
}

/// Whether `Combine` has its own way to combine the values of a sub-group's first items.
template <class Combine, class = void>
inline constexpr bool combines_sub_groups = false;
template <class Combine>
inline constexpr bool combines_sub_groups<Combine, typename Combine::CombinesSubGroups> = true;

}  // namespace detail

/// `value` as the item has it whose number differs from this one's in the bits of `mask`.
template <class T>
T from_partner(sycl::sub_group group, const T& value, std::uint32_t mask) {
  return detail::shuffle_words(
      value, [&](auto word) { return sycl::permute_group_by_xor(group, word, mask); });
}

/// Combines the values of the first `valid` items, in order. Item 0 alone gets the result.
///
/// Every item of the sub-group must call, with the same `valid`. `combine` must be associative; it
/// need not commute, and never sees the value of an item that is not valid. With no valid item, the
/// result is item 0's own value.
template <class T, class Combine>
T reduce_over_group(sycl::sub_group group, T value, Combine combine,
                    std::uint32_t valid = all_items) {
  static_assert(std::is_trivially_copyable_v<T>);
  valid = std::min(valid, group.get_local_linear_range());
  if constexpr (detail::combines_sub_groups<Combine>) return combine(group, value, valid);
  const std::uint32_t lane = group.get_local_linear_id();
  // After the step at distance d, each item i that is a multiple of 2d holds the items [i, i + 2d).
#pragma unroll
  for (std::uint32_t distance = 1; distance < detail::widest_sub_group; distance *= 2) {
    if (distance >= group.get_max_local_range()[0]) break;
    const T right = from_partner(group, value, distance);
    if (lane % (2 * distance) == 0 && lane + distance < valid) value = combine(value, right);
  }
  return value;
}

/// The value of item `lane`, in every item. Compilers know the result to be the same in all.
template <class T>
T from_lane_to_all(sycl::sub_group group, const T& value, std::uint32_t lane) {
  return detail::shuffle_words(value,
                               [&](auto word) { return sycl::group_broadcast(group, word, lane); });
}

/// As reduce_over_group, but every item gets the result, with the same bits.
template <class T, class Combine>
T all_reduce_over_group(sycl::sub_group group, T value, Combine combine,
                        std::uint32_t valid = all_items) {
  return from_lane_to_all(group, dpreduce::reduce_over_group(group, value, combine, valid), 0);
}

}  // namespace dpreduce
