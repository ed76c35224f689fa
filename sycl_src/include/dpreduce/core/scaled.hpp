// Sums that neither overflow nor underflow, whatever the range of their terms.
#pragma once

#include <dpreduce/core/two_part.hpp>

namespace dpreduce {

/// mantissa * 2^exponent. The exponent is about that of the largest term, and `none` for zeros.
template <class Real>
struct Scaled {
  TwoPart<Real> mantissa;
  Bits<Real> exponent;

  /// Below any other, and yet safe to add to itself and to subtract.
  static constexpr Bits<Real> none = std::numeric_limits<Bits<Real>>::min() / 4;

  static Scaled zero() { return {{}, none}; }
  static Scaled of(Real x) { return of(x, x); }

  /// A sum of terms whose magnitudes add up to `size`.
  static Scaled of(Real sum, Real size) {
    const int exponent = exponent_of(size);
    return {TwoPart<Real>::of(sum * power_of_two<Real>(-exponent)), size == 0 ? none : exponent};
  }

  /// x * 2^exponent, for any exponent.
  static Real unscaled(Real x, Bits<Real> exponent) {
    return times_power_of_two(x, std::clamp<Bits<Real>>(exponent, INT16_MIN, INT16_MAX));
  }

  Real value() const { return unscaled(mantissa.high, exponent); }

  friend Scaled operator+(const Scaled& a, const Scaled& b) {
    const Bits<Real> exponent = std::max(a.exponent, b.exponent);
    return {a.mantissa_at(exponent) + b.mantissa_at(exponent), exponent};
  }

 private:
  /// What one multiplication cannot reach is negligible either way.
  TwoPart<Real> mantissa_at(Bits<Real> greater) const {
    const int rise = std::min<Bits<Real>>(greater - exponent, exponent_limit<Real>);
    return mantissa.scaled(power_of_two<Real>(-rise));
  }
};

}  // namespace dpreduce
