// The least and the greatest element, and where they are. NaN wins, and then the first position.
// Between zeros, -0 is the least and +0 the greatest; for positions they are equal.
#pragma once

#include <dpreduce/core/numbers.hpp>
#include <dpreduce/core/switches.hpp>
#include <dpreduce/operator.hpp>
#include <functional>
#include <limits>
#include <tuple>

namespace dpreduce {

/// With `by_variant`, that switch picks one of the other two.
enum class End { least, greatest, by_variant };

template <class T, End Which>
struct Extreme {
  using Input = Inputs<T>;
  using State = Working<T>;
  static constexpr bool commutative = true;

  static bool is_least() {
    return (Which == End::by_variant ? End(variant()) : Which) == End::least;
  }
  static bool beats(State a, State b) { return is_least() ? a < b : b < a; }

  static State identity() {
    if constexpr (is_complex<T>) {
      const auto part = Extreme<decltype(T::re), Which>::identity();
      return {part, part};
    } else {
      using Limits = std::numeric_limits<State>;
      if (is_least()) return Limits::has_infinity ? Limits::infinity() : Limits::max();
      return Limits::has_infinity ? -Limits::infinity() : Limits::min();
    }
  }
  static State load(T x) { return x; }
  static State finish(State extreme) { return extreme; }

  static State combine(State a, State b) {
    const State best = select(beats(b, a) | (b != b), b, a);
    return std::is_integral_v<T> ? best : select(a == b, join_signs(a, b), best);
  }

  template <int N>
  static Attempt<State> fold(Presence auto present, const Tile<T, N>& tile) {
    if constexpr (std::is_floating_point_v<State>) {
      const auto element = [&](int k) { return present(k) ? State(tile[k]) : identity(); };
      return {sycl::copysign(find(present, tile), fold_tree<N>(element, join_signs))};
    } else {
      return {find(present, tile)};
    }
  }

  /// The extreme of a tile, but for the sign of a real zero. It takes one plain minimum or maximum
  /// for each element, and one test for NaN for every two.
  template <int N>
  static State find(Presence auto present, const Tile<T, N>& tile) {
    const auto element = [&](int k) { return select(present(k), State(tile[k]), identity()); };
    if constexpr (std::is_floating_point_v<State>) {
      const auto unordered = [&](int k) {
        return __builtin_isunordered(element(k), element(k + N / 2)) != 0;
      };
      const auto better = [](State a, State b) { return beats(a, b) ? a : b; };
      const bool has_nan = fold_tree<N / 2>(unordered, [](bool a, bool b) { return bool(a | b); });
      return has_nan ? std::numeric_limits<State>::quiet_NaN() : fold_tree<N>(element, better);
    } else {
      return fold_tree<N>(element, [](State a, State b) { return combine(a, b); });
    }
  }

 private:
  /// The least has its sign bit set if any element has, and the greatest only if all have.
  static constexpr auto join_signs = [](State a, State b) {
    Words<State> words = to_words(a);
    const Words<State> others = to_words(b);
    unrolled<word_count<State>>(
        [&](int i) { words[i] = is_least() ? words[i] | others[i] : words[i] & others[i]; });
    return from_words<State>(words);
  };
};

/// Where NaN is skipped, it stands for no elements: it is the identity, and never wins.
template <class T>
struct ExtremeOfGaps : Extreme<T, End::by_variant> {
  using Plain = Extreme<T, End::by_variant>;

  static T identity() {
    return skips_nan() ? T(std::numeric_limits<RealOf<T>>::quiet_NaN()) : Plain::identity();
  }
  static T combine(T a, T b) {
    const T unless_a_is_empty = select(skips_nan() & (b != b), a, Plain::combine(a, b));
    return select(skips_nan() & (a != a), b, unless_a_is_empty);
  }

  template <int N>
  static Attempt<T> fold(Presence auto present, const Tile<T, N>& tile) {
    const bool is_empty = skips_nan() & (present.count == 0);
    return {select(is_empty, identity(), Plain::fold(present, tile).state)};
  }
};

template <class T>
struct BothExtremes {
  using Least = Extreme<T, End::least>;
  using Greatest = Extreme<T, End::greatest>;

  using Input = Inputs<T>;
  struct State {
    Working<T> least;
    Working<T> greatest;
  };
  static constexpr bool commutative = true;

  static State identity() { return {Least::identity(), Greatest::identity()}; }
  static State load(T x) { return {x, x}; }
  static State combine(State a, State b) {
    return {Least::combine(a.least, b.least), Greatest::combine(a.greatest, b.greatest)};
  }
  static auto finish(State state) { return std::tuple(state.least, state.greatest); }

  template <int N>
  static Attempt<State> fold(Presence auto present, const Tile<T, N>& tile) {
    return {{Least::fold(present, tile).state, Greatest::fold(present, tile).state}};
  }
};

template <class T, End Which, bool MayBePermuted = false>
struct PlaceOfExtreme {
  using Value = Extreme<T, Which>;

  using Input = Inputs<Position, T>;
  struct State {
    Working<T> value;
    Index position;
  };
  static constexpr bool commutative = true;

  static State identity() { return {Value::identity(), std::numeric_limits<Index>::max()}; }
  static State load(Index position, T x) { return {x, position}; }
  static State combine(State a, State b) {
    const bool take_b =
        outranks(b.value, a.value) | (!outranks(a.value, b.value) & (b.position < a.position));
    return {select(take_b, b.value, a.value), take_b ? b.position : a.position};
  }
  static Index finish(State state) { return state.position; }

  /// Finds the value first, so that only one 64-bit position is ever worked out. Positions rise.
  template <int N>
  static Attempt<State> fold(Presence auto present, const Tile<Index, N>& positions,
                             const Tile<T, N>& tile) {
    const Working<T> best = Value::find(present, tile);
    int first = N - 1;
    unrolled<N - 1>([&](int i) {
      const int k = N - 2 - i;
      const Working<T> x = tile[k];
      first = select(present(k) & ((x == best) | (x != x)), k, first);
    });
    Index position = positions[0] + first * (positions[1] - positions[0]);
    if (MayBePermuted && is_permuted()) {
      unrolled<N>([&](int k) { position = k == first ? positions[k] : position; });
    }
    return {{best, present.count > 0 ? position : identity().position}};
  }

 private:
  static bool outranks(Working<T> a, Working<T> b) {
    return Value::beats(a, b) | ((a != a) & (b == b));
  }
};

}  // namespace dpreduce
