// The small kernels that add up the channels' sums: over a group, and over the samples.
#pragma once

#include <dpreduce/group_norm/backward/problem.hpp>
#include <dpreduce/work_group/teams.hpp>

namespace dpreduce::group_norm::backward {

/// Follows each launch that sums, where several work-groups share a group.
struct GroupMeans {
  BackwardShape shape;
  Teams teams;  // One for each group.

  template <class T>
  void run(const Item& item, const Problem<T>& problem, void* local) const {
    using Op = Summing<Working<T>>;
    const int count = shape.group_channels.value * shape.parts.value;
    teams.for_each<typename Op::State>(item, local, [&](Index row, auto team) {
      const auto [sample, group] = shape.groups.divide(row);
      const Parameters<T> parameters = problem.parameters.of_sample(shape, sample);
      const auto total = team.merge(Op(), count, [&, group](Index i) {
        const Index channel = group * shape.group_channels.value + shape.parts.divide(i).quotient;
        return Op::of(problem.sums[row * count + i].weighted(parameters.weight(channel)));
      });
      if (team.rank() != 0) return;
      const bool is_again = stage() == Stage::sum_again;
      problem.means[row] =
          problem.means_from(Op::finish(total), is_again, problem.known_means(row));
    });
  }
};

/// The gradients of those parameters that have a row for each sample, or of those that have not.
struct ParameterGradients {
  BackwardShape shape;
  Divisor channels;
  Index samples;  // Behind each element.
  Teams teams;    // One for each element of such a parameter.

  /// `results` are in the order of `Optional`.
  template <class T>
  void run(const Item& item, const Problem<T>& problem, void* const* results, void* local) const {
    using Real = Working<T>;
    using Op = Summing<Real>;
    teams.for_each<typename Op::State>(item, local, [&](Index number, auto team) {
      const auto [first_sample, channel] = channels.divide(number);
      const Index group = shape.group_channels.divide(channel).quotient;
      // In these totals, the gradient of pre_bias has the place of the normalised values.
      const auto terms = [&, first_sample, channel](Index i) {
        const auto [later, part] = single_run() ? Divisor::Result{i, 0} : shape.parts.divide(i);
        const Index sample = first_sample + later;
        Sums<Real> sums =
            problem.sums[(sample * channels.value + channel) * shape.parts.value + part];
        sums.normalised = pre_bias_term(problem, sample, group, channel, part, sums);
        return Op::of(sums);
      };
      const Sums<Real> total = Op::finish(team.merge(Op(), samples * shape.parts.value, terms));
      if (team.rank() != 0) return;
      store<T>(Optional::weight, results, number, total.product);
      store<T>(Optional::bias, results, number, total.gradient);
      store<T>(Optional::pre_bias, results, number, total.normalised);
    });
  }

 private:
  /// The sum of x's gradient over one part. The first stands in for all in the term that is the
  /// same at every position. A channel that is a whole group has no gradient, and gets no noise.
  template <class T, class Real>
  Real pre_bias_term(const Problem<T>& problem, Index sample, Index group, Index channel,
                     Index part, const Sums<Real>& sums) const {
    if (!is_given(Optional::pre_bias) || shape.group_channels.value == 1) return 0;
    const Index row = sample * shape.groups.value + group;
    const auto means = problem.means[row];
    const Real weight = problem.parameters.of_sample(shape, sample).weight(channel);
    const Real constant = part == 0 ? Real(shape.positions.value) * means.gradient : 0;
    const Real centred = sycl::fma(weight, sums.gradient, -constant);
    return sycl::fma(-sums.normalised, means.product, centred) * problem.rstd[row];
  }

  template <class T, class Real>
  static void store(Optional array, void* const* results, Index number, Real value) {
    if (!is_stored(array)) return;
    if (!std::is_same_v<T, Real> && is_half(array)) {
      static_cast<T*>(results[int(array)])[number] = value;
    } else {
      static_cast<Real*>(results[int(array)])[number] = value;
    }
  }
};

}  // namespace dpreduce::group_norm::backward
