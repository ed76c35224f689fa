// Turns a user's operator into kernels, and tells the host what it needs to plan them.
#pragma once

#include <dpreduce/device/entry_points.hpp>
#include <dpreduce/operators/masked.hpp>
#include <dpreduce/operators/seeded.hpp>

// All of SYCL brings these along, and so users may count on them.
#include <numeric>
#include <span>

namespace dpreduce::custom {

/// A user's operator is a struct, or a template of one that takes the arrays' element types.
template <class... T>
struct For {
  template <template <class...> class Op>
  static Op<T...> instance();
  template <class Op>
  static Op instance();

  /// The host shows the message of a broken promise alone, after the struct's name.
  template <class Op>
  static constexpr bool check() {
    static_assert(requires { typename Op::Input; }, "contract: lacks `using Input = Inputs<...>`");
    static_assert(requires { typename Op::State; }, "contract: lacks the type `State`");
    using State = typename Op::State;
    constexpr bool is_indexed = std::is_same_v<typename Op::Input, Inputs<Position, T...>>;
    static_assert(is_indexed || std::is_same_v<typename Op::Input, Inputs<T...>>,
                  "contract: has an Input that does not match the arrays");
    static_assert(std::is_empty_v<Op>, "contract: has data, but may have only static members");
    static_assert(std::is_trivially_copyable_v<State>,
                  "contract: has a State that is not trivially copyable");
    // The host would refuse it too, but only after the compiler had spent minutes on it.
    static_assert(sizeof(State) <= 1000, "contract: has a State of {} bytes, and 1000 is the most");
    static_assert(
        requires { std::bool_constant<bool(Op::commutative)>(); },
        "contract: lacks `static constexpr bool commutative`");
    static_assert(
        requires {
          { Op::identity() } -> std::same_as<State>;
        }, "contract: lacks `static State identity()`");
    static_assert(
        is_indexed ? requires(T... x) {
          { Op::load(Index(), x...) } -> std::convertible_to<State>;
        } : requires(T... x) {
          { Op::load(x...) } -> std::convertible_to<State>;
        }, "contract: lacks `static State load(...)`, with one parameter for each input");
    static_assert(
        requires(State s) {
          { Op::combine(s, s) } -> std::same_as<State>;
        }, "contract: lacks `static State combine(State, State)`");
    static_assert(
        requires(State s) { Op::finish(s); }, "contract: lacks `static auto finish(State)`");
    return true;
  }
};

/// NumPy's letter for the kind of T, times 256, plus its size. To NumPy, bfloat16 is of kind V.
template <class T>
constexpr int dtype_code() {
  constexpr bool is_real = std::is_floating_point_v<Working<T>>;
  static_assert(is_complex<T> || is_real || std::is_integral_v<T>,
                "contract: has a finish that returns neither a number nor a std::tuple of numbers");
  const char kind = is_complex<T>                 ? 'c'
                    : std::is_same_v<T, BFloat16> ? 'V'
                    : is_real                     ? 'f'
                    : std::is_same_v<T, bool>     ? 'b'
                    : std::is_signed_v<T>         ? 'i'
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
  static_assert(Finished::count <= Outputs, "contract: has a finish that returns too many numbers");
  facts[0] = detail::read_switch<0, sizeof(typename Seeded<Op>::State)>();
  facts[1] = detail::read_switch<1, Op::commutative>();
  facts[2] = detail::read_switch<2, CursorOf<Op>::is_indexed>();
  facts[3] = detail::read_switch<3, Finished::is_tuple>();
  [&]<int... i>(std::integer_sequence<int, i...>) {
    ((facts[4 + i] = detail::read_switch<4 + i, Finished::codes[i]>()), ...);
  }(std::make_integer_sequence<int, Finished::count>());
}

}  // namespace dpreduce::custom
