// An operator that does not commute, as no built-in one does: the digits' value in base 31.
#include <dpreduce/operators/seeded.hpp>

#include "table.hpp"

struct Digits {
  using Input = Inputs<uint32>;
  struct State {
    uint32 power;
    uint32 value;
  };
  static constexpr bool commutative = false;

  static State identity() { return {1, 0}; }
  static State load(uint32 digit) { return {31, digit}; }
  static State combine(State a, State b) {
    return {a.power * b.power, a.value * b.power + b.value};
  }
  static uint32 finish(State state) { return state.value; }
};

KERNELS(digits, uint32, Seeded<Digits>)
