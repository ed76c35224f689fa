// The vector norms of any order, with no power that overflows or underflows.
#pragma once

#include <dpreduce/operators/dot.hpp>
#include <dpreduce/operators/extremes.hpp>

namespace dpreduce {

/// The sum of |x|^order, and then its root. The two infinite orders keep a magnitude instead, in
/// the mantissa's high part.
template <class T, class Real = RealOf<T>>
struct Norm {
  using Input = Inputs<T>;
  using State = Scaled<Real>;
  static constexpr bool commutative = true;

  /// The first two are those of End.
  enum Variant { least, greatest, zero, one, two, other };

  HostReal order;

  static State identity() { return variant() == least ? State{{infinity, 0}, 0} : State::zero(); }

  static State combine(const State& a, const State& b) {
    if (!is_extreme()) return a + b;
    return {{Extremes::combine(a.mantissa.high, b.mantissa.high), 0}, 0};
  }

  State load(T x) const {
    if (variant() < two) return fold(Leading{1}, Tile<T, 2>{x, T(0)}).state;
    return power_of(size_of(x), order.as<Real>());
  }

  /// Other orders go element by element, as their powers take far longer than their sum.
  template <int N>
  static Attempt<State> fold(Presence auto present, const Tile<T, N>& tile) {
    if (variant() == other) return {identity(), true};
    if (variant() == two) return squares_of(present, tile);
    Tile<Real, N> terms;
    unrolled<N>([&](int k) { terms[k] = variant() == zero ? tile[k] != T(0) : size_of(tile[k]); });
    if (is_extreme()) {
      const Real extreme = Extremes::find(present, terms);
      return {{{extreme < 0 ? 0 : extreme, 0}, 0}};
    }
    return {State::of(RealSum<Real>::fold(present, terms).state.high)};
  }

  Real finish(const State& state) const {
    if (is_extreme()) return state.mantissa.high;
    if (variant() < two) return state.value();
    if (variant() == other) return root_of(state, order.as<Real>());
    const Real doubled_if_odd = state.mantissa.high * Real(1 + (state.exponent & 1));
    return State::unscaled(sycl::sqrt(doubled_if_odd), state.exponent >> 1);
  }

 private:
  using Extremes = Extreme<Real, End::by_variant>;

  static constexpr Real infinity = std::numeric_limits<Real>::infinity();

  static bool is_extreme() { return variant() <= greatest; }

  static Real size_of(Real x) { return sycl::fabs(x); }
  static Real size_of(Complex<Real> z) { return sycl::hypot(z.re, z.im); }

  template <int N>
  static Attempt<State> squares_of(Presence auto present, const Tile<T, N>& tile) {
    if constexpr (is_complex<T>) {
      const auto [re, im] = Dot<T>::parts_of(tile);
      const auto a = Dot<Real>::fold(present, re, re), b = Dot<Real>::fold(present, im, im);
      return {a.state + b.state, bool(a.declined | b.declined)};
    } else {
      return Dot<Real>::fold(present, tile, tile);
    }
  }

  static bool has_logarithm(Real x) { return (x > 0) & (x < infinity); }

  /// Any power of zero, infinity or NaN, which depends only on the sign of the order.
  static Real limit_of(Real x, Real order) {
    return x != x ? x : (x == 0) == (order < 0) ? infinity : 0;
  }

  /// x = mantissa * 2^exponent, with the mantissa in [1, 2) even where x is subnormal.
  static std::pair<Real, int> split(Real x) {
    const State rough = State::of(x), exact = State::of(rough.mantissa.high);
    return {exact.mantissa.high, rough.exponent + exact.exponent};
  }

  /// The whole part of the logarithm is multiplied exactly, so the error does not grow with it.
  static State power_of(Real x, Real order) {
    const auto [mantissa, exponent] = split(has_logarithm(x) ? x : 1);
    const auto twos = TwoPart<Real>::of(exponent) * order;
    const Real rest = order * sycl::log2(mantissa), whole = sycl::rint(twos.high + rest);
    const Real fraction = ((twos.high - whole) + rest) + twos.low;
    const State power{TwoPart<Real>::of(sycl::exp2(fraction)), Bits<Real>(whole)};
    return select(has_logarithm(x), power, State::of(limit_of(x, order)));
  }

  static Real root_of(const State& sum, Real order) {
    const Real x = sum.mantissa.high;
    const auto [mantissa, more] = split(has_logarithm(x) ? x : 1);
    const Bits<Real> exponent = sum.exponent + more;
    const Real high = exponent, rest = Real(exponent - Bits<Real>(high)) + sycl::log2(mantissa);
    const Real whole = std::clamp<Real>(sycl::rint((high + rest) / order), -4096, 4096);
    const Real fraction = (sycl::fma(-whole, order, high) + rest) / order;
    return has_logarithm(x) ? State::unscaled(sycl::exp2(fraction), whole) : limit_of(x, order);
  }
};

}  // namespace dpreduce
