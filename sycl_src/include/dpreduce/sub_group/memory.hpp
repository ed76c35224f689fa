// Loads and stores by a whole sub-group, neighbouring lanes on neighbouring elements.
//
// Values are striped: a lane's value k is element `lane + k * lanes`. On Intel GPUs that is a block
// message with one address for the sub-group; on the CPU it is a plain vector with no transposing.
// Pointers must be to global memory, and the same in every lane.
#pragma once

#include <dpreduce/core/basics.hpp>
#include <dpreduce/core/switches.hpp>
#include <dpreduce/item/converted.hpp>
#include <dpreduce/sub_group/place.hpp>

namespace dpreduce {

/// Values per lane in the widest block message that every element size has.
inline constexpr int longest_message = 8;

namespace detail {

namespace ext = sycl::ext::oneapi::experimental;

/// SPV_INTEL_subgroups: what block loads and block stores ask of an address, in bytes. Intel's
/// compiler also takes an address to be a multiple of the size of its elements.
template <class T>
inline constexpr int load_alignment = std::max<int>(sizeof(T), 4);
inline constexpr int store_alignment = 16;

template <int Alignment>
inline constexpr ext::properties block_properties{ext::data_placement_striped,
                                                  ext::contiguous_memory, ext::full_group,
                                                  ext::alignment<Alignment>};

/// Larger elements have no block message, and need none: each lane loads 16 bytes as it is.
template <class T>
bool uses_messages() {
  return is_intel && sizeof(T) <= 8 && block_messages();
}

template <int Alignment, class T>
bool is_aligned(const T* address, Index stride) {
  const auto bytes = reinterpret_cast<std::uintptr_t>(address) | (stride * sizeof(T));
  return !uses_messages<T>() || alignof(T) >= Alignment || bytes % Alignment == 0;
}

template <int Alignment, class T>
int distance_to_aligned(const T* address) {
  if (!uses_messages<T>() || alignof(T) >= Alignment) return 0;
  return -reinterpret_cast<std::uintptr_t>(address) % Alignment / sizeof(T);
}

template <class T>
auto in_global_memory(T* address) {
  return sycl::address_space_cast<sycl::access::address_space::global_space,
                                  sycl::access::decorated::yes>(address)
      .get_decorated();
}

// These two copy value by value: the CPU compiler transposes a short vector that outlives a branch.

template <int N, class T>
void load_message(const T* from, T* values) {
  T block[N];
  ext::group_load(this_sub_group(), in_global_memory(from), sycl::span<T, N>(block),
                  block_properties<load_alignment<T>>);
  unrolled<N>([&](int k) { values[k] = block[k]; });
}

template <int N, class T>
void store_message(T* to, const T* values) {
  T block[N];
  unrolled<N>([&](int k) { block[k] = values[k]; });
  ext::group_store(this_sub_group(), sycl::span<T, N>(block), in_global_memory(to),
                   block_properties<store_alignment>);
}

}  // namespace detail

/// Two 32-bit fields come as one word: field by field, the CPU would gather each.
template <class Pointer>
auto load_element(Pointer from) {
  using T = std::remove_cvref_t<decltype(from[0])>;
  if constexpr (sizeof(T) == 8 && alignof(T) == 4) {
    using Pair [[gnu::aligned(4), gnu::may_alias]] = std::uint64_t;
    return __builtin_bit_cast(T, *reinterpret_cast<const Pair*>(from));
  } else {
    return from[0];
  }
}

/// The elements at `address(0)` ... `address(count - 1)`; zeros after them. Each lane is on its own
/// here: any argument may differ between lanes.
template <int N, class Address>
auto load_each(Address address, int count) {
  using Pointer = decltype(address(0));
  if constexpr (is_converted<Pointer>) {
    return Pointer::template convert<N>([&]<class Bits>(Bits) {
      return load_each<N>([&](int k) { return address(k).template as<Bits>(); }, count);
    });
  } else {
    Tile<std::remove_cvref_t<decltype(address(0)[0])>, N> values{};
    unrolled<N>([&](int k) {
      if (k < count) values[k] = load_element(address(k));
    });
    return values;
  }
}

template <int N, class Pointer>
auto load_strided(Pointer from, Index stride, int count) {
  return load_each<N>([&](int k) { return from + k * stride; }, count);
}

/// The counterpart of load_strided.
template <class T, int N>
void store_strided(T* to, Index stride, int count, const Tile<T, N>& values) {
  unrolled<N>([&](int k) {
    if (k < count) to[k * stride] = values[k];
  });
}

/// How many of `size` striped elements fall to this lane.
inline int lane_share(int size) { return (size - this_lane() + lanes - 1) / lanes; }

/// Whether load_striped and load_columns may be used at this address.
template <class T>
bool can_load_whole(const T* from, Index stride = 0) {
  return detail::is_aligned<detail::load_alignment<T>>(from, stride);
}

template <class T, int Number>
bool can_load_whole(Converted<T, Number>, Index) {
  return true;
}

/// N * lanes consecutive elements.
template <int N, class T>
Tile<T, N> load_striped(const T* from) {
  if (!detail::uses_messages<T>()) return load_strided<N>(from + this_lane(), lanes, N);
  Tile<T, N> values;
  constexpr int each = std::min(N, longest_message);
  unrolled<N / each>(
      [&](int i) { detail::load_message<each>(from + i * each * lanes, &values[i * each]); });
  return values;
}

/// `Depth` rows, `stride` apart, of Width * lanes consecutive elements: each lane gets its `Width`
/// striped columns.
template <int Width, int Depth, class T>
Tile<Tile<T, Depth>, Width> load_columns(const T* from, Index stride) {
  Tile<Tile<T, Depth>, Width> columns;
  unrolled<Depth>([&](int k) {
    const Tile<T, Width> row = load_striped<Width>(from + k * stride);
    unrolled<Width>([&](int i) { columns[i][k] = row[i]; });
  });
  return columns;
}

/// Whether store_striped may be used at this address.
template <class T>
bool can_store_whole(const T* to, Index stride = 0) {
  return detail::is_aligned<detail::store_alignment>(to, stride);
}

/// The counterpart of load_striped.
template <class T, int N>
void store_striped(T* to, const Tile<T, N>& values) {
  if (!detail::uses_messages<T>()) return store_strided(to + this_lane(), lanes, N, values);
  constexpr int each = std::min(N, longest_message);
  unrolled<N / each>(
      [&](int i) { detail::store_message<each>(to + i * each * lanes, &values[i * each]); });
}

/// How many elements lie between this address and the next at which load_striped may be used.
template <class T>
int distance_to_load_whole(const T* from) {
  return detail::distance_to_aligned<detail::load_alignment<T>>(from);
}

template <class T, int Number>
int distance_to_load_whole(Converted<T, Number>) {
  return 0;
}

/// How many elements lie between this address and the next at which store_striped may be used.
template <class T>
int distance_to_store_whole(const T* to) {
  return detail::distance_to_aligned<detail::store_alignment>(to);
}

}  // namespace dpreduce
