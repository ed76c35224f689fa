// Lets any operator skip elements: those that a mask leaves out, and NaN.
#pragma once

#include <dpreduce/item/cursor.hpp>
#include <dpreduce/item/tally.hpp>

namespace dpreduce {

/// The Presence of any choice of a tile's elements.
template <int N>
struct Scattered {
  Tile<bool, N> marks;
  int count = 0;

  template <class Takes>
  explicit Scattered(Takes takes) {
    unrolled<N>([&](int k) { marks[k] = takes(k), count += marks[k]; });
  }

  bool operator()(int k) const { return marks[k]; }

  template <class T, int Size>
  T first_of(const Tile<T, Size>& tile) const {
    T first{};
    unrolled<N>([&](int k) { first = select(marks[N - 1 - k], tile[N - 1 - k], first); });
    return first;
  }

  /// The tile, with zeros for the elements that are absent.
  template <class T>
  Tile<T, N> cleared(Tile<T, N> tile) const {
    unrolled<N>([&](int k) { tile[k] = select(marks[k], tile[k], T{}); });
    return tile;
  }
};

using MaskByte = std::uint8_t;

/// Whether the byte is not zero. Compared as a byte, its answer would have to be widened again for
/// each use, which takes a CPU twice the instructions.
inline bool is_true(MaskByte byte) {
  constexpr float one = 1;
  return sycl::bit_cast<float>(sycl::bit_cast<std::uint32_t>(one) | byte) > one;
}

template <Operator Op, class Input = typename Op::Input>
struct Masked;

/// `Op`, with a mask as its last input. Unless `has_mask()`, that is any valid pointer, and is
/// never read. With `skips_nan()`, a NaN in the first input is absent too.
template <Operator Op, class... T>
struct Masked<Op, Inputs<T...>> {
  using Input = Inputs<T..., MaskByte>;
  using State = typename Op::State;
  static constexpr bool commutative = Op::commutative;

  [[no_unique_address]] Op unmasked;

  State identity() const { return unmasked.identity(); }
  State combine(const State& a, const State& b) const { return unmasked.combine(a, b); }

  State load(ElementOf<T>... elements, MaskByte mask) const {
    return select<State>(takes(mask, elements...), unmasked.load(elements...), identity());
  }

  template <int N>
  Attempt<State> fold(Leading within, const Tile<ElementOf<T>, N>&... tiles,
                      const Tile<MaskByte, N>& mask) const {
    const Scattered<N> present = presence(within, mask, tiles...);
    return fold_tile(unmasked, present, present.cleared(tiles)...);
  }

  struct OwnTally : TallyOf<Op> {
    template <int N>
    void add(const Masked& op, bool is_first, Leading within, const Tile<ElementOf<T>, N>&... tiles,
             const Tile<MaskByte, N>& mask) {
      const Scattered<N> present = presence(within, mask, tiles...);
      TallyOf<Op>::add(op.unmasked, is_first, present, present.cleared(tiles)...);
    }
  };
  using Tally = std::conditional_t<HasTally<Op>, OwnTally, void>;

  auto within_tile() const {
    const auto cheaper = dpreduce::within_tile(unmasked);
    return Masked<std::remove_const_t<decltype(cheaper)>>{cheaper};
  }

  template <class Team>
    requires requires(Op op, Team team, State own) { op.combine_lanes(team, own); }
  State combine_lanes(const Team& team, const State& own) const {
    return unmasked.combine_lanes(team, own);
  }

  auto finish(const State& state) const { return unmasked.finish(state); }

 private:
  template <class First>
  static bool takes(MaskByte mask, First first, auto...) {
    const bool is_chosen = !has_mask() | is_true(mask);
    if constexpr (std::is_floating_point_v<First> || is_complex<First>) {
      return is_chosen & (!skips_nan() | (first == first));
    } else {
      return is_chosen;
    }
  }

  template <int N>
  static Scattered<N> presence(Leading within, const Tile<MaskByte, N>& mask,
                               const auto&... tiles) {
    return Scattered<N>([&](int k) { return within(k) & takes(mask[k], tiles[k]...); });
  }
};

}  // namespace dpreduce
