// What one item keeps in registers while it takes tile after tile.
#pragma once

#include <dpreduce/operator.hpp>

namespace dpreduce {

/// The tally of any operator: it folds each tile, and combines that with the state so far.
///
/// An operator's own `Tally` has the same `add` and `result`, and is empty when value-initialised.
/// A tally takes at most `longest_stretch` elements. An operator whose `Tally` is void has none.
template <Operator Op>
struct Chain {
  Attempt<typename Op::State> so_far;

  /// All lanes agree on `is_first`.
  template <int N, class... T>
  void add(const Op& op, bool is_first, Presence auto present, const Tile<T, N>&... tiles) {
    append(op, is_first, fold_tile(within_tile(op), present, tiles...));
  }

  void append(const Op& op, bool is_first, const Attempt<typename Op::State>& next) {
    so_far.state = is_first ? next.state : op.combine(so_far.state, next.state);
    so_far.declined |= next.declined;
  }

  Attempt<typename Op::State> result() const { return so_far; }
};

/// Longer runs are cut into stretches. That adds a level to the tree of sums, and bounds the work
/// that one declined tile causes.
inline constexpr int longest_stretch = 32 * tile_size;

template <class Op>
concept HasTally = !std::is_void_v<typename Op::Tally>;

/// Calls `add(is_first)` while `has_more()`. An operator's own tally does other work on its first
/// tile, and that is kept out of the loop.
template <Operator Op, class HasMore, class Add>
void for_each_tile(HasMore has_more, Add add) {
  bool is_first = true;
  if constexpr (HasTally<Op>) {
    if (!has_more()) return;
    add(true);
    is_first = false;
  }
#pragma nounroll
  for (; has_more(); is_first = false) add(is_first);
}

template <Operator Op>
auto start_tally(const Op& op) {
  if constexpr (HasTally<Op>) {
    return typename Op::Tally{};
  } else {
    return Chain<Op>{{op.identity()}};
  }
}

template <Operator Op>
using TallyOf = decltype(start_tally(std::declval<Op>()));

}  // namespace dpreduce
