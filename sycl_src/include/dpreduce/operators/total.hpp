// A field of a traced operator's state that `combine` only adds. It is kept as the built-in sums
// are: in 64 bits, or pairwise within a tile and in two parts between tiles.
#pragma once

#include <dpreduce/core/numbers.hpp>
#include <dpreduce/core/two_part.hpp>

namespace dpreduce {

/// A sum of Terms, whose value is a T.
template <class T, class Term = T>
struct Total {
  TwoPart<T> parts;

  static Total of(T x) { return {TwoPart<T>::of(x)}; }
  T value() const { return parts.high; }

  template <bool WithinTile>
  Total plus(Total other) const {
    return WithinTile ? of(value() + other.value()) : Total{parts + other.parts};
  }
};

template <std::integral T, class Term>
struct Total<T, Term> {
  std::uint64_t bits;

  static Total of(T x) { return {std::uint64_t(x)}; }
  T value() const { return bits; }

  template <bool WithinTile>
  Total plus(Total other) const {
    if (WithinTile && sizeof(Term) < 4) return of(std::int32_t(bits) + std::int32_t(other.bits));
    return {bits + other.bits};
  }
};

template <class Real, class Term>
struct Total<Complex<Real>, Term> {
  Total<Real> re;
  Total<Real> im;

  static Total of(Complex<Real> z) { return {Total<Real>::of(z.re), Total<Real>::of(z.im)}; }
  Complex<Real> value() const { return {re.value(), im.value()}; }

  template <bool WithinTile>
  Total plus(Total other) const {
    return {re.template plus<WithinTile>(other.re), im.template plus<WithinTile>(other.im)};
  }
};

}  // namespace dpreduce
