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
  static Attempt<State> fold(Presence auto present, const Tile<T, N>& tile) {
    // `any` and `all` need no exact count, and an integer's own width does for the one test.
    if constexpr (std::is_integral_v<T>) {
      using Unsigned = std::make_unsigned_t<T>;
      const auto element = [&](int k) { return Unsigned(present(k) ? tile[k] : variant() == all); };
      const auto least = [](Unsigned a, Unsigned b) { return std::min(a, b); };
      if (variant() == any) return {fold_tree<N>(element, std::bit_or<Unsigned>()) != 0};
      if (variant() == all) return {fold_tree<N>(element, least) != 0 ? present.count : 0};
    }
    // Compilers widen a tally of integers to the state's 64 bits, at twice the instructions.
    const auto one_if_nonzero = [&](int k) { return load(tile[k]) ? 1.0f : 0.0f; };
    return {int(fold_tree<N>(one_if_nonzero, std::plus()))};
  }

  static Index finish(State found, const Options& options) {
    return variant() == count ? found : variant() == any ? found > 0 : found == options.count;
  }
};

/// The same, where the number of elements is not known: `all` counts the zeros.
template <class T>
struct CountAmongGaps : CountNonzero<T> {
  static bool counts_zeros() { return variant() == CountNonzero<T>::all; }

  static Index load(T x) { return CountNonzero<T>::load(x) != counts_zeros(); }

  template <int N>
  static Attempt<Index> fold(Presence auto present, const Tile<T, N>& tile) {
    const auto one_if_counted = [&](int k) { return present(k) & bool(load(tile[k])) ? 1.0f : 0; };
    return {int(fold_tree<N>(one_if_counted, std::plus()))};
  }

  /// `all` then asks whether none was found.
  static Index finish(Index found) { return CountNonzero<T>::finish(found, Options{}); }
};

}  // namespace dpreduce
