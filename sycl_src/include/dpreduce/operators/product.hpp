// Products.
#pragma once

#include <dpreduce/core/numbers.hpp>
#include <dpreduce/core/two_part.hpp>
#include <dpreduce/operator.hpp>

namespace dpreduce {

/// Integers wrap around, so one 64-bit product serves every integer result type.
template <class T>
struct IntegerProduct {
  using Input = Inputs<T>;
  using State = std::uint64_t;
  static constexpr bool commutative = true;

  static State identity() { return 1; }
  static State load(T x) { return x; }
  static State combine(State a, State b) { return a * b; }
  static State finish(State product) { return product; }

  /// Two chains. A tree's 64-bit products, for several columns, would spill on Iris Xe.
  template <int N>
  static Attempt<State> fold(Presence auto present, const Tile<T, N>& tile) {
    State chains[2] = {1, 1};
    unrolled<N>([&](int k) { chains[k % 2] *= present(k) ? tile[k] : T(1); });
    return {chains[0] * chains[1]};
  }
};

/// What a product asks of its numbers, which are real or complex, and in one part or two.
namespace factors {

template <class Real>
TwoPart<Real> in_two_parts(Real x) {
  return TwoPart<Real>::of(x);
}
template <class Real>
Complex<TwoPart<Real>> in_two_parts(Complex<Real> z) {
  return {in_two_parts(z.re), in_two_parts(z.im)};
}

/// Applies `change` to a real number, or to both parts of a complex one.
template <class Number, class Change>
auto each_part(Number x, Change change) {
  if constexpr (is_complex<Number>) {
    return Complex(change(x.re), change(x.im));
  } else {
    return change(x);
  }
}

/// A real number of about x's magnitude.
template <class Number>
auto leading(Number x) {
  if constexpr (is_complex<Number>) {
    return std::max(sycl::fabs(leading(x.re)), sycl::fabs(leading(x.im)));
  } else if constexpr (std::is_floating_point_v<Number>) {
    return x;
  } else {
    return x.high;
  }
}

template <class Number, class Factor>
Number multiply(Number a, Factor b) {
  if constexpr (is_complex<Number>) {
    return {a.re * b.re + -(a.im * b.im), a.re * b.im + a.im * b.re};
  } else {
    return a * b;
  }
}

/// Divides x by the power of two that brings it into [1, 16), and returns that power's exponent.
/// A subnormal x only gets as far as 2^-22 in float32. Zero, infinity and NaN stay as they are.
template <class Number>
int take_exponent(Number& x) {
  using Real = decltype(leading(x));
  constexpr Bits<Real> bias = exponent_limit<Real> + 1;
  // Without its two low bits, every exponent field has a normal inverse, and so needs no clamp.
  const Bits<Real> field = sycl::bit_cast<Bits<Real>>(leading(x)) & (2 * bias - 2)
                                                                        << fraction_bits<Real>;
  const Real inverse = sycl::bit_cast<Real>((2 * bias << fraction_bits<Real>)-field);
  x = each_part(x, [&]<class Part>(Part part) {
    if constexpr (std::is_same_v<Part, Real>) {
      return part * inverse;
    } else {
      return part.scaled(inverse);
    }
  });
  return int(field >> fraction_bits<Real>) - int(bias);
}

}  // namespace factors

/// The product of real or complex numbers. Its exponent is kept apart, so no step overflows or
/// underflows; its mantissa has two parts, since every factor adds a rounding error.
template <class T, class Number = Working<T>>
struct Product {
  using Input = Inputs<T>;
  using Mantissa = decltype(factors::in_two_parts(Number()));
  struct State {
    Mantissa mantissa;
    Index exponent;
  };
  static constexpr bool commutative = true;

  static State identity() { return {factors::in_two_parts(Number(1)), 0}; }
  static State load(T x) { return fold(Leading{1}, Tile<T, 1>{x}).state; }

  template <int N>
  static Attempt<State> fold(Presence auto present, const Tile<T, N>& tile) {
    // More than four subnormal factors in a row could underflow the low part.
    constexpr int each = std::min(N, 4);
    int exponent = 0;
    const auto product_of_group = [&](int group) {
      Mantissa product;
      unrolled<each>([&](int i) {
        const int k = group * each + i;
        Number factor = select(present(k), Number(tile[k]), Number(1));
        exponent += factors::take_exponent(factor);
        product = i == 0 ? factors::in_two_parts(factor) : factors::multiply(product, factor);
      });
      exponent += factors::take_exponent(product);
      return product;
    };
    const auto multiply = [](Mantissa a, Mantissa b) { return factors::multiply(a, b); };
    return {{fold_tree<N / each>(product_of_group, multiply), exponent}};
  }

  static State combine(const State& a, const State& b) {
    Mantissa product = settled(factors::multiply(a.mantissa, b.mantissa));
    const int exponent = factors::take_exponent(product);
    return {product, a.exponent + b.exponent + exponent};
  }

  static Number finish(const State& state) {
    const int exponent = std::clamp<Index>(state.exponent, INT16_MIN, INT16_MAX);
    return factors::each_part(settled(state.mantissa),
                              [&](auto part) { return times_power_of_two(part.high, exponent); });
  }

 private:
  /// A zero is left alone, as adding its low part could change its sign.
  static Mantissa settled(Mantissa x) {
    return factors::each_part(
        x, [](auto part) { return select(part.high == 0, part, part.settled()); });
  }
};

}  // namespace dpreduce
