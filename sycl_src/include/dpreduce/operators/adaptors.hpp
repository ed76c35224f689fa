// What the built-in operators need besides a mask, to serve gaps and segments.
#pragma once

#include <dpreduce/core/two_part.hpp>
#include <dpreduce/item/cursor.hpp>

namespace dpreduce {

namespace detail {

template <class T, int Number>
using ConvertedIfReal = std::conditional_t<is_complex<T>, T, Converted<T, Number>>;

template <class T>
Inputs<ConvertedIfReal<T, 0>> converted(Inputs<T>);
template <class T>
Inputs<Position, ConvertedIfReal<T, 0>> converted(Inputs<Position, T>);
template <class T, class U>
Inputs<ConvertedIfReal<T, 0>, ConvertedIfReal<U, 1>> converted(Inputs<T, U>);

}  // namespace detail

/// `Op`, on arrays of any real dtypes that convert to its own.
template <Operator Op>
struct Converting : Op {
  using Input = decltype(detail::converted(typename Op::Input()));
};

/// `Op`, whose results have the type T of its elements, with one more element from the host.
template <template <class...> class Op, class T>
struct WithInitial : Op<T> {
  Index has_initial;
  Tile<Index, 2> initial;  // A T, and then zeros.

  auto finish(typename Op<T>::State state) const {
    T element;
    __builtin_memcpy(static_cast<void*>(&element), &initial, sizeof(T));
    return Op<T>::finish(select(has_initial, Op<T>::combine(Op<T>::load(element), state), state));
  }
};

/// `Op`, whose `finish` takes the number of elements, where only the data can tell that.
template <Operator Op, class Real>
struct Counted {
  using Input = typename Op::Input;
  struct State {
    typename Op::State uncounted;
    TwoPart<Real> count;  // Exact up to 2^47, and cheaper than 64-bit integers on most devices.
  };
  static constexpr bool commutative = Op::commutative;

  static State identity() { return {Op::identity(), {}}; }
  static State load(auto x) { return {Op::load(x), TwoPart<Real>::of(1)}; }
  static State combine(const State& a, const State& b) {
    return {Op::combine(a.uncounted, b.uncounted), a.count + b.count};
  }
  static auto finish(const State& state) { return Op::finish(state.uncounted, state.count); }

  static Attempt<State> fold(Presence auto present, const auto& tile) {
    const auto attempt = Op::fold(present, tile);
    return {{attempt.state, TwoPart<Real>::of(present.count)}, attempt.declined};
  }
};

}  // namespace dpreduce
