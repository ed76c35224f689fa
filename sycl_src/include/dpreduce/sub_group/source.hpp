// Picks the load that brings each lane a tile of one input.
#pragma once

#include <dpreduce/cpu/prefetch.hpp>
#include <dpreduce/cpu/shuffled_loads.hpp>
#include <dpreduce/cpu/streams.hpp>

namespace dpreduce {

/// How the elements of a sub-group's lanes lie to each other.
enum class Lanes {
  striped,       // Along one run.
  on_columns,    // Neighbours, each going down a column.
  side_by_side,  // That, with equal counts.
  apart,         // Anywhere.
  transposed,    // Anywhere, with equal counts; they load together.
  uneven,        // That, with any counts.
};

template <Lanes Arrangement>
inline constexpr bool is_transposed =
    Arrangement == Lanes::transposed || Arrangement == Lanes::uneven;

/// Whether each lane has an address of its own, and not lane 0's.
template <Lanes Arrangement>
inline constexpr bool starts_apart = Arrangement == Lanes::apart || is_transposed<Arrangement>;

/// The usual order of a lane's elements: each is one step past the one before it.
struct InSequence {
  static constexpr bool is_even() { return true; }

  /// How many steps element k lies past the first.
  static int steps_to(int k) { return k; }

  /// The order of the elements from k on.
  static InSequence from(int) { return {}; }
};

/// `Address` is a pointer, or something that acts like one and is read lane by lane.
template <Lanes Arrangement, class Address, class Order = InSequence>
struct Source {
  Address address;
  Index lane_step;
  Index step;   // Between the elements of one lane.
  Index ahead;  // How far striped lanes prefetch.
  bool is_broadcast;
  Index stream_step;  // Between the streams of striped lanes, if they read such.
  Order order;

  /// Where lane 0 has its element k.
  Address place(int k) const {
    if (is_in_streams()) return address + place_in_streams(k, step, stream_step);
    return address + order.steps_to(k) * step;
  }

  /// Whether `whole` may be used.
  bool has_whole() const {
    return lane_stride() != 0 && (lane_step != 1 || can_load_whole(address, step));
  }

  /// N elements in every lane, for lanes that do not start apart.
  template <int N>
  auto whole() const {
    const auto row = [&](int k) { return place(k); };
    if (!is_broadcast) look_ahead<N>();
    if constexpr (is_in_memory) {
      if (!is_broadcast) {
        if (is_spaced()) return load_spaced<N, true>(row, lane_stride(), N);
        if constexpr (Arrangement == Lanes::striped) {
          if (!is_in_streams()) return load_striped<N>(address);
        } else {
          if (order.is_even()) return load_columns<1, N>(address, step)[0];
        }
      }
    }
    return load_each<N>([&](int k) { return row(k) + this_lane() * lane_step; }, N);
  }

  /// `count` elements in this lane, and zeros after them. No lane has one from `depth` on.
  template <int N>
  auto ragged(int count, int depth) const {
    // The CPU fetches a cache line even for a load that is wholly masked off.
    const bool stays_inside = Arrangement == Lanes::on_columns && masks_are_slow();
    const auto row = [&](int k) { return place(stays_inside ? std::min(k, depth - 1) : k); };
    if (lane_stride() != 0 && !is_broadcast) look_ahead<N>();
    if constexpr (is_in_memory && Arrangement == Lanes::transposed) {
      if (!is_broadcast) return load_transposed<N>(address, lane_stride(), count);
    } else if constexpr (is_in_memory && Arrangement == Lanes::uneven) {
      if (!is_broadcast) return load_uneven<N>(address, count);
    } else if constexpr (is_in_memory && Arrangement == Lanes::side_by_side) {
      if (masks_are_slow()) return shallow<N>(depth);
    } else if constexpr (is_in_memory && Arrangement != Lanes::apart) {
      if (is_spaced()) return load_spaced<N>(row, lane_stride(), count);
    }
    const Index own_offset = starts_apart<Arrangement> ? 0 : this_lane() * lane_step;
    return load_each<N>([&](int k) { return row(k) + own_offset; }, count);
  }

 private:
  static constexpr bool is_in_memory = std::is_pointer_v<Address>;

  static bool is_in_streams() { return Arrangement == Lanes::striped && reads_streams(); }

  bool is_spaced() const {
    const bool is_plain = lane_stride() == 1 && !loads_by_halves<std::remove_pointer_t<Address>>();
    return lane_stride() != 0 && !is_plain && !is_broadcast;
  }

  /// `depth` elements in every lane, with no mask: the last row is read again for those past them.
  template <int N>
  auto shallow(int depth) const {
    const auto row = [&](int k) { return place(std::min(k, depth - 1)); };
    const auto own = [&](int k) { return row(k) + this_lane() * lane_step; };
    auto tile = is_spaced() ? load_spaced<N, true>(row, lane_stride(), N) : load_each<N>(own, N);
    unrolled<N>([&](int k) { tile[k] = select(k < depth, tile[k], {}); });
    return tile;
  }

  template <int N>
  void look_ahead() const {
    if constexpr (Arrangement == Lanes::striped && !std::is_same_v<Address, Counter>) {
      if (is_in_streams()) return;
      const int size = N * lanes * std::max(lane_stride(), 1);
      prefetch(address + (ahead - (lane_stride() < 0 ? size : 0)), size);
    }
  }
};

}  // namespace dpreduce
