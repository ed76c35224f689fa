// GroupNorm with one item per group, in either layout: for groups too small to repay the shuffles
// that merge a sub-group's moments.
#pragma once

#include <dpreduce/group_norm/problem.hpp>
#include <dpreduce/item/stretch.hpp>

namespace dpreduce::group_norm {

struct SmallGroups {
  ForwardShape shape;
  Index rows;  // Groups of all samples.
  Index channel_stride;
  Index position_stride;

  template <class Activation, class T>
  void normalise(const Item& item, const Problem<T>& all, void*) const {
    const Index first_row = item.group * item.get_local_range(0) + sub_group_number() * lanes;
    const int active = at_most(rows - first_row, lanes);
    if (active == 0) return;
    // Spare lanes repeat the last group, and write nothing.
    const Index row = first_row + std::min(this_lane(), active - 1);
    const auto [sample, number] = shape.groups.divide(row);
    const Index first_channel = number * channels(), offset = first_channel * channel_stride;
    const Problem<T> problem = all.of_sample(sample);
    const Group<T> group{problem.x + offset, problem.y + offset, first_channel};

    const auto normaliser = problem.normaliser(measure(problem, group), first_channel);
    if (this_lane() < active) problem.store_statistics(normaliser, first_row + this_lane());
    if (item_loads() == ItemLoads::transposed) {
      write_together<Activation>(all, group, normaliser, active);
    } else if (this_lane() < active) {
      write_alone<Activation>(problem, group, normaliser);
    }
  }

 private:
  template <class T>
  struct Group {
    const T* x;
    T* y;
    Index first_channel;
  };

  int channels() const { return shape.group_channels.value; }
  int positions() const { return shape.positions.value; }
  int size() const { return channels() * positions(); }

  template <class T>
  auto measure(const Problem<T>& problem, const Group<T>& group) const {
    using Op = typename Problem<T>::Op;
    const Op op;
    const T* x = group.x;
    if (is_given(Optional::pre_bias)) {
      return merge_every(op, 0, 1, channels(), [&](int i) {
        const auto own = fold_alone(op, {x + i * channel_stride}, {position_stride}, positions());
        return problem.parameters.moved(own, group.first_channel + i, group.first_channel);
      });
    }
    // One run covers the group if it is contiguous; if not, one for each position does.
    const int runs = single_run() ? 1 : positions();
    const int length = run_size() ? run_size() : single_run() ? size() : channels();
    if (item_loads() == ItemLoads::transposed) {
      return Stretch<Op, Lanes::transposed>{op, {x}, {}, {1}, length, length, length}.fold();
    }
    return merge_every(op, 0, 1, runs, [&](int run) {
      return fold_alone(op, {x + run * position_stride}, {1}, length);
    });
  }

  template <class Activation, class T, class Real>
  void write_alone(const Problem<T>& problem, const Group<T>& group,
                   const Normaliser<Real>& normaliser) const {
    for (int channel = 0; channel < channels(); ++channel) {
      const auto map = problem.channel_map(normaliser, group.first_channel + channel);
      for (int position = 0; position < positions(); ++position) {
        const Index offset = channel * channel_stride + position * position_stride;
        group.y[offset] = Activation::apply(map(group.x[offset]));
      }
    }
  }

  /// For contiguous groups of samples that share their parameters: the lanes lie along each in
  /// turn.
  template <class Activation, class T, class Real>
  void write_together(const Problem<T>& problem, const Group<T>& own,
                      const Normaliser<Real>& normaliser, int groups) const {
    const bool channels_last = position_stride > 1;  // Then there is only one group in a sample.
    const int inner = channels_last ? channels() : positions();
    const float inverse = quick_divide(1.0f, float(inner));
    for (Index start = 0; start < size(); start += lanes) {
      prefetch(own.x + (size() + start) * lanes + prefetch_distance<T>(), lanes * lanes);
      const Index element = start + this_lane();
      const bool inside = this_lane() < int(size() - start);
      const int outer = (int(element) + 0.5f) * inverse;
      const int channel = !inside ? 0 : channels_last ? element - outer * inner : outer;
      const int least = sycl::group_broadcast(this_sub_group(), channel);

      Channel<Real> affine{};
      if (shape.groups.value == 1) affine = problem.parameters.channel(channel);
      // As a loop, the CPU compiler would pass each broadcast through memory.
      unrolled<lanes>([&](int lane) {
        if (lane >= groups) return;
        const Group<T> group = from_lane_to_all(this_sub_group(), own, lane);
        if (shape.groups.value > 1) {
          // These lanes' channels follow each other, so a load and a shuffle spare a gather.
          if (least + this_lane() < channels()) {
            affine = problem.parameters.channel(group.first_channel + least + this_lane());
          }
          affine = from_lane(affine, (channel - least) & (lanes - 1));
        }
        const auto map = from_lane(normaliser, lane).for_channel(affine);
        if (inside) group.y[element] = Activation::apply(map(group.x[element]));
      });
    }
  }
};

}  // namespace dpreduce::group_norm
