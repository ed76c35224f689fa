// Loops that are gone before the compiler sees them.
#pragma once

#include <utility>

namespace dpreduce {

namespace detail {

template <class Body, int... k>
void call_with_each([[maybe_unused]] Body body, std::integer_sequence<int, k...>) {
  (body(k), ...);
}

}  // namespace detail

/// body(0) ... body(N - 1), with no loop. Unlike `#pragma unroll` it cannot be declined, which
/// would leave an array that `body` indexes in memory instead of registers.
template <int N, class Body>
void unrolled(Body body) {
  detail::call_with_each(body, std::make_integer_sequence<int, N>());
}

}  // namespace dpreduce
