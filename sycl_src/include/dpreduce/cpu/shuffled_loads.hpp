// Loads that would be gathers, done as contiguous loads and shuffles.
//
// A CPU takes some thirty cycles for a gather, and has none for elements under 32 bits.
#pragma once

#include <bit>
#include <dpreduce/sub_group/memory.hpp>
#include <dpreduce/sub_group/team.hpp>

namespace dpreduce {

/// Whether even contiguous elements need load_spaced: the CPU would gather each of their halves.
template <class T>
bool loads_by_halves() {
  return sizeof(T) == 16 && !block_messages();
}

namespace detail {

template <int N, bool Whole, int Words, class Row>
auto load_spaced_words(Row row, int stride, int count) {
  using T = std::remove_cvref_t<decltype(*row(0))>;
  // An absolute value would be a call, which the CPU compiler cannot unroll by.
  const int spacing = Words * stride, distance = Words * std::max(stride, 1);
  const int lowest = std::min(spacing, 0) * (lanes - 1), extent = distance * (lanes - 1) + 1;
  const unsigned own_place = this_lane() * spacing - lowest;
  Tile<T, N> values{};
#pragma unroll
  for (int part = 0; part < distance; ++part) {
    const int start = std::min(part * lanes, extent - lanes);  // Nothing past the last is read.
    // This lane loads for its `owner`, unless it lies on a gap. A division would be a call.
    const int offset = (lowest + start + this_lane()) * (spacing < 0 ? -1 : 1);
    const int owner = offset * ceil_div(1 << 16, distance) >> 16;
    const int wanted = spacing == 1 ? count : from_lane(count, owner);
    const int taken = Whole ? N : owner * distance == offset ? wanted : 0;
    unrolled<N>([&](int k) {
      T loaded{};
      if (k < taken) loaded = load_element(row(k) + (lowest + start) + this_lane());
      if (spacing != 1) loaded = from_lane(loaded, (own_place - start) % lanes);
      values[k] = select(own_place / lanes == part, loaded, values[k]);
    });
  }
  return values;
}

/// Lane i has value i of every row, and gets the first N values of row i.
template <int N, class T>
Tile<T, N> transposed(Tile<T, lanes> rows) {
  // Each round swaps one bit of the lane's number with the same bit of the value's. The highest
  // goes first, so that a known small count leaves the later rounds less to do.
  unrolled<std::countr_zero(unsigned(lanes))>([&](int round) {
    const int distance = lanes / 2 >> round;
    const bool upper = this_lane() & distance;
    unrolled<lanes / 2>([&](int pair) {
      const int low = pair / distance * 2 * distance + pair % distance;
      const T a = rows[low], b = rows[low + distance];
      rows[low] = select(upper, from_partner(this_sub_group(), b, distance), a);
      rows[low + distance] = select(upper, b, from_partner(this_sub_group(), a, distance));
    });
  });
  Tile<T, N> values;
  unrolled<N>([&](int k) { values[k] = rows[k]; });
  return values;
}

}  // namespace detail

/// Value k is row(k)[lane * spacing], or zero from this lane's `count` on. The whole sub-group
/// calls, with the same rows and the same `spacing`: -1, or small and positive.
///
/// If the tile is `Whole`, no load is masked: the gaps between elements are read too, and dropped.
template <int N, bool Whole = false, class Row>
auto load_spaced(Row row, int spacing, int count) {
  using T = std::remove_cvref_t<decltype(*row(0))>;
  if constexpr (sizeof(T) == 16) {
    const auto half = [&](int i) {
      using Half [[gnu::may_alias]] = std::uint64_t;
      const auto words = [&](int k) { return reinterpret_cast<const Half*>(row(k)) + i; };
      return detail::load_spaced_words<N, Whole, 2>(words, spacing, count);
    };
    const auto low = half(0), high = half(1);
    Tile<T, N> values;
    unrolled<N>([&](int k) { values[k] = from_words<T>({low[k], high[k]}); });
    return values;
  } else {
    return detail::load_spaced_words<N, Whole, 1>(row, spacing, count);
  }
}

/// As load_strided, with the lanes reading each other's elements together and then swapping them.
/// The whole sub-group calls, with the same `count` and the same small `stride`.
template <int N, class T>
Tile<T, N> load_transposed(const T* from, int stride, int count) {
  const auto row = [&](int lane) { return from_lane_to_all(this_sub_group(), from, lane); };
  return detail::transposed<N>(load_spaced<lanes>(row, stride, this_lane() < count ? lanes : 0));
}

/// As load_transposed, for contiguous elements of which each lane has its own `count`.
template <int N, class T>
Tile<T, N> load_uneven(const T* from, int count) {
  Tile<T, lanes> rows{};
  unrolled<lanes>([&](int lane) {
    const T* row = from_lane_to_all(this_sub_group(), from, lane);
    if (this_lane() < from_lane_to_all(this_sub_group(), count, lane)) {
      rows[lane] = load_element(row + this_lane());
    }
  });
  return detail::transposed<N>(rows);
}

}  // namespace dpreduce
