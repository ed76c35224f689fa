// Loads and stores by a whole sub-group, neighbouring lanes on neighbouring elements.
//
// Values are striped: a lane's value k is element `lane + k * lanes`. On Intel GPUs that is a block
// message with one address for the sub-group; on the CPU it is a plain vector with no transposing.
// Pointers must be to global memory, and the same in every lane.
#pragma once

#include <dpreduce/basics.hpp>
#include <dpreduce/switches.hpp>

namespace dpreduce {

inline sycl::sub_group this_sub_group() { return sycl::ext::oneapi::this_work_item::get_sub_group(); }

inline int this_lane() { return this_sub_group().get_local_linear_id(); }

/// Values per lane in the widest block message that every element size has.
inline constexpr int block_size = 8;

template <class T>
using Block = std::array<T, block_size>;

namespace detail {

namespace ext = sycl::ext::oneapi::experimental;

/// SPV_INTEL_subgroups: what block loads and block stores ask of an address, in bytes.
inline constexpr int load_alignment = 4;
inline constexpr int store_alignment = 16;

template <int Alignment>
inline constexpr ext::properties block_properties{
    ext::data_placement_striped, ext::contiguous_memory, ext::full_group, ext::alignment<Alignment>};

template <int Alignment, class T>
bool allows_blocks(const T* address, Index stride = 0) {
  const auto bytes = reinterpret_cast<std::uintptr_t>(address) | (stride * sizeof(T));
  return block_messages() && (alignof(T) >= Alignment || bytes % Alignment == 0);
}

template <class T>
auto in_global_memory(T* address) {
  return sycl::address_space_cast<sycl::access::address_space::global_space,
                                  sycl::access::decorated::yes>(address)
      .get_decorated();
}

// These two copy value by value: the CPU compiler transposes a short vector that outlives a branch.

template <int N, class T>
void load_block(const T* from, T* values) {
  T block[N];
  ext::group_load(this_sub_group(), in_global_memory(from), sycl::span<T, N>(block),
                  block_properties<load_alignment>);
  unrolled<N>([&](int k) { values[k] = block[k]; });
}

template <int N, class T>
void store_block(T* to, const T* values) {
  T block[N];
  unrolled<N>([&](int k) { block[k] = values[k]; });
  ext::group_store(this_sub_group(), sycl::span<T, N>(block), in_global_memory(to),
                   block_properties<store_alignment>);
}

}  // namespace detail

/// The first `count` of from[0], from[stride], ...; zeros after them. Each lane is on its own here:
/// any argument may differ between lanes.
template <int N, class T>
std::array<T, N> load_strided(const T* from, Index stride, int count) {
  std::array<T, N> values;
  unrolled<N>([&](int k) { values[k] = k < count ? from[k * stride] : T(); });
  return values;
}

/// The counterpart of load_strided.
template <class T, std::size_t N>
void store_strided(T* to, Index stride, int count, const std::array<T, N>& values) {
  unrolled<N>([&](int k) {
    if (k < count) to[k * stride] = values[k];
  });
}

/// Asks for the tile of every lane that starts at `from`, plus `ahead` bytes. The address need not be
/// valid. One lane asks for all of it, since on the CPU each request is a call.
template <class T>
void prefetch_tiles(const T* from, Index ahead) {
  if (prefetch_bytes() == 0 || this_lane() != 0) return;
  const auto* bytes = reinterpret_cast<const unsigned char*>(from) + ahead;
  sycl::global_ptr<const unsigned char>(bytes).prefetch(tile_size * lanes * sizeof(T));
}

/// How many of `size` striped elements fall to this lane.
inline int lane_share(int size) { return (size - this_lane() + lanes - 1) / lanes; }

  /// N * lanes consecutive elements.
  template <int N, class T>
  std::array<T, N> load_striped(const T* from) {
    if (!detail::allows_blocks<detail::load_alignment>(from)) {
      return load_strided<N>(from + this_lane(), lanes, N);
    }
    std::array<T, N> values;
    unrolled<N / block_size>([&](int i) {
      detail::load_block<block_size>(from + i * block_size * lanes, &values[i * block_size]);
    });
    return values;
  }

  /// `size` consecutive elements, at most N * lanes; zeros after them.
  template <int N, class T>
  std::array<T, N> load_striped(const T* from, int size) {
    if (size == N * lanes) return load_striped<N>(from);
    return load_strided<N>(from + this_lane(), lanes, lane_share(size));
  }

  /// The counterpart of load_striped.
  template <class T>
  void store_striped(T* to, int size, const Block<T>& values) {
    if (size < block_size * lanes) {
      store_strided(to + this_lane(), lanes, lane_share(size), values);
    } else if (detail::allows_blocks<detail::store_alignment>(to)) {
      detail::store_block<block_size>(to, values.data());
    } else {
      store_strided(to + this_lane(), lanes, block_size, values);
    }
  }

  /// N rows, `stride` apart, of `lanes` consecutive elements: each lane gets one column.
  template <int N, class T>
  std::array<T, N> load_columns(const T* from, Index stride) {
    if (!detail::allows_blocks<detail::load_alignment>(from, stride)) {
      return load_strided<N>(from + this_lane(), stride, N);
    }
    std::array<T, N> values;
    unrolled<N>([&](int k) { detail::load_block<1>(from + k * stride, &values[k]); });
    return values;
  }

}  // namespace dpreduce
