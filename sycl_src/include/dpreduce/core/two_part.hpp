// Numbers with twice the usual precision, which keep long sums and products from drifting.
#pragma once

#include <dpreduce/core/arithmetic.hpp>

namespace dpreduce {

/// high + low, where low is near high's last place. Beside an infinite `high`, `low` means nothing.
template <class Real>
struct TwoPart {
  Real high;
  Real low;

  /// Compilers drop an addition of -0, but not one of +0.
  static TwoPart of(Real x) { return {x, -Real(0)}; }

  /// a + b with no error (Knuth's two-sum).
  static TwoPart sum_of(Real a, Real b) {
    const Real sum = a + b;
    const Real from_b = sum - a;
    return {sum, (a - (sum - from_b)) + (b - from_b)};
  }

  /// The same number, with `high` as its nearest Real. Without this, `low` would grow along a chain
  /// of operations, until its own rounding errors showed.
  TwoPart settled() const {
    const Real nearest = is_finite(low) ? high + low : high;
    return {nearest, low - (nearest - high)};
  }

  /// A short form of addition, for finite numbers. It keeps what rounding loses of a term smaller
  /// than `high`. Of a larger term, it loses no more than the term's own last place.
  TwoPart plus(Real term) const {
    const Real step = low + term;
    const Real sum = high + step;
    return {sum, step - (sum - high)};
  }

  TwoPart operator-() const { return {-high, -low}; }

  friend TwoPart operator+(TwoPart a, TwoPart b) {
    const TwoPart highs = sum_of(a.high, b.high);
    return TwoPart{highs.high, highs.low + (a.low + b.low)}.settled();
  }

  /// Products are not settled, which a few in a row do not need.
  friend TwoPart operator*(TwoPart a, Real b) {
    const Real high = a.high * b;
    return {high, sycl::fma(a.low, b, sycl::fma(a.high, b, -high))};
  }

  friend TwoPart operator*(TwoPart a, TwoPart b) {
    const TwoPart product = a * b.high;
    return {product.high, sycl::fma(a.high, b.low, product.low)};
  }

  /// Exact if `factor` is a power of two, and nothing underflows.
  TwoPart scaled(Real factor) const { return {high * factor, low * factor}; }
};

}  // namespace dpreduce
