// A real operator, applied to both parts of complex numbers.
#pragma once

#include <dpreduce/core/numbers.hpp>
#include <dpreduce/operator.hpp>

namespace dpreduce {

/// Both parts get the same elements of any `Other` inputs.
template <class Real, Operator Op, class... Other>
struct Componentwise {
  using Input = Inputs<Complex<Real>, Other...>;
  struct State {
    typename Op::State re;
    typename Op::State im;
  };
  static constexpr bool commutative = Op::commutative;

  static State identity() { return {Op::identity(), Op::identity()}; }
  static State load(Complex<Real> z, Other... other) {
    return {Op::load(z.re, other...), Op::load(z.im, other...)};
  }
  static State combine(State a, State b) {
    return {Op::combine(a.re, b.re), Op::combine(a.im, b.im)};
  }

  template <class... Options>
    requires requires(Op::State part, Options... options) { Op::finish(part, options...); }
  static Complex<Real> finish(State state, const Options&... options) {
    return {Op::finish(state.re, options...), Op::finish(state.im, options...)};
  }

  template <int N>
  static auto parts_of(const Tile<Complex<Real>, N>& tile) {
    Tile<Real, N> re, im;
    unrolled<N>([&](int k) { re[k] = tile[k].re, im[k] = tile[k].im; });
    return std::pair(re, im);
  }

  template <int N>
  static Attempt<State> fold(Presence auto present, const Tile<Complex<Real>, N>& tile,
                             const Tile<Other, N>&... others) {
    const auto [re, im] = parts_of(tile);
    const auto first = fold_tile(Op(), present, re, others...);
    const auto second = fold_tile(Op(), present, im, others...);
    return {{first.state, second.state}, bool(first.declined | second.declined)};
  }
};

}  // namespace dpreduce
