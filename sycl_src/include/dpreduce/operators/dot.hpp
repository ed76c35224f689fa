// Sums of products: the dot product and the weighted mean. No step overflows or underflows.
#pragma once

#include <dpreduce/core/scaled.hpp>
#include <dpreduce/operators/componentwise.hpp>
#include <dpreduce/operators/sum.hpp>

namespace dpreduce {

template <class Real>
struct Dot {
  using Input = Inputs<Real, Real>;
  using State = Scaled<Real>;
  static constexpr bool commutative = true;

  static State identity() { return State::zero(); }
  static State combine(const State& a, const State& b) { return a + b; }
  static Real finish(const State& sum) { return sum.value(); }

  static State load(Real x, Real y) {
    const State a = State::of(x), b = State::of(y);
    const Real product = a.mantissa.high * b.mantissa.high;
    return {TwoPart<Real>::of(product), product == 0 ? State::none : a.exponent + b.exponent};
  }

  /// Multiplies the elements as they are, and declines if that has lost anything.
  template <int N>
  static Attempt<State> fold(Presence auto, const Tile<Real, N>& x, const Tile<Real, N>& y) {
    struct Sums {
      Real sum, size, overlap;  // The last is zero only if every product has a factor of zero.
    };
    const auto [sum, size, overlap] = fold_tree<N>(
        [&](int k) {
          const Real product = x[k] * y[k];
          return Sums{product, sycl::fabs(product), std::min(sycl::fabs(x[k]), sycl::fabs(y[k]))};
        },
        [](Sums a, Sums b) { return Sums{a.sum + b.sum, a.size + b.size, a.overlap + b.overlap}; });
    constexpr Real least = power_of_two<Real>(fraction_bits<Real> + 4 - exponent_limit<Real>);
    constexpr Real infinity = std::numeric_limits<Real>::infinity();
    // Unless the state depends on it, the CPU compiler puts this test off, and spills all factors.
    const Real checked = size < std::min(least, overlap * (1 / least)) ? infinity : size;
    return {State::of(sum, checked), checked == infinity};
  }
};

/// Wraps around, so it serves every integer dtype. Its second variant is for booleans.
template <>
struct Dot<std::int64_t> : IntegerSum<std::int64_t> {
  using Input = Inputs<std::int64_t, std::int64_t>;

  static State load(State x, State y) { return x * y; }
  static State finish(State sum) { return variant() ? sum != 0 : sum; }
};

/// The first input is conjugated.
template <class Real>
struct Dot<Complex<Real>> : Componentwise<Real, Dot<Real>, Real> {
  using Input = Inputs<Complex<Real>, Complex<Real>>;
  using State = typename Dot::Componentwise::State;

  static State load(Complex<Real> x, Complex<Real> y) {
    const auto product = [](Real a, Real b) { return Dot<Real>::load(a, b); };
    return {product(x.re, y.re) + product(x.im, y.im), product(x.re, y.im) + product(-x.im, y.re)};
  }

  /// Each part of the result is a real dot product of twice the length.
  template <int N>
  static Attempt<State> fold(Presence auto present, const Tile<Complex<Real>, N>& x,
                             const Tile<Complex<Real>, N>& y) {
    Tile<Real, 2 * N> left, right, turned;
    unrolled<N>([&](int k) {
      left[k] = x[k].re, right[k] = y[k].re, turned[k] = y[k].im;
      left[N + k] = x[k].im, right[N + k] = y[k].im, turned[N + k] = -y[k].re;
    });
    const auto re = Dot<Real>::fold(present, left, right),
               im = Dot<Real>::fold(present, left, turned);
    return {{re.state, im.state}, bool(re.declined | im.declined)};
  }
};

/// sum(x * weight) / sum(weight)
template <class Real>
struct Average {
  using Input = Inputs<Real, Real>;
  using Sum = Scaled<Real>;
  struct State {
    Sum products;
    Sum weights;
  };
  static constexpr bool commutative = true;

  static State identity() { return {Sum::zero(), Sum::zero()}; }
  static State load(Real x, Real weight) { return {Dot<Real>::load(x, weight), Sum::of(weight)}; }
  static State combine(const State& a, const State& b) {
    return {a.products + b.products, a.weights + b.weights};
  }

  template <int N>
  static Attempt<State> fold(Presence auto present, const Tile<Real, N>& x,
                             const Tile<Real, N>& weights) {
    const auto [products, declined] = Dot<Real>::fold(present, x, weights);
    const Real sum = fold_tree<N>([&](int k) { return weights[k]; }, std::plus());
    const Real size = fold_tree<N>([&](int k) { return sycl::fabs(weights[k]); }, std::plus());
    return {{products, Sum::of(sum, size)}, bool(declined | (size > greatest))};
  }

  static Real finish(const State& state) {
    const Real ratio = state.products.mantissa.high / state.weights.mantissa.high;
    const auto exponent = state.products.exponent - state.weights.exponent;
    const Real mean = Sum::unscaled(ratio, exponent);
    // Rounding can carry the mean of the greatest numbers just past them.
    constexpr Real shrink = 1 - 8 * std::numeric_limits<Real>::epsilon();
    const bool fits = is_finite(Sum::unscaled(ratio * shrink, exponent));
    return fits ? std::clamp(mean, -greatest, greatest) : mean;
  }

 private:
  static constexpr Real greatest = std::numeric_limits<Real>::max();
};

template <class Real>
struct Average<Complex<Real>> : Componentwise<Real, Average<Real>, Real> {};

}  // namespace dpreduce
