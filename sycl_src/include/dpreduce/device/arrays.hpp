// The memory of one reduction call, and how a state ends up in it.
#pragma once

#include <dpreduce/device/layout.hpp>
#include <dpreduce/operators/options.hpp>

namespace dpreduce {

/// Stores a result in an array whose items take `bytes`, which may be fewer than the result's.
template <class Result>
void store_narrowed(void* array, Index offset, Index bytes, Result result) {
  const auto store = [&]<class T>(T value) { static_cast<T*>(array)[offset] = value; };
  if (bytes == sizeof(Result)) return store(result);
  if constexpr (is_complex<Result>) {
    store(result.re);
  } else if constexpr (std::is_same_v<Result, float>) {
    store(sycl::half(result));
  } else if constexpr (std::is_integral_v<Result> && sizeof(Result) == 8) {
    if (bytes == 4) store(std::uint32_t(result));
    if (bytes == 2) store(std::uint16_t(result));
    if (bytes == 1) store(std::uint8_t(result));
  }
}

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
    store_narrowed(*outputs, offset, narrowed_bytes() ? narrowed_bytes() : sizeof(Result), result);
  }

  template <class... Result>
  void store(void* const* outputs, Index offset, std::tuple<Result...> results) const {
    std::apply([&](auto... result) { (store(outputs++, offset, result), ...); }, results);
  }
};

}  // namespace dpreduce
