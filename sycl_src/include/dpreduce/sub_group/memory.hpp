// Loads and stores by a whole sub-group, neighbouring lanes on neighbouring elements.
//
// Values are striped: a lane's value k is element `lane + k * lanes`. On Intel GPUs that is a block
// message with one address for the sub-group; on the CPU it is a plain vector with no transposing.
// Pointers must be to global memory, and the same in every lane.
#pragma once

#include <dpreduce/core/basics.hpp>
#include <dpreduce/core/switches.hpp>
#include <dpreduce/sub_group/place.hpp>

namespace dpreduce {

/// Values per lane in the widest block message that every element size has.
inline constexpr int block_size = 8;

template <class T>
using Block = Tile<T, block_size>;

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
  Tile<std::remove_cvref_t<decltype(address(0)[0])>, N> values{};
  unrolled<N>([&](int k) {
    if (k < count) values[k] = load_element(address(k));
  });
  return values;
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

/// Asks for `count` elements from `from` on, which need not be valid. Lane 0 asks for all of
/// them, since on the CPU each request is a call. To skip one, pass a count of zero: after a branch
/// around this, the CPU compiler no longer knows that all lanes are active.
template <class T>
void prefetch(const T* from, int count) {
  if (prefetch_bytes() == 0 || this_lane() != 0) return;
  const auto* bytes = reinterpret_cast<const unsigned char*>(from);
  sycl::global_ptr<const unsigned char>(bytes).prefetch(count * sizeof(T));
}

/// How many elements ahead to prefetch, when reading straight on.
template <class T>
Index prefetch_distance() {
  return prefetch_bytes() / sizeof(T);
}

/// How many of `size` striped elements fall to this lane.
inline int lane_share(int size) { return (size - this_lane() + lanes - 1) / lanes; }

/// Whether load_striped and load_columns may be used at this address.
template <class T>
bool can_load_whole(const T* from, Index stride = 0) {
  return detail::is_aligned<detail::load_alignment<T>>(from, stride);
}

/// N * lanes consecutive elements.
template <int N, class T>
Tile<T, N> load_striped(const T* from) {
  if (!detail::uses_messages<T>()) return load_strided<N>(from + this_lane(), lanes, N);
  Tile<T, N> values;
  constexpr int each = std::min(N, block_size);
  unrolled<N / each>(
      [&](int i) { detail::load_message<each>(from + i * each * lanes, &values[i * each]); });
  return values;
}

/// N rows, `stride` apart, of `lanes` consecutive elements: each lane gets one column.
template <int N, class T>
Tile<T, N> load_columns(const T* from, Index stride) {
  if (!detail::uses_messages<T>()) return load_strided<N>(from + this_lane(), stride, N);
  Tile<T, N> values;
  unrolled<N>([&](int k) { detail::load_message<1>(from + k * stride, &values[k]); });
  return values;
}

/// `size` consecutive elements at any address, a block at most; zeros after them.
template <class T>
Block<T> load_block(const T* from, int size) {
  if (size == block_size * lanes && can_load_whole(from)) return load_striped<block_size>(from);
  return load_strided<block_size>(from + this_lane(), lanes, lane_share(size));
}

/// The counterpart of load_block.
template <class T>
void store_block(T* to, int size, const Block<T>& values) {
  if (size < block_size * lanes || !detail::is_aligned<detail::store_alignment>(to, 0)) {
    store_strided(to + this_lane(), lanes, lane_share(size), values);
  } else if (detail::uses_messages<T>()) {
    detail::store_message<block_size>(to, &values[0]);
  } else {
    store_strided(to + this_lane(), lanes, block_size, values);
  }
}

}  // namespace dpreduce
