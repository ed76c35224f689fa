// Lets a user's identity be a starting value, which need not be neutral.
#pragma once

#include <dpreduce/operator.hpp>

namespace dpreduce {

/// The kernels pad with the identity wherever lanes run short, as often as the plan has it. Here
/// the padding is a state marked as empty, and `Op`'s identity is combined exactly once, in front.
template <Operator Op>
struct Seeded {
  using Unseeded = Op;
  using Input = typename Op::Input;
  struct State {
    typename Op::State value;
    Word<typename Op::State> filled;  // Leaves no padding, which would be kept in private memory.
  };
  static constexpr bool commutative = Op::commutative;

  static State identity() { return {Op::identity(), false}; }
  static State load(auto... elements) { return {Op::load(elements...), true}; }

  static State combine(const State& a, const State& b) {
    const auto with_b = select(a.filled, Op::combine(a.value, b.value), b.value);
    return {select(b.filled, with_b, a.value), Word<typename Op::State>(a.filled | b.filled)};
  }

  template <class... Tiles>
    requires requires(Tiles... tiles) { Op::fold(0, tiles...); }
  static Attempt<State> fold(int count, const Tiles&... tiles) {
    const auto attempt = Op::fold(count, tiles...);
    return {{attempt.state, count > 0}, attempt.declined};
  }

  static auto finish(const State& state) {
    return Op::finish(combine({Op::identity(), true}, state).value);
  }
};

}  // namespace dpreduce
