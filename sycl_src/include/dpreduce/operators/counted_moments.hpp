// Moments whose count differs from result to result: of data with gaps, and of weighted data.
#pragma once

#include <dpreduce/core/scaled.hpp>
#include <dpreduce/operators/statistics.hpp>

namespace dpreduce {

template <class T>
using StatisticsOf = std::conditional_t<is_complex<T>, ComplexStatistics<RealOf<T>>, Statistics<T>>;

/// Statistics with an exact count: both of its parts are added, where plain merges drop one.
template <class T, class Real = RealOf<T>>
struct CountedStatistics : StatisticsOf<T> {
  using Plain = StatisticsOf<T>;
  using State = typename Plain::State;

  HostReal correction;

  static State combine(State a, State b) {
    // Only the first side's m2 keeps its low part, which a long chain of stored merges needs.
    const bool swaps = keeps_states() & (count_of(b).high > count_of(a).high);
    if (swaps) std::swap(a, b);
    return with_count(Plain::combine(a, b), count_of(a) + count_of(b));
  }

  static State combine_lanes(const auto& team, const State& own) {
    return with_count(Plain::combine_lanes(team, own), team.sum(count_of(own)));
  }

  T finish(const State& state) const { return finish(state, correction.as<Real>()); }

  static T finish(const State& state, Real correction) {
    const TwoPart<Real> count = count_of(state);
    const Real divisor = (count.high - correction) + count.low;
    const bool has_elements = count.high > 0;
    constexpr Real nan = std::numeric_limits<Real>::quiet_NaN();
    return Plain::finish(
        state, {has_elements, HostReal::of(has_elements & (divisor > 0) ? divisor : nan)});
  }

 private:
  static TwoPart<Real> count_of(const State& state) {
    if constexpr (is_complex<T>) {
      return state.re.count;
    } else {
      return state.count;
    }
  }

  static State with_count(State state, TwoPart<Real> count) {
    if constexpr (is_complex<T>) {
      state.re.count = state.im.count = count;
    } else {
      state.count = count;
    }
    return state;
  }
};

/// The moments of data in which each element counts as often as its weight says. An element of
/// weight zero is absent. A weight that is negative or not finite makes the result NaN.
template <class Real>
struct WeightedMoments {
  using Input = Inputs<Real, Real>;
  struct State {
    MomentsState<Real> moments;
    Bits<Real> weight_exponent;  // The count and m2 are about the weights over 2^this.
  };
  static constexpr bool commutative = true;

  static State identity() { return {}; }
  static State load(Real x, Real weight) {
    return fold(Leading{1}, Tile<Real, 1>{x}, Tile<Real, 1>{weight}).state;
  }

  static State combine(const State& a, const State& b) {
    const auto exponent_in = [](const State& state) {
      return state.moments.count.high == 0 ? Scaled<Real>::none : state.weight_exponent;
    };
    const Bits<Real> exponent = std::max(exponent_in(a), exponent_in(b));
    const auto aligned = [&](State state) {
      const Bits<Real> rise = exponent - exponent_in(state);
      const Real factor = rise > exponent_limit<Real> ? 0 : power_of_two<Real>(-rise);
      state.moments.count = state.moments.count.scaled(factor);
      state.moments.m2 = state.moments.m2.scaled(factor);
      return state.moments;
    };
    return {CountedStatistics<Real>::combine(aligned(a), aligned(b)), exponent};
  }

  /// Weights can differ too much for a pivot that lags behind, so each tile finds its own mean.
  template <int N>
  static Attempt<State> fold(Presence auto, Tile<Real, N> x, Tile<Real, N> weights) {
    Real heaviest = 0, pivot = 0, size = 0, non_finite = 0;
    unrolled<N>([&](int k) {
      const bool counts = weights[k] != 0, is_usable = counts & is_finite(x[k]);
      non_finite += counts & !is_usable ? x[k] : 0;
      x[k] = is_usable ? x[k] : 0;
      size = std::max(size, sycl::fabs(x[k]));
      pivot = weights[k] > heaviest ? x[k] : pivot;
      heaviest = std::max(heaviest, weights[k]);
    });
    const int exponent = size == 0 ? 0 : exponent_of(size), weight_exponent = exponent_of(heaviest);
    const Real scale = power_of_two<Real>(-exponent);
    unrolled<N>([&](int k) {
      const Real weight = (weights[k] >= 0) & is_finite(weights[k]) ? weights[k] : nan;
      weights[k] = weight * power_of_two<Real>(-weight_exponent) * power_of_two<Real>(headroom);
    });

    const auto weighted = [&](auto term) {
      return fold_tree<N>([&](int k) { return weights[k] * term(k); }, std::plus());
    };
    const auto deviation = [&](int k) { return sycl::fma(x[k], scale, -pivot); };
    const Real count = weighted([](int) { return Real(1); }), divisor = count == 0 ? 1 : count;
    pivot *= scale;
    pivot += quick_divide(weighted(deviation), divisor);
    const Real excess = weighted(deviation), shift = quick_divide(excess, divisor);
    const Real squares = weighted([&](int k) { return deviation(k) * deviation(k); });

    using Parts = TwoPart<Real>;
    const bool all_finite = non_finite == 0;
    const MomentsState<Real> moments{
        Parts::of(count), Parts::of(pivot).plus(shift),
        Parts::of(all_finite ? sycl::fma(-excess, shift, squares) : nan),
        all_finite ? exponent : MomentsState<Real>::in_place_of_exponent(non_finite)};
    return {{moments, weight_exponent - headroom}};
  }

 private:
  static constexpr Real nan = std::numeric_limits<Real>::quiet_NaN();

  /// The heaviest weight becomes about 2^this, which keeps the terms of far lighter ones in range.
  static constexpr int headroom = 48;
};

template <class Real>
struct WeightedMoments<Complex<Real>> : Componentwise<Real, WeightedMoments<Real>, Real> {
  using Parts = Componentwise<Real, WeightedMoments<Real>, Real>;
  using State = typename Parts::State;

  /// Both parts have the same weights. Saying so saves their registers, and the work on them.
  static State combine(State a, State b) {
    const auto share_weights = [](State& state) {
      state.im.moments.count = state.re.moments.count;
      state.im.weight_exponent = state.re.weight_exponent;
    };
    share_weights(a), share_weights(b);
    return Parts::combine(a, b);
  }
};

template <class T, class Real = RealOf<T>>
struct WeightedStatistics : WeightedMoments<T> {
  HostReal correction;

  T finish(const typename WeightedStatistics::State& state) const {
    if constexpr (is_complex<T>) {
      return finish({state.re.moments, state.im.moments}, state.re);
    } else {
      return finish(state.moments, state);
    }
  }

 private:
  T finish(const typename StatisticsOf<T>::State& moments,
           const typename WeightedMoments<Real>::State& weighed) const {
    const Bits<Real> exponent = weighed.weight_exponent;
    if (Statistic(variant()) == Statistic::weight) {
      return Scaled<Real>::unscaled(weighed.moments.count.high, exponent);
    }
    return CountedStatistics<T>::finish(moments,
                                        Scaled<Real>::unscaled(correction.as<Real>(), -exponent));
  }
};

}  // namespace dpreduce
