// A place in all of an operator's input arrays at once.
#pragma once

#include <dpreduce/operator.hpp>
#include <utility>

namespace dpreduce {

/// How far one step along some axis moves in each input, in elements.
template <std::size_t Arrays>
struct Step {
  Index strides[Arrays];

  Step operator*(Index times) const {
    Step longer = *this;
    for (Index& stride : longer.strides) stride *= times;
    return longer;
  }
};

template <class Input>
struct Cursor;

template <class... T>
struct Cursor<Inputs<T...>> {
  using Step = dpreduce::Step<sizeof...(T)>;
  static constexpr std::size_t element_bytes = (sizeof(T) + ...);

  std::tuple<const T*...> addresses;

  Cursor advanced(const Step& step, Index times) const {
    return visit(
        step, [&](auto* address, Index stride) { return address + times * stride; },
        [&](auto*... moved) { return Cursor{{moved...}}; });
  }

  template <class Each>
  void for_each(Each each) const {
    std::apply([&](auto*... address) { (each(address), ...); }, addresses);
  }

  /// Calls `use` on the results of `each(address, stride)` for all inputs.
  template <class Each, class Use>
  auto visit(const Step& step, Each each, Use use) const {
    return [&]<std::size_t... i>(std::index_sequence<i...>) {
      return use(each(std::get<i>(addresses), step.strides[i])...);
    }(std::index_sequence_for<T...>());
  }
};

template <Operator Op>
using CursorOf = Cursor<typename Op::Input>;

template <Operator Op>
using StepOf = typename CursorOf<Op>::Step;

}  // namespace dpreduce
