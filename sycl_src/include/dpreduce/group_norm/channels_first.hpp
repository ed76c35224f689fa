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
  ForwardShape shape;
  RowTasks tasks;

  template <class Activation, class T>
  void normalise(const Item& item, const Problem<T>& all, void* local) const {
    using State = typename Problem<T>::State;
    const typename Problem<T>::Merging op;
    GroupScratch<State> scratch(static_cast<State*>(local));
    tasks.for_each(item, [&](Index row, Index piece, Range share) {
      const auto [sample, group] = shape.groups.divide(row);
      const Problem<T> problem = all.of_sample(sample);
      const Index first = group * tasks.row_size + share.begin;
      const Index first_channel = group * shape.group_channels.value;
      const T* x = problem.x + first;
      T* y = problem.y + first;
      const auto [channel, left] = run_at(first, share.size());
      const bool can_hold = can_load_whole(x) && can_store_whole(y);
      Held<T> held(can_hold ? at_most(left / block_step, held_blocks()) : 0);
      const Index rest = share.size() - held.size();

      State own = op.identity();
      if (!is_split() && rest > 0) {
        own = measure(problem, first + held.size(), rest, first_channel);
        // A state that all lanes share takes few registers, and leaves room for the blocks.
        if (held_blocks()) own = from_lane_to_all(this_sub_group(), combine_lanes(op, own), 0);
      }
      held.load(x, x - share.begin);
      if (is_split()) {
        own = merge_every(op, tasks.rank(item), tasks.team_size(item), shape.states,
                          [&](int i) { return problem.measured[row * shape.states + i]; });
      } else if (held_blocks()) {
        State part = op.identity();
        if (held.size() > 0) {
          part = held.fold(typename Problem<T>::Op());
          part = problem.parameters.moved(part, channel, first_channel);
        }
        own = rest > 0 ? op.combine(part, select(this_lane() == 0, own, op.identity())) : part;
      }

      const auto normaliser = finish_for_all(op, item, own, scratch, [&](const State& moments) {
        const auto normaliser = problem.normaliser(moments, first_channel);
        if (piece == 0 && this_lane() == 0) problem.store_statistics(normaliser, row);
        return normaliser;
      });
      if (held.size() == 0 && rest == 0) return;
      RowWriter<Activation, T> writer(problem, normaliser, y, first);
      held.for_each([&](const Block<T>& block) { writer.write(block); });
      writer.stream(x + held.size(), rest);
    });
  }

 private:
  /// As RowTasks::combine_for_all. Beside the held blocks there is no room for two states in each
  /// lane, so here only states that all lanes share are merged in pairs.
  template <Operator Op, class State, class Finish>
  static auto finish_for_all(const Op& op, const Item& item, const State& own,
                             GroupScratch<State>& scratch, Finish finish) {
    const auto of_all_lanes = [&](const State& state) {
      return from_lane_to_all(this_sub_group(), combine_lanes(op, state), 0);
    };
    State total = of_all_lanes(own);
    if (!cooperative()) return finish(total);

    const int count = sub_group_count(), number = sub_group_number();
    State* const parts = scratch.next_slots(count);
    const Slots<decltype(finish(total))> result(scratch.next_slots(count), 1);
    static_assert(sizeof(finish(total)) <= sizeof(State));
    parts[number] = total;
    local_barrier(item);
    if (number == 0) {
#pragma nounroll
      for (int first = 0; first < count; first += lanes) {
        const int i = first + this_lane();
        const State next = of_all_lanes(i < count ? parts[i] : op.identity());
        total = first == 0 ? next : op.combine(total, next);
      }
      result.set(0, finish(total));
    }
    local_barrier(item);
    return result.get(0);
  }

  /// Elements that are measured together. With a pre_bias, they are those of one channel.
  struct Run {
    Index channel;
    Index size;
  };

  /// The run that starts at element `first` of a sample, and has at `most` so many.
  Run run_at(Index first, Index most) const {
    if (is_split() || !is_given(Optional::pre_bias)) return {0, most};
    const auto [channel, position] = shape.positions.divide(first);
    return {channel, std::min(shape.positions.value - position, most)};
  }

  /// This lane's moments of `size` elements from `first` on, in the frame of the channel `frame`.
  template <class T>
  auto measure(const Problem<T>& problem, Index first, Index size, Index frame) const {
    const typename Problem<T>::Op op;
    auto state = op.identity();
    for (Run run = run_at(first, size);; ++run.channel) {
      state = fold_run(op, state, {problem.x + first}, {1}, run.size, {prefetch_distance<T>()});
      first += run.size, size -= run.size;
      // The state follows the channels, so that each of them costs one merge and not two.
      state = problem.parameters.moved(state, run.channel, size > 0 ? run.channel + 1 : frame);
      if (size == 0 || !is_given(Optional::pre_bias)) return state;
      run.size = std::min(shape.positions.value, size);
    }
  }
};

}  // namespace dpreduce::group_norm
