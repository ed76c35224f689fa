// Turns a user's operator into kernels, and tells the host what it needs to plan them.
#pragma once

#include <dpreduce/device/entry_points.hpp>
#include <dpreduce/operators/seeded.hpp>

namespace dpreduce::custom {

/// A user's operator is a struct, or a template of one that takes the arrays' element types.
template <class... T>
struct For {
  template <template <class...> class Op>
  static Op<T...> instance();
  template <class Op>
  static Op instance();

  template <class Op>
  static constexpr bool is_indexed = std::is_same_v<typename Op::Input, Inputs<Position, T...>>;
  template <class Op>
  static constexpr bool fits = is_indexed<Op> || std::is_same_v<typename Op::Input, Inputs<T...>>;
};

/// NumPy's letter for the kind of T, times 256, plus its size.
template <class T>
constexpr int dtype_code() {
  constexpr bool is_real = std::is_floating_point_v<Working<T>>;
  static_assert(is_complex<T> || is_real || std::is_integral_v<T>,
                "finish must return a number or a std::tuple of numbers");
  const char kind = is_complex<T>             ? 'c'
                    : is_real                 ? 'f'
                    : std::is_same_v<T, bool> ? 'b'
                    : std::is_signed_v<T>     ? 'i'
                                              : 'u';
  return kind * 256 + sizeof(T);
}

template <class Result>
struct Results : Results<std::tuple<Result>> {
  static constexpr bool is_tuple = false;
};

template <class... Result>
struct Results<std::tuple<Result...>> {
  static constexpr bool is_tuple = true;
  static constexpr int count = sizeof...(Result);
  static constexpr int codes[] = {dtype_code<Result>()...};
};

/// The body of a kernel that never runs: the host reads the constants out of its module.
template <Operator Op, int Outputs>
void describe(int* facts) {
  using Finished = Results<decltype(Op::finish(Op::identity()))>;
  static_assert(Finished::count <= Outputs, "finish returns too many numbers");
  facts[0] = detail::read_switch<0, sizeof(typename Seeded<Op>::State)>();
  facts[1] = detail::read_switch<1, Op::commutative>();
  facts[2] = detail::read_switch<2, CursorOf<Op>::is_indexed>();
  facts[3] = detail::read_switch<3, Finished::is_tuple>();
  [&]<int... i>(std::integer_sequence<int, i...>) {
    ((facts[4 + i] = detail::read_switch<4 + i, Finished::codes[i]>()), ...);
  }(std::make_integer_sequence<int, Finished::count>());
}

}  // namespace dpreduce::custom
