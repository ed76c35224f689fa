// Loads that would be gathers, done as contiguous loads and shuffles.
//
// A CPU takes some thirty cycles for a gather, and has none for elements under 32 bits.
#pragma once

#include <bit>
#include <dpreduce/sub_group/memory.hpp>
#include <dpreduce/sub_group/reduce.hpp>

namespace dpreduce {

/// `value` as lane `source` has it.
template <class T>
T from_lane(const T& value, int source) {
  return detail::shuffle_words(
      value, [&](auto word) { return sycl::select_from_group(this_sub_group(), word, source); });
}

/// Value k is row(k)[lane * spacing], or zero from this lane's `count` on. The whole sub-group
/// calls, with the same rows and the same `spacing`: -1, or small and positive.
template <int N, class Row>
auto load_spaced(Row row, int spacing, int count) {
  using T = std::remove_cvref_t<decltype(*row(0))>;
  const int parts = std::max(spacing, 1);
  const int lowest = spacing < 0 ? (lanes - 1) * spacing : 0;
  const unsigned own_place = this_lane() * spacing - lowest;
  Tile<T, N> values{};
#pragma unroll
  for (int part = 0; part < parts; ++part) {
    // This lane loads for its `owner`, or nothing if it lies on a gap. A division would be a call.
    const int offset = lowest + part * lanes + this_lane();
    const int owner = spacing < 0 ? -offset : offset * ceil_div(1 << 16, parts) >> 16;
    const int wanted = spacing == 1 ? count : from_lane(count, owner);
    const int taken = owner * spacing == offset ? wanted : 0;
    unrolled<N>([&](int k) {
      T loaded{};
      if (k < taken) loaded = load_element(row(k) + (lowest + part * lanes) + this_lane());
      if (spacing != 1) loaded = from_lane(loaded, own_place % lanes);
      values[k] = select(own_place / lanes == part, loaded, values[k]);
    });
  }
  return values;
}

/// As load_strided, with the lanes reading each other's elements together and then swapping them.
/// The whole sub-group calls, with the same `count` and the same small `stride`.
template <int N, class T>
Tile<T, N> load_transposed(const T* from, int stride, int count) {
  const auto row = [&](int lane) { return from_lane_to_all(this_sub_group(), from, lane); };
  Tile<T, lanes> rows = load_spaced<lanes>(row, stride, this_lane() < count ? lanes : 0);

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

}  // namespace dpreduce
