// GroupNorm on (N, C, positions): each group is one contiguous row.
#pragma once

#include <dpreduce/group_norm/problem.hpp>
#include <dpreduce/group_norm/transform.hpp>
#include <dpreduce/work_group/rows.hpp>

namespace dpreduce::group_norm {

struct ChannelsFirst {
  Shape shape;
  RowTasks tasks;

  /// The first launch for split groups: the moments of each piece.
  template <class T>
  void measure(const Item& item, const Problem<T>& problem, void* local) const {
    using State = typename Problem<T>::State;
    GroupScratch<State> scratch(static_cast<State*>(local));
    tasks.for_each(item, [&](Index row, Index piece, Range share) {
      const State own = measure_share(problem, row, share);
      const State whole = tasks.reduce(Moments<T>(), item, own, scratch);
      if (tasks.rank(item) == 0) problem.partials[row * tasks.pieces + piece] = whole;
    });
  }

  /// Groups that are not split are measured here too, and so are still in cache for the second
  /// pass.
  template <class Activation, class T>
  void normalise(const Item& item, const Problem<T>& problem, void* local) const {
    using State = typename Problem<T>::State;
    GroupScratch<State> scratch(static_cast<State*>(local));
    const Index pieces = tasks.pieces;
    tasks.for_each(item, [&](Index row, Index piece, Range share) {
      const State own =
          pieces == 1 ? measure_share(problem, row, share)
                      : merge_every(Moments<T>(), tasks.rank(item), tasks.team_size(item), pieces,
                                    [&](int i) { return problem.partials[row * pieces + i]; });
      const Normaliser normaliser(tasks.all_reduce(Moments<T>(), item, own, scratch), shape.eps);
      if (piece == 0 && tasks.rank(item) == 0) problem.store_statistics(normaliser, row);
      if (share.size() > 0) normalise_share<Activation>(problem, normaliser, row, share);
    });
  }

 private:
  template <class T>
  auto measure_share(const Problem<T>& problem, Index row, Range share) const {
    const auto [sample, group] = shape.groups.divide(row);
    const T* x = problem.x + sample * shape.x_sample_stride + group * tasks.row_size;
    return fold_run(Moments<T>(), Moments<T>::identity(), {x + share.begin}, {1}, share.size(),
                    {prefetch_distance<T>()});
  }

  template <class Activation, class T, class Real>
  void normalise_share(const Problem<T>& problem, const Normaliser<Real>& normaliser, Index row,
                       Range share) const {
    const auto [sample, group] = shape.groups.divide(row);
    const T* x = problem.x + sample * shape.x_sample_stride + group * tasks.row_size;
    T* y = problem.y + sample * shape.y_sample_stride + group * tasks.row_size;
    const Index first_channel = group * shape.group_channels.value;
    const auto map_of = [&](Index channel) {
      return problem.channel_map(normaliser, first_channel + channel);
    };
    const Index positions = shape.positions.value;
    if (positions == 1) {
      Index at = share.begin;
      for (; at + block_step <= share.end; at += block_step) {
        transform_block<Activation>(x + at, y + at, block_step, [&](int k, Real value) {
          return map_of(at + k * lanes + this_lane())(value);
        });
      }
      for (; at < share.end; at += lanes) {
        const Index channel = at + this_lane();
        if (channel < share.end) y[channel] = Activation::apply(map_of(channel)(x[channel]));
      }
      return;
    }

    // Blocks ignore the borders between channels, so they stay whole and aligned at any image size.
    Index channel = shape.positions.divide(share.begin).quotient;
    Index channel_end = (channel + 1) * positions;
    ChannelMap<Real> map = map_of(channel);
    const auto next_channel = [&] { map = map_of(++channel), channel_end += positions; };
    for (Index at = share.begin;; at += block_step) {
      while (true) {
        // Kept this bare, as any other store would stop the CPU from streaming out whole lines.
        const Index last_start = std::min(channel_end, share.end) - block_step;
        for (; at <= last_start; at += block_step) {
          transform_block<Activation>(x + at, y + at, block_step,
                                      [&](int, Real v) { return map(v); });
        }
        if (at != channel_end || at == share.end) break;
        next_channel();
      }
      if (at >= share.end) break;

      const int size = at_most(share.end - at, block_step);
      transform_block<Activation>(x + at, y + at, size, [&](int k, Real value) {
        const Real deviation = map.deviation(value);
        Real result = map.from_deviation(deviation);
        // Each channel that starts among these lanes takes over from there on.
        while (channel_end < at + std::min((k + 1) * lanes, size)) {
          const bool taken_over = this_lane() >= int(channel_end - (at + k * lanes));
          next_channel();
          result = select(taken_over, map.from_deviation(deviation), result);
        }
        return result;
      });
    }
  }
};

}  // namespace dpreduce::group_norm
