// A place in all of an operator's inputs at once.
#pragma once

#include <dpreduce/item/converted.hpp>
#include <dpreduce/item/storage.hpp>
#include <dpreduce/operator.hpp>
#include <tuple>
#include <utility>

namespace dpreduce {

/// How far one step along some axis moves in each input, in elements.
template <int Count>
struct Step {
  Index strides[Count];

  Step operator*(Index times) const {
    Step longer;
    unrolled<Count>([&](int i) { longer.strides[i] = strides[i] * times; });
    return longer;
  }
};

/// Acts as a pointer into the array 0, 1, 2, ..., which is what a Position input reads.
struct Counter {
  Index value;

  Counter operator+(Index offset) const { return {value + offset}; }
  Index operator[](Index offset) const { return value + offset; }
};

/// For each kind of input: what its operator gets, and what points into it.
template <class T>
struct InputKind {
  using Element = T;
  using Address = const Stored<T>*;
};

template <>
struct InputKind<Position> {
  using Element = Index;
  using Address = Counter;
};

template <class T, int Number>
struct InputKind<Converted<T, Number>> {
  using Element = T;
  using Address = Converted<T, Number>;
};

template <class T>
using ElementOf = typename InputKind<T>::Element;

template <class Input>
struct Cursor;

template <class... T>
struct Cursor<Inputs<T...>> {
  static constexpr int count = sizeof...(T);
  static constexpr int arrays = (!std::is_same_v<T, Position> + ...);
  static constexpr bool is_indexed = count > arrays;
  static constexpr int register_bytes =
      ((std::is_same_v<T, Position> ? 0 : std::max<int>(sizeof(ElementOf<T>), 4)) + ...);

  std::tuple<typename InputKind<T>::Address...> addresses;

  using LastStored = Stored<std::tuple_element_t<count - 1, std::tuple<T...>>>;
  const LastStored* last_address() const { return std::get<count - 1>(addresses); }

  /// At the start of each array. A Position comes before the arrays, and takes no pointer.
  static Cursor at(void* const* pointers) {
    return Cursor().moved([&]<class A>(A, int i) {
      if constexpr (std::is_same_v<A, Counter>) {
        return Counter{0};
      } else {
        return static_cast<A>(pointers[i - (count - arrays)]);
      }
    });
  }

  /// At `move(address, number)` in each input.
  template <class Move>
  Cursor moved(Move move) const {
    return visit(move, [](auto... places) { return Cursor{{places...}}; });
  }

  Cursor advanced(const Step<count>& step, Index times = 1) const {
    return moved([&](auto address, int i) { return address + times * step.strides[i]; });
  }

  Cursor with_position_advanced(const Step<count>& step, Index times) const {
    Cursor other = *this;
    if constexpr (is_indexed) std::get<0>(other.addresses).value += times * step.strides[0];
    return other;
  }

  /// Calls `use` on the results of `each(address, number)` for all inputs.
  template <class Each, class Use>
  auto visit(Each each, Use use) const {
    return [&]<int... i>(std::integer_sequence<int, i...>) {
      return use(each(std::get<i>(addresses), i)...);
    }(std::make_integer_sequence<int, count>());
  }

  /// Calls `use` on what `load(address, number)` brings of each input: an element, or a tile.
  template <class Load, class Use>
  auto read(Load load, Use use) const {
    return visit(load, [&](const auto&... stored) { return use(decoded<T>(stored)...); });
  }

  /// Calls `each(address, number)` on the inputs that are arrays.
  template <class Each>
  void for_each_array(Each each) const {
    visit(
        [&](auto address, int i) {
          if constexpr (!std::is_same_v<decltype(address), Counter>) each(address, i);
          return 0;
        },
        [](auto...) {});
  }
};

template <Operator Op>
using CursorOf = Cursor<typename Op::Input>;

template <Operator Op>
using StepOf = Step<CursorOf<Op>::count>;

}  // namespace dpreduce
