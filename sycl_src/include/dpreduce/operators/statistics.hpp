// What follows from the moments: mean, variance, standard deviation and Euclidean norm.
#pragma once

#include <dpreduce/operators/componentwise.hpp>
#include <dpreduce/operators/moments.hpp>
#include <dpreduce/operators/options.hpp>

namespace dpreduce {

/// Only weighted moments have a `weight`, which is their total.
enum class Statistic { mean, variance, deviation, norm, weight };

template <class T, class Real = Working<T>>
struct Statistics : Moments<T, Real> {
  using State = MomentsState<Real>;

  struct Tally : MomentsTally<T, Real> {
    /// A norm ignores signs. Without them, infinities add up to infinity, and never to NaN.
    template <int N>
    void add(const Statistics& op, bool is_first, Presence auto present, Tile<T, N> tile) {
      if constexpr (!std::is_integral_v<T>) {
        const bool is_norm = Statistic(variant()) == Statistic::norm;
        unrolled<N>([&](int k) { tile[k] = is_norm ? magnitude(tile[k]) : tile[k]; });
      }
      MomentsTally<T, Real>::add(op, is_first, present, tile);
    }
  };

  static Real finish(const State& state, const Options& options) {
    const auto wanted = Statistic(variant());
    constexpr Real nan = std::numeric_limits<Real>::quiet_NaN();
    if (wanted == Statistic::mean) return options.count == 0 ? nan : state.unscaled_mean();
    if (wanted == Statistic::norm && !state.is_all_finite()) return state.sum_of_non_finite();
    const Real square = wanted == Statistic::norm ? sycl::fma(state.count.high * state.mean.high,
                                                              state.mean.high, state.m2.high)
                                                  : state.m2.high / options.divisor.as<Real>();
    const bool root = wanted != Statistic::variance;
    const Real scale = power_of_two<Real>(state.finite_exponent());
    return root ? sycl::sqrt(square) * scale : small_product(square * scale, scale);
  }

 private:
  /// a * b, for a product that is not negative and may well be subnormal, as the variances of small
  /// numbers are. Processors multiply slowly there, so it is formed above the least normal number.
  static Real small_product(Real a, Real b) {
    constexpr Real least = std::numeric_limits<Real>::min();
    const Real raised = sycl::fma(a, b, least);
    const auto steps = sycl::bit_cast<Bits<Real>>(raised) - sycl::bit_cast<Bits<Real>>(least);
    return raised < 2 * least ? sycl::bit_cast<Real>(steps) : raised - least;
  }
};

/// The variance and the deviation are real; the host stores only the real part of those.
template <class Real>
struct ComplexStatistics : Componentwise<Real, Moments<Real>> {
  using Parts = Componentwise<Real, Moments<Real>>;
  using State = typename Parts::State;

  struct Tally {
    MomentsTally<Real, Real> re, im;

    template <int N>
    void add(const auto& op, bool is_first, Presence auto present,
             const Tile<Complex<Real>, N>& tile) {
      const auto [real_parts, imaginary_parts] = Parts::parts_of(tile);
      re.add(op, is_first, present, real_parts);
      im.add(op, is_first, present, imaginary_parts);
    }

    Attempt<State> result() const { return {{re.result().state, im.result().state}}; }
  };

  static State combine_lanes(const auto& team, State own) {
    own.im.count = own.re.count;
    return {Moments<Real>::combine_lanes(team, own.re), Moments<Real>::combine_lanes(team, own.im)};
  }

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
