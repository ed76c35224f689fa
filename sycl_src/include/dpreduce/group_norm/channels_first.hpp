// GroupNorm on (N, C, positions): each group is one contiguous row.
#pragma once

#include <dpreduce/group_norm/problem.hpp>
#include <dpreduce/rows.hpp>

namespace dpreduce::group_norm {

struct ChannelsFirst {
  Shape shape;
  RowTasks tasks;

  /// The first launch for split groups: the moments of each piece.
  template <class T>
  void measure(const sycl::nd_item<1>& item, const Problem<T>& problem, void* local) const {
    using State = typename Problem<T>::State;
    GroupScratch<State> scratch(static_cast<State*>(local));
    tasks.for_each(item, [&](Index task, Index row, Range share) {
      const State own = measure_share(problem, row, share);
      const State piece = tasks.reduce<Moments<T>>(item, own, scratch);
      if (tasks.rank(item) == 0) problem.partials[task] = piece;
    });
  }

  /// Groups that are not split are measured here too, and so are still in cache for the second pass.
  template <class Activation, class T>
  void normalise(const sycl::nd_item<1>& item, const Problem<T>& problem, void* local) const {
    using State = typename Problem<T>::State;
    GroupScratch<State> scratch(static_cast<State*>(local));
    const Index pieces = tasks.pieces.value;
    tasks.for_each(item, [&](Index task, Index row, Range share) {
      const State own =
          pieces == 1
              ? measure_share(problem, row, share)
              : merge_every<Moments<T>>(tasks.rank(item), tasks.team_size(item), pieces,
                                        [&](int i) { return problem.partials[row * pieces + i]; });
      const Normaliser normaliser(tasks.all_reduce<Moments<T>>(item, own, scratch), shape.eps);
      if (task == row * pieces && tasks.rank(item) == 0) problem.store_statistics(normaliser, row);
      if (share.size() > 0) normalise_share<Activation>(problem, normaliser, row, share);
    });
  }

 private:
  template <class T>
  auto measure_share(const Problem<T>& problem, Index row, Range share) const {
    const auto [sample, group] = shape.groups.divide(row);
    const T* x = problem.x + sample * shape.x_sample_stride + group * tasks.row_size;
    return fold_run<Moments<T>>(Moments<T>::identity(), {x + share.begin}, {1}, share.size());
  }

  template <class Activation, class T, class Real>
  void normalise_share(const Problem<T>& problem, const Normaliser<Real>& normaliser, Index row,
                       Range share) const {
    const auto [sample, group] = shape.groups.divide(row);
    const T* x = problem.x + sample * shape.x_sample_stride + group * tasks.row_size;
    T* y = problem.y + sample * shape.y_sample_stride + group * tasks.row_size;
    const Index positions = shape.positions.value;
    const Index first_channel = group * shape.group_channels.value;
    Index channel = shape.positions.divide(share.begin).quotient;
    Index channel_end = (channel + 1) * positions;
    ChannelMap<Real> map = problem.channel_map(normaliser, first_channel + channel);

    // Blocks ignore the borders between channels, so they stay whole and aligned at any image size.
    for (Index at = share.begin; at < share.end; at += block_size * lanes) {
      const int size = at_most(share.end - at, block_size * lanes);
      const std::array<T, block_size> block = load_striped<block_size>(x + at, size);
      Real deviations[block_size], results[block_size];
#pragma unroll
      for (int k = 0; k < block_size; ++k) {
        deviations[k] = map.deviation(block[k]);
        results[k] = map.from_deviation(deviations[k]);
      }
      if (positions == 1) {
#pragma unroll
        for (int k = 0; k < block_size; ++k) {
          const int element = k * lanes + this_lane();
          if (element >= size) continue;
          results[k] = problem.channel_map(normaliser, first_channel + at + element)
                           .from_deviation(deviations[k]);
        }
      } else {
        // Each channel that starts within the block takes over from there on.
        for (; channel_end < at + size; channel_end += positions) {
          map = problem.channel_map(normaliser, first_channel + ++channel);
          const int start = int(channel_end - at) - this_lane();
#pragma unroll
          for (int k = 0; k < block_size; ++k) {
            if (k * lanes >= start) results[k] = map.from_deviation(deviations[k]);
          }
        }
      }
      std::array<T, block_size> outputs;
#pragma unroll
      for (int k = 0; k < block_size; ++k) outputs[k] = Activation::apply(results[k]);
      store_striped(y + at, size, outputs);
    }
  }
};

}  // namespace dpreduce::group_norm
