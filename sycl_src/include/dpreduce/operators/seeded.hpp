// Lets a user's identity be a starting value, which need not be neutral.
#pragma once

#include <dpreduce/operator.hpp>

namespace dpreduce {

template <class Value>
struct Marked {
  Value value;
  Word<Value> filled;  // Leaves no padding, which would be kept in private memory.
};

/// The kernels pad with the identity wherever lanes run short, as often as the plan has it. Here
/// the padding is a state marked as empty, and `Op`'s identity is combined exactly once, in front.
template <Operator Op>
struct Seeded {
  using Input = typename Op::Input;
  using State = Marked<typename Op::State>;
  static constexpr bool commutative = Op::commutative;

  [[no_unique_address]] Op unseeded;

  State identity() const { return {unseeded.identity(), false}; }
  State load(auto... elements) const { return {unseeded.load(elements...), true}; }

  State combine(const State& a, const State& b) const {
    const auto with_b = select(a.filled, unseeded.combine(a.value, b.value), b.value);
    return {select(b.filled, with_b, a.value), Word<typename Op::State>(a.filled | b.filled)};
  }

  auto within_tile() const {
    const auto cheaper = dpreduce::within_tile(unseeded);
    return Seeded<std::remove_const_t<decltype(cheaper)>>{cheaper};
  }

  template <Presence Present, class... Tiles>
    requires requires(Op op, Present present, Tiles... tiles) { op.fold(present, tiles...); }
  Attempt<State> fold(Present present, const Tiles&... tiles) const {
    const auto attempt = unseeded.fold(present, tiles...);
    return {{attempt.state, present.count > 0}, attempt.declined};
  }

  auto finish(const State& state) const {
    return unseeded.finish(combine({unseeded.identity(), true}, state).value);
  }
};

}  // namespace dpreduce
