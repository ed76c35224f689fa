// With a pre_bias, earlier launches measure each channel by itself. This merges them into groups.
#pragma once

#include <dpreduce/group_norm/problem.hpp>
#include <dpreduce/work_group/teams.hpp>

namespace dpreduce::group_norm {

struct MergeChannels {
  Shape shape;
  Divisor states;  // Of one channel.
  Teams teams;     // One for each group.

  template <class T, class State>
  void merge(const Item& item, const Parameters<T>& all, const State* of_channels, State* of_groups,
             void* local) const {
    const int count = shape.group_channels.value * states.value;
    teams.for_each<State>(item, local, [&](Index row, auto team) {
      const auto [sample, group] = shape.groups.divide(row);
      const Parameters<T> parameters = all.of_sample(shape, sample);
      const Index first_channel = group * shape.group_channels.value;
      const State moments = team.merge(typename Problem<T>::Merging(), count, [&](Index i) {
        const Index channel = first_channel + (is_split() ? states.divide(i).quotient : i);
        return parameters.moved(of_channels[row * count + i], channel, first_channel);
      });
      if (team.rank() == 0) of_groups[row] = moments;
    });
  }
};

}  // namespace dpreduce::group_norm
