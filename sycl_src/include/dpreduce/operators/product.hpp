// Products. Integers wrap around, so one 64-bit product serves every integer result type.
#pragma once

#include <dpreduce/numbers.hpp>
#include <dpreduce/operator.hpp>

namespace dpreduce {

template <class T,
          class Number = std::conditional_t<std::is_integral_v<T>, std::uint64_t, Working<T>>>
struct Product {
  using Input = Inputs<T>;
  using State = Number;
  static constexpr bool commutative = true;

  static State identity() { return 1; }
  static State load(T x) { return x; }
  static State combine(State a, State b) { return a * b; }
  static State finish(State product) { return product; }
};

}  // namespace dpreduce
