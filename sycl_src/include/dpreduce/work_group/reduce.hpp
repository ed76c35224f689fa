// Cooperative reduction over one work-group: shuffles, one local slot per sub-group, one barrier.
//
// This header and those it includes need only C++17. Work-groups have one dimension: with more,
// devices differ in how they cut them into sub-groups.
#pragma once

#include <cstddef>
#include <cstdint>
#include <dpreduce/core/sycl.hpp>
#include <dpreduce/sub_group/reduce.hpp>

namespace dpreduce {

/// Local memory for work-group reductions. Each item makes its own, on the same memory.
///
/// Reductions may follow each other on one GroupScratch with no barrier between them: they take
/// turns on the two halves of the memory, and a half's last reader has always passed the barrier of
/// the reduction in between. To put the memory to any other use, pass a work-group barrier first.
template <class T>
class GroupScratch {
 public:
  /// How many T the memory must hold, for work-groups of at most this many sub-groups.
  static constexpr std::size_t size(std::size_t sub_groups) { return 2 * sub_groups; }

  explicit GroupScratch(T* local_memory) : memory_(local_memory) {}
  GroupScratch(const GroupScratch&) = delete;  // A copy would lose track of whose turn it is.

  /// One slot per sub-group, for the next reduction.
  T* next_slots(std::uint32_t sub_groups) {
    second_half_ = !second_half_;
    return second_half_ ? memory_ + sub_groups : memory_;
  }

 private:
  T* memory_;
  bool second_half_ = true;
};

/// As GroupScratch, for a Commutative operator. Where that speaks of sub-groups, this takes items.
template <class T>
class ItemScratch : GroupScratch<T> {
 public:
  using GroupScratch<T>::GroupScratch;
  using GroupScratch<T>::next_slots;
  using GroupScratch<T>::size;
};

/// Declares that `combine` may take the items' values in any order.
template <class Combine>
struct Commutative {
  Combine combine;
};

template <class Combine>
Commutative(Combine) -> Commutative<Combine>;

namespace detail {

/// Calls `work` in the first sub-group alone. The CPU compiler skips a loop that no lane enters,
/// whereas it would have every sub-group compute both sides of an `if`.
template <class Work>
void in_first(sycl::sub_group sub_group, Work work) {
  const std::uint32_t count = sub_group.get_group_linear_range();
  for (std::uint32_t number = sub_group.get_group_linear_id(); number == 0; number += count) work();
}

/// Each sub-group sets a slot, with all of its lanes: on the CPU, a store by one lane is a scatter.
template <class T>
void set_slot(sycl::sub_group sub_group, T* slots, const T& value_in_lane_0) {
  slots[sub_group.get_group_linear_id()] = from_lane_to_all(sub_group, value_in_lane_0, 0);
}

template <class T, class Combine>
T reduce_through_slots(const sycl::nd_item<1>& item, T value, Combine combine, T* slots,
                       std::uint32_t valid) {
  const sycl::sub_group sub_group = item.get_sub_group();
  const std::uint32_t width = sub_group.get_max_local_range()[0];
  const std::uint32_t number = sub_group.get_group_linear_id();
  const std::uint32_t lane = sub_group.get_local_linear_id();
  valid = std::min<std::uint32_t>(valid, item.get_group().get_local_linear_range());

  const std::uint32_t items_before = std::min(number * width, valid);
  value = dpreduce::reduce_over_group(sub_group, value, combine, valid - items_before);
  set_slot(sub_group, slots, value);
  item.barrier(sycl::access::fence_space::local_space);
  if (valid <= width) return value;

  // There can be more partials than lanes, so each lane first folds a stretch of neighbours.
  in_first(sub_group, [&] {
    const std::uint32_t partials = (valid + width - 1) / width;
    const std::uint32_t stretch = (partials + width - 1) / width;
    const std::uint32_t first = lane * stretch;
    if (first < partials) value = slots[first];
    for (std::uint32_t i = first + 1; i < std::min(first + stretch, partials); ++i) {
      value = combine(value, slots[i]);
    }
    value =
        dpreduce::reduce_over_group(sub_group, value, combine, (partials + stretch - 1) / stretch);
  });
  return value;
}

/// No sub-group but the first shuffles: its lanes each fold the values of like lanes.
template <class T, class Combine>
T rake_through_slots(const sycl::nd_item<1>& item, T value, Combine combine, T* slots,
                     std::uint32_t valid) {
  const sycl::sub_group sub_group = item.get_sub_group();
  const std::size_t width = sub_group.get_max_local_range()[0], own = item.get_local_linear_id();
  valid = std::min<std::uint32_t>(valid, item.get_group().get_local_linear_range());

  slots[own] = value;
  item.barrier(sycl::access::fence_space::local_space);
  in_first(sub_group, [&] {
    std::size_t first = width;
    // Two at a time, which halves the chain of combinations that wait for each other.
    for (; first + 2 * width <= valid; first += 2 * width) {
      value = combine(value, combine(slots[first + own], slots[first + width + own]));
    }
    for (; first < valid; first += width) {
      if (first + own < valid) value = combine(value, slots[first + own]);
    }
    value = dpreduce::reduce_over_group(sub_group, value, combine, valid);
  });
  return value;
}

template <class T>
T from_leader_to_all(const sycl::nd_item<1>& item, const T& value, T* slots) {
  set_slot(item.get_sub_group(), slots, value);
  item.barrier(sycl::access::fence_space::local_space);
  return slots[0];
}

}  // namespace detail

/// Combines the values of the work-group's first `valid` items, in the order of their local
/// ids. The leader, item 0, alone gets the result. One work-group barrier.
///
/// Every item must call, with the same `valid`. The work-group may have any size. T is any
/// trivially copyable type. `combine` must be associative; it need not commute, and never sees the
/// value of an item that is not valid. With no valid item, the result is the leader's own value.
template <class T, class Combine>
T reduce_over_group(const sycl::nd_item<1>& item, T value, Combine combine,
                    GroupScratch<T>& scratch, std::uint32_t valid = all_items) {
  T* slots = scratch.next_slots(item.get_sub_group().get_group_linear_range());
  return detail::reduce_through_slots(item, value, combine, slots, valid);
}

/// As reduce_over_group, but every item gets the result, with the same bits. Two barriers.
template <class T, class Combine>
T all_reduce_over_group(const sycl::nd_item<1>& item, T value, Combine combine,
                        GroupScratch<T>& scratch, std::uint32_t valid = all_items) {
  value = dpreduce::reduce_over_group(item, value, combine, scratch, valid);
  T* slots = scratch.next_slots(item.get_sub_group().get_group_linear_range());
  return detail::from_leader_to_all(item, value, slots);
}

/// The same two reductions, in an order that is the same on every run but not that of the items.
template <class T, class Combine>
T reduce_over_group(const sycl::nd_item<1>& item, T value, Commutative<Combine> op,
                    ItemScratch<T>& scratch, std::uint32_t valid = all_items) {
  T* slots = scratch.next_slots(item.get_local_range(0));
  return detail::rake_through_slots(item, value, op.combine, slots, valid);
}

template <class T, class Combine>
T all_reduce_over_group(const sycl::nd_item<1>& item, T value, Commutative<Combine> op,
                        ItemScratch<T>& scratch, std::uint32_t valid = all_items) {
  value = dpreduce::reduce_over_group(item, value, op, scratch, valid);
  return detail::from_leader_to_all(item, value, scratch.next_slots(item.get_local_range(0)));
}

}  // namespace dpreduce
