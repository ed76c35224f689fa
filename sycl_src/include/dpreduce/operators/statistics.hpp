// What follows from the moments: mean, variance, standard deviation and Euclidean norm.
#pragma once

#include <dpreduce/operators/componentwise.hpp>
#include <dpreduce/operators/moments.hpp>
#include <dpreduce/operators/options.hpp>

namespace dpreduce {

enum class Statistic { mean, variance, deviation, norm };

template <class T, class Real = Working<T>>
struct Statistics : Moments<T, Real> {
  using State = MomentsState<Real>;

  static Real finish(const State& state, const Options& options) {
    const auto wanted = Statistic(variant());
    constexpr Real nan = std::numeric_limits<Real>::quiet_NaN();
    if (wanted == Statistic::mean) return options.count == 0 ? nan : state.unscaled_mean();
    if (wanted == Statistic::norm && state.flags()) {
      return state.flags() & state.not_a_number ? nan : std::numeric_limits<Real>::infinity();
    }
    const Real square = wanted == Statistic::norm ? sycl::fma(state.count.high * state.mean.high,
                                                              state.mean.high, state.m2.high)
                                                  : state.m2.high / options.divisor.as<Real>();
    const bool root = wanted != Statistic::variance;
    return times_power_of_two(root ? sycl::sqrt(square) : square, state.exponent * (root ? 1 : 2));
  }
};

/// The variance and the deviation are real; the host stores only the real part of those.
template <class Real>
struct ComplexStatistics : Componentwise<Real, Moments<Real>> {
  using Parts = Componentwise<Real, Moments<Real>>;
  using State = typename Parts::State;

  /// Both parts have the same count. Saying so saves its registers, and the work on it.
  static State combine(State a, State b) {
    a.im.count = a.re.count;
    b.im.count = b.re.count;
    return Parts::combine(a, b);
  }

  static Complex<Real> finish(State state, const Options& options) {
    const Real im = Statistics<Real>::finish(state.im, options);
    if (Statistic(variant()) != Statistic::mean) {
      // With their means set aside, merging the two parts adds up their squared deviations.
      state.re.mean = state.im.mean = {};
      state.re = Moments<Real>::combine(state.re, state.im);
    }
    return {Statistics<Real>::finish(state.re, options), im};
  }
};

}  // namespace dpreduce
