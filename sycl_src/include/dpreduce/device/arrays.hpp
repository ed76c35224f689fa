// The memory of one reduction call, and how a state ends up in it.
#pragma once

#include <dpreduce/device/layout.hpp>
#include <dpreduce/operators/options.hpp>

namespace dpreduce {

/// What all of a call's kernels are told.
template <int Count>
struct Call {
  Offsets<Count> origin;  // The plan may walk an axis from its far end.
  Options options;
  Divisor results;
  Divisor pieces;  // With more than one, each piece of a result leaves its state in `partials`.
};

template <Operator Op>
struct Arrays {
  using State = typename Op::State;

  Op op;
  Call<CursorOf<Op>::count> call;
  void* const* pointers;  // The inputs, then the outputs.
  const void* table;
  State* partials;

  CursorOf<Op> inputs() const { return CursorOf<Op>::at(pointers).advanced(call.origin.inputs); }

  /// Takes the state of one piece of result `number`, whose place in the outputs is `offset`.
  void deliver(const State& state, Index number, Index piece, Index offset) const {
    if (is_split()) {
      partials[number * call.pieces.value + piece] = state;
    } else {
      finish(state, number, offset);
    }
  }

  void finish(const State& state, Index number, Index offset) const {
    offset = dense_outputs() ? number : call.origin.output + offset;
    void* const* outputs = pointers + CursorOf<Op>::arrays;
    if (keeps_states()) {
      static_cast<State*>(outputs[0])[offset] = state;
    } else if constexpr (requires { op.finish(state, call.options); }) {
      store(outputs, offset, op.finish(state, call.options));
    } else {
      store(outputs, offset, op.finish(state));
    }
  }

 private:
  template <class Result>
  void store(void* const* outputs, Index offset, Result result) const {
    store_encoded(*outputs, offset, result);
  }

  template <class... Result>
  void store(void* const* outputs, Index offset, std::tuple<Result...> results) const {
    std::apply([&](auto... result) { (store(outputs++, offset, result), ...); }, results);
  }
};

}  // namespace dpreduce
