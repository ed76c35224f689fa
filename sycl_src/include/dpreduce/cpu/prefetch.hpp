// Software prefetching. No GPU plan asks for it: there, other threads hide the latency.
#pragma once

#include <dpreduce/item/cursor.hpp>
#include <dpreduce/sub_group/place.hpp>

namespace dpreduce {

/// Asks for `count` elements from `from` on, which need not be valid. Lane 0 asks for all of
/// them, since on the CPU each request is a call. To skip one, pass a count of zero: after a branch
/// around this, the CPU compiler no longer knows that all lanes are active.
template <class T>
void prefetch(const T* from, int count) {
  if (prefetch_bytes() == 0 || this_lane() != 0) return;
  const auto* bytes = reinterpret_cast<const unsigned char*>(from);
  sycl::global_ptr<const unsigned char>(bytes).prefetch(count * sizeof(T));
}

template <class T, int Number>
void prefetch(Converted<T, Number> from, int count) {
  prefetch(from.template as<unsigned char>(from.itemsize()), count * from.itemsize());
}

/// How many elements ahead to prefetch, when reading straight on.
template <class T>
Index prefetch_distance() {
  return prefetch_bytes() / sizeof(T);
}

/// For a panel, which is read `block_lines()` lines at a time, in chunks of columns.
/// While the `lanes` columns from `column` on are read, this asks for their share of a later chunk,
/// as contiguous memory. `top` is the start of the first of the `lines` that are being read.
template <class Cursor, class Step>
void prefetch_next_chunk(const Cursor& top, const Step& column_step, const Step& line_step,
                         int column, int line_width, int lines) {
  const int request = block_lines() * lanes;
  const int chunk = line_width <= 4 * request ? line_width : request;
  const int start = chunk == request ? column / request * request : 0;
  const int elements = (column - start) * block_lines();
  const bool last = start + chunk >= line_width;
  const int blocks_ahead = line_width <= 2 * lanes ? 4 : 1;
  const int line = (last ? blocks_ahead * block_lines() : 0) + elements / chunk;
  // Each request for an address that is not mapped costs a walk through the page tables.
  const int size = last || line < lines ? request * lane_stride() : 0;
  top.advanced(line_step, line)
      .advanced(column_step, (last ? 0 : start + chunk) + elements % chunk)
      .for_each_array([&](auto address, int i) {
        if (lane_stride() > 0 && !is_broadcast(i)) prefetch(address, size);
      });
}

}  // namespace dpreduce
