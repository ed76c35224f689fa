// What a reduction operator is, and how one item applies it to a tile.
#pragma once

#include <concepts>
#include <dpreduce/basics.hpp>
#include <type_traits>

namespace dpreduce {

/// The element types of an operator's input arrays.
template <class... Elements>
struct Inputs {};

template <class State>
struct Attempt {
  State state;
  bool declined = false;
};

/// An operator is a struct with no data, and these static members:
///
///     using Input = Inputs<T...>;
///     using State = ...;                       // trivially copyable
///     static constexpr bool commutative;       // may elements be combined in any order?
///     static State identity();
///     static State load(T... elements);
///     static State combine(State left, State right);    // associative
///     static Result finish(State);
///
/// It may add a shortcut that takes a whole tile at once, when that is cheaper or more accurate.
/// A tile that the shortcut declines goes through `load`, element by element.
///
///     template <int N>
///     static Attempt<State> fold(int count, const Tile<T, N>&...);    // zeros follow the first
///     `count`
template <class Op>
concept Operator = requires(typename Op::State state) {
  typename Op::Input;
  { Op::commutative } -> std::convertible_to<bool>;
  { Op::identity() } -> std::same_as<typename Op::State>;
  { Op::combine(state, state) } -> std::same_as<typename Op::State>;
} && std::is_trivially_copyable_v<typename Op::State>;

/// An operator's `combine`, as the function object that reduce_over_group takes.
template <Operator Op>
inline constexpr auto combiner =
    [](const typename Op::State& left, const typename Op::State& right) {
      return Op::combine(left, right);
    };

/// Combines leaf(First) ... leaf(First + N - 1) in order, as a balanced tree: its branches run in
/// parallel, and rounding errors grow with its depth only.
template <int N, int First = 0, class Leaf, class Combine>
auto fold_tree(Leaf leaf, Combine combine) {
  if constexpr (N == 1) {
    return leaf(First);
  } else {
    const auto left = fold_tree<N / 2, First>(leaf, combine);
    return combine(left, fold_tree<N - N / 2, First + N / 2>(leaf, combine));
  }
}

}  // namespace dpreduce
