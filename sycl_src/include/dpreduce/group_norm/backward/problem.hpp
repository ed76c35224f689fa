// The arithmetic of GroupNorm's backward pass, and the arrays that it works on.
//
// With n the normalised value, and g the gradient at the activation's input:
//
//     x's gradient = rstd * (weight * g - mean(weight * g) - n * mean(weight * g * n))
//
// The means are over a group. One pass sums g and g * n over each channel, which also gives the
// parameters' gradients, and a second one writes.
//
// The stored mean is rounded, by much of the spread if that is small beside it. So the first pass
// sums n too. If its mean has drifted from zero, the pass is made again with that taken off.
#pragma once

#include <dpreduce/group_norm/activations.hpp>
#include <dpreduce/group_norm/problem.hpp>

namespace dpreduce::group_norm::backward {

template <class Number>
struct Sums {
  Number gradient;    // Of g.
  Number product;     // Of g * n.
  Number normalised;  // Of n.

  Sums weighted(Number weight) const { return {gradient * weight, product * weight, normalised}; }
};

/// Adds up Sums in two parts each, so that the error does not grow with their number.
template <class Real>
struct Summing {
  using Input = Inputs<>;
  using Parts = TwoPart<Real>;
  using State = Sums<Parts>;
  static constexpr bool commutative = true;

  static State identity() { return {}; }
  static State of(const Sums<Real>& sums) {
    return each([](Real x) { return Parts::of(x); }, sums);
  }
  static State add(const State& state, const Sums<Real>& sums) {
    return each([](Parts a, Real b) { return a.plus(b); }, state, sums);
  }
  static State combine(const State& a, const State& b) { return add(a, finish(b)); }
  static State combine_lanes(const auto& team, const State& own) {
    return of(each([&](Parts a) { return team.sum(a.high); }, own));
  }
  static Sums<Real> finish(const State& state) {
    return each([](Parts a) { return a.high; }, state);
  }

 private:
  static auto each(auto work, const auto&... sums) {
    return Sums{work(sums.gradient...), work(sums.product...), work(sums.normalised...)};
  }
};

enum class Pass { sum, write };

/// Whether this pass stores into x's gradient.
template <Pass P>
bool stores() {
  return P == Pass::write || keeps_inner_gradient();
}

/// Calls `sum(is_again)` as often as this launch's stage has to.
template <class HasDrifted, class Sum>
void for_each_round(HasDrifted has_drifted, Sum sum) {
  if (stage() == Stage::write) return;
  const int rounds = stage() == Stage::sum ? 1 : 2;
#pragma nounroll
  for (int round = stage() == Stage::sum_again; round < rounds; ++round) {
    // The broadcast tells compilers that all lanes agree, so that the pass needs no mask.
    if (round == 1 && !sycl::group_broadcast(this_sub_group(), int(has_drifted()))) break;
    sum(round == 1);
  }
}

inline bool stage_writes() { return stage() == Stage::whole || stage() == Stage::write; }

/// All that the elements of one channel need.
template <class Real>
struct ChannelGradient {
  Real centre;  // Halves of x and of the mean are subtracted, which cannot overflow.
  Real gain;
  Real offset;
  Real weight;
  Real bias;
  Real mean_gradient;
  Real mean_product;

  /// Takes one element, and returns what the pass stores for it. If it `counts`, it joins the sums.
  template <Pass P>
  Real take(Real x, Real given, bool counts, Sums<Real>& sums) const {
    const Real normalised = sycl::fma(sycl::fma(x, Real(0.5), -centre), gain, offset);
    const bool is_kept = P == Pass::write && keeps_inner_gradient();
    const Real inner = is_kept ? given : before_activation(given, normalised);
    if (P == Pass::sum) {
      sums.gradient += counts ? inner : 0;
      sums.product = sycl::fma(counts ? inner : 0, normalised, sums.product);
      sums.normalised += counts ? normalised : 0;
      return inner;
    }
    const Real centred = sycl::fma(weight, inner, -mean_gradient);
    return sycl::fma(-normalised, mean_product, centred) * (gain / 2);
  }

 private:
  Real before_activation(Real gradient, Real normalised) const {
    enum { linear, relu, silu, gelu };
    const Real input = sycl::fma(normalised, weight, bias);
    if (variant() == relu) return Relu::backward(input, gradient);
    if (variant() == silu) return Silu::backward(input, gradient);
    if (variant() == gelu) return Gelu::backward(input, gradient);
    return gradient;
  }
};

/// The same place in the three arrays of x's shape.
template <class T>
struct Place {
  const T* x;
  const T* gradient;
  T* result;

  Place operator+(Index offset) const { return {x + offset, gradient + offset, result + offset}; }

  /// Where the pass finds the gradient that it is given.
  template <Pass P>
  const T* given() const {
    return P == Pass::write && keeps_inner_gradient() ? result : gradient;
  }

  /// Whether block messages may be used here, and at each multiple of `stride` from here.
  bool is_aligned(Index stride = 0) const {
    return can_load_whole(x, stride) && can_load_whole(gradient, stride) &&
           can_store_whole(result, stride);
  }
};

/// The sample stride of y is that of x's gradient.
struct BackwardShape : Shape {
  Index gradient_sample_stride;
  Divisor parts;  // How many sums each channel of each sample has, each over some positions.
  HostReal inverse_group_size;
};

template <class T>
struct Problem : BackwardShape {
  using Real = Working<T>;

  /// Over a group: the means of weight * g and of weight * g * n, and the drift of n.
  using Means = Sums<Real>;

  Place<T> first;
  Parameters<T> parameters;
  const Real* mean;
  const Real* rstd;
  Sums<Real>* sums;  // By sample, channel and part.
  Means* means;      // By sample and group.

  /// With `first` and the parameters at that sample.
  Problem of_sample(Index sample) const {
    Problem own = *this;
    own.first = {first.x + sample * x_sample_stride,
                 first.gradient + sample * gradient_sample_stride,
                 first.result + sample * y_sample_stride};
    own.parameters = parameters.of_sample(*this, sample);
    return own;
  }

  /// What earlier launches have found of a group.
  Means known_means(Index row) const {
    return stage() == Stage::whole || stage() == Stage::sum ? Means{} : means[row];
  }

  /// From a group's weighted sums. If they were made again, the `earlier` drift stands.
  Means means_from(const Sums<Real>& weighted, bool is_again, const Means& earlier) const {
    const Real share = inverse_group_size.as<Real>(), drift = weighted.normalised * share;
    const bool matters = sycl::fabs(drift) > 8 * std::numeric_limits<Real>::epsilon();
    return {weighted.gradient * share, weighted.product * share,
            is_again ? earlier.normalised : (matters ? drift : 0)};
  }

  /// `row` counts groups through all samples.
  ChannelGradient<Real> channel(Index row, Index number, const Means& known) const {
    const Channel<Real> own = parameters.channel(number);
    const Real gain = 2 * rstd[row];
    auto centre = TwoPart<Real>::of(mean[row] / 2);
    if (is_given(Optional::pre_bias)) centre = half_gap(mean[row], own.pre_bias);
    const Real offset = sycl::fma(-centre.low, gain, -known.normalised);
    return {centre.high, gain, offset, own.weight, own.bias, known.gradient, known.product};
  }
};

}  // namespace dpreduce::group_norm::backward
