// What a reduction operator is, and how one item applies it to a tile.
#pragma once

#include <concepts>
#include <dpreduce/core/basics.hpp>
#include <type_traits>

namespace dpreduce {

/// The element types of an operator's inputs.
template <class... Elements>
struct Inputs {};

/// As the first input: each element's place in C order within the reduced axes, as an Index.
struct Position {};

/// Says which of a tile's elements take part. The others are zeros.
///
/// `present(k)` is whether element k does, `present.count` how many do, and
/// `present.first_of(tile)` the first of them, or zero.
template <class Present>
concept Presence = requires(const Present present, Tile<int> tile) {
  { present(0) } -> std::same_as<bool>;
  { present.count } -> std::convertible_to<int>;
  { present.first_of(tile) } -> std::same_as<int>;
};

/// The first `count` elements.
struct Leading {
  int count;

  bool operator()(int k) const { return k < count; }
  auto first_of(const auto& tile) const { return tile[0]; }
  operator int() const { return count; }
};

template <class State>
struct Attempt {
  State state;
  bool declined = false;
};

/// An operator is a struct with no data, and these static members:
///
///     using Input = Inputs<T...>;
///     using State = ...;                                // trivially copyable
///     static constexpr bool commutative;                // may elements come in any order?
///     static State identity();
///     static State load(T... elements);
///     static State combine(State left, State right);    // associative
///     static Result finish(State);                      // a number, or a std::tuple of numbers
///
/// It may add a shortcut that takes a whole tile at once, when that is cheaper or more accurate.
/// If it declines, `load` and `combine` do the work. With `int count` for its first parameter, it
/// gets only tiles whose first `count` elements take part.
///
///     template <int N>
///     static Attempt<State> fold(Presence auto present, const Tile<T, N>&... tiles);
///
/// A built-in operator may also bring a `Tally` (item/tally.hpp), for many tiles in a row, and
/// `combine_lanes` (sub_group/team.hpp), for the states of many lanes at once.
///
/// Kernels call these members on an object, in which a traced operator has its changing numbers.
template <class Op>
concept Operator = requires(const Op op, typename Op::State state) {
  typename Op::Input;
  { Op::commutative } -> std::convertible_to<bool>;
  { op.identity() } -> std::same_as<typename Op::State>;
  { op.combine(state, state) } -> std::same_as<typename Op::State>;
} && std::is_trivially_copyable_v<typename Op::State>;

/// Whether a state fits in no device's registers, so that unrolled loops would only be slow to
/// build.
template <class State>
inline constexpr bool is_large = sizeof(State) > 128;

/// The operator for the few elements of one tile. That is `op` itself, unless it offers one with
/// the same State and a cheaper `combine`.
template <Operator Op>
auto within_tile(const Op& op) {
  if constexpr (requires { op.within_tile(); }) {
    return op.within_tile();
  } else {
    return op;
  }
}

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

/// The `first`, `first + step`, ... of `count` states, combined.
template <Operator Op, class Get>
typename Op::State merge_every(const Op& op, int first, int step, int count, Get get) {
  typename Op::State state = first < count ? get(first) : op.identity();
  for (int i = first + step; i < count; i += step) state = op.combine(state, get(i));
  return state;
}

/// The elements that are present in a tile of each input, combined in order.
template <Operator Op, int N, class... T>
Attempt<typename Op::State> fold_tile(const Op& op, Presence auto present,
                                      const Tile<T, N>&... tiles) {
  if constexpr (requires { op.fold(present, tiles...); }) {
    return op.fold(present, tiles...);
  } else {
    const auto leaf = [&](int k) {
      const typename Op::State element = op.load(tiles[k]...);
      return select(present(k), element, op.identity());
    };
    return {fold_tree<N>(leaf, [&](const auto& a, const auto& b) { return op.combine(a, b); })};
  }
}

}  // namespace dpreduce
