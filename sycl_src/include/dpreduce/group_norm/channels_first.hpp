// GroupNorm on (N, C, positions): each group is one contiguous row.
#pragma once

#include <dpreduce/group_norm/row_writer.hpp>
#include <dpreduce/work_group/rows.hpp>

namespace dpreduce::group_norm {

/// The whole blocks at the start of a sub-group's share, `held_blocks()` at most, in registers.
template <class T>
class Held {
 public:
  explicit Held(int count) : count_(count) {}

  int size() const { return held_blocks() == 0 ? 0 : count_ * block_step; }

  /// Blocks past the count are loaded too, from the start of the `group`, and never used. A load
  /// under a condition would cost the GPU compiler a second set of registers.
  void load(const T* from, const T* group) {
    const T* spare = group + distance_to_load_whole(group);
    unrolled<most>([&](int i) {
      if (i >= held_blocks()) return;
      blocks_[i] = load_striped<block_size>(i < count_ ? from + i * block_step : spare);
    });
  }

  template <class Work>
  void for_each(Work work) const {
    unrolled<most>([&](int i) {
      if (i < held_blocks() && i < count_) work(blocks_[i]);
    });
  }

  /// For a size that is not zero.
  template <Operator Op>
  typename Op::State fold(const Op& op) const {
    auto tally = start_tally(op);
    const Leading all{block_size};
    tally.add(op, true, all, blocks_[0]);
    unrolled<most - 1>([&](int i) {
      if (i + 1 < held_blocks() && i + 1 < count_) tally.add(op, false, all, blocks_[i + 1]);
    });
    return tally.result().state;
  }

 private:
  /// Half of the registers of the largest GPUs.
  static constexpr int most = 64 * sizeof(float) / sizeof(Working<T>) / block_size;

  int count_;
  Block<T> blocks_[most];
};

/// A team measures its group, or merges what earlier launches have measured, and then writes it.
///
/// The first blocks of each sub-group's share stay in registers between the two passes. Only what
/// follows them is read twice.
struct ChannelsFirst {
  Shape shape;
  RowTasks tasks;

  template <class Activation, class T>
  void normalise(const Item& item, const Problem<T>& problem, void* local) const {
    using Op = typename Problem<T>::Op;
    using State = typename Op::State;
    const Op op;
    GroupScratch<State> scratch(static_cast<State*>(local));
    tasks.for_each(item, [&](Index row, Index piece, Range share) {
      const auto [sample, group] = shape.groups.divide(row);
      const Index first = group * tasks.row_size + share.begin;
      const T* x = problem.x + sample * shape.x_sample_stride + first;
      T* y = problem.y + sample * shape.y_sample_stride + first;
      const bool can_hold = can_load_whole(x) && can_store_whole(y);
      Held<T> held(can_hold ? at_most(share.size() / block_step, held_blocks()) : 0);
      const Index rest = share.size() - held.size();

      State own = op.identity();
      if (!is_split() && rest > 0) {
        own = fold_run(op, own, {x + held.size()}, {1}, rest, {prefetch_distance<T>()});
        // A state that all lanes share takes few registers, and leaves room for the blocks.
        if (held_blocks()) own = from_lane_to_all(this_sub_group(), combine_lanes(op, own), 0);
      }
      held.load(x, x - share.begin);
      if (is_split()) {
        own = merge_every(op, tasks.rank(item), tasks.team_size(item), shape.states,
                          [&](int i) { return problem.measured[row * shape.states + i]; });
      } else if (held_blocks()) {
        const State part = held.size() > 0 ? held.fold(op) : op.identity();
        own = rest > 0 ? op.combine(part, select(this_lane() == 0, own, op.identity())) : part;
      }

      const auto normaliser = tasks.combine_for_all(op, item, own, scratch, [&](const State& all) {
        const Normaliser normaliser(all, shape.eps);
        if (piece == 0 && this_lane() == 0) problem.store_statistics(normaliser, row);
        return normaliser;
      });
      if (held.size() == 0 && rest == 0) return;
      RowWriter<Activation, T> writer(problem, normaliser, y, first);
      held.for_each([&](const Block<T>& block) { writer.write(block); });
      writer.stream(x + held.size(), rest);
    });
  }
};

}  // namespace dpreduce::group_norm
