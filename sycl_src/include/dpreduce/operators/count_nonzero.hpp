// The count behind count_nonzero, any and all.
#pragma once

#include <dpreduce/operator.hpp>
#include <dpreduce/operators/options.hpp>
#include <functional>

namespace dpreduce {

template <class T>
struct CountNonzero {
  using Input = Inputs<T>;
  using State = Index;
  static constexpr bool commutative = true;

  enum Variant { count, any, all };

  static State identity() { return 0; }
  static State load(T x) { return Working<T>(x) != Working<T>(0); }
  static State combine(State a, State b) { return a + b; }

  template <int N>
  static Attempt<State> fold(int, const Tile<T, N>& tile) {
    // A counter as narrow as the elements needs no widening.
    using Tally = std::conditional_t<sizeof(T) == 1, std::uint8_t, std::int32_t>;
    return {fold_tree<N>([&](int k) { return Tally(load(tile[k])); }, std::plus<Tally>())};
  }

  static Index finish(State found, const Options& options) {
    return variant() == count ? found : variant() == any ? found > 0 : found == options.count;
  }
};

}  // namespace dpreduce
