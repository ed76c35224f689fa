// The backward pass with lanes along a channel, which is contiguous and has `lanes` elements or
// more.
#pragma once

#include <dpreduce/group_norm/backward/problem.hpp>
#include <dpreduce/work_group/rows.hpp>

namespace dpreduce::group_norm::backward {

/// One pass of a sub-group over a run: `size` neighbouring elements of a channel, `lanes` at least.
template <Pass P, class T, class Real = Working<T>>
struct RunPass {
  using Op = Summing<Real>;

  ChannelGradient<Real> channel;
  Place<T> start;
  Index size;

  /// Returns this lane's sums.
  ///
  /// A few elements may go first, so that the rest start where block messages can move them. For
  /// the last few, the lanes reach back over others, so that no load has a mask. Those are read
  /// first, as a pass may write where it reads.
  typename Op::State run() const {
    const int head = size < 2 * block_step ? 0 : distance_to_store_whole(start.result);
    const int tail = (size - head) & (lanes - 1);
    const bool is_in_tail = this_lane() >= lanes - tail;
    Sums<Real> sums{};
    T last{};
    if (tail > 0) last = take(size - lanes, is_in_tail, sums);
    if (this_lane() < head) store(0, take(0, true, sums));

    auto total = Op::identity();
    Index done = head;
    // Blocks are for their messages. Without those, they would only take more registers.
    if (block_messages() && (start + head).is_aligned()) {
#pragma nounroll
      for (; done + block_step <= size; done += block_step) {
        total = Op::add(total, take_block(start + done));
      }
    }
    // Plain sums go into the total after each block's worth.
#pragma nounroll
    do {
      const Index end = std::min(done + block_step, size - tail);
#pragma nounroll
      for (; done < end; done += lanes) store(done, take(done, true, sums));
      total = Op::add(total, std::exchange(sums, {}));
    } while (done < size - tail);
    if (tail > 0 && (all_lanes_store() || is_in_tail)) store(size - lanes, last);
    return total;
  }

 private:
  /// An element for each lane, from `first` on.
  T take(Index first, bool counts, Sums<Real>& sums) const {
    const Place<T> own = start + first + this_lane();
    return channel.template take<P>(*own.x, *own.template given<P>(), counts, sums);
  }

  void store(Index first, T value) const {
    if (stores<P>()) start.result[first + this_lane()] = value;
  }

  Sums<Real> take_block(const Place<T>& at) const {
    const Block<T> x = load_striped<block_size>(at.x);
    Block<T> values = load_striped<block_size>(at.template given<P>());
    Sums<Real> sums{};
    unrolled<block_size>(
        [&](int k) { values[k] = channel.template take<P>(x[k], values[k], true, sums); });
    if (stores<P>()) store_striped(at.result, values);
    return sums;
  }
};

/// A team takes a group, or a piece of one, and each of its sub-groups some runs of that. A run is
/// one part of one channel.
struct Rows {
  BackwardShape shape;
  RowTasks tasks;   // Their elements are runs.
  Index part_size;  // A channel's last part takes all that is left.

  template <class T>
  void run(const Item& item, const Problem<T>& all, void* local) const {
    using Real = Working<T>;
    using Op = Summing<Real>;
    const Op op;
    GroupScratch<typename Op::State> scratch(static_cast<typename Op::State*>(local));
    tasks.for_each(item, [&](Index row, Index, Range share) {
      const auto [sample, group] = shape.groups.divide(row);
      const Problem<T> problem = all.of_sample(sample);
      auto means = problem.known_means(row);

      const auto for_each_run = [&, group](auto work) {
        for (Index run = share.begin; run < share.end; ++run) {
          const auto [in_group, part] =
              single_run() ? Divisor::Result{run, 0} : shape.parts.divide(run);
          const Index channel = group * shape.group_channels.value + in_group;
          const Index begin = part * part_size, positions = shape.positions.value;
          const Index size = part + 1 == shape.parts.value ? positions - begin : part_size;
          work(run, problem.channel(row, channel, means),
               problem.first + (channel * positions + begin), size);
        }
      };

      const auto sum = [&](bool is_again) {
        auto weighted = op.identity();
        for_each_run([&](Index run, const auto& channel, const Place<T>& start, Index size) {
          const auto own = RunPass<Pass::sum, T>{channel, start, size}.run();
          weighted = op.add(weighted, op.finish(own).weighted(channel.weight));
          const auto sums =
              from_lane_to_all(this_sub_group(), op.finish(combine_lanes(op, own)), 0);
          if (all_lanes_store() || this_lane() == 0)
            problem.sums[row * tasks.row_size + run] = sums;
        });
        if (stage() != Stage::whole) return;
        means = tasks.combine_for_all(op, item, weighted, scratch, [&](const auto& total) {
          const auto found = problem.means_from(op.finish(total), is_again, means);
          if (all_lanes_store() || this_lane() == 0) problem.means[row] = found;
          return found;
        });
      };
      for_each_round([&] { return means.normalised != 0; }, sum);
      if (!stage_writes()) return;
      for_each_run([&](Index, const auto& channel, const Place<T>& start, Index size) {
        RunPass<Pass::write, T>{channel, start, size}.run();
      });
    });
  }
};

}  // namespace dpreduce::group_norm::backward
