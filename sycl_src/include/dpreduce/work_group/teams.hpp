// The teams that merge a list of states: a lane, a sub-group or a work-group.
#pragma once

#include <dpreduce/sub_group/team.hpp>
#include <dpreduce/work_group/panel.hpp>
#include <dpreduce/work_group/reduce.hpp>

namespace dpreduce {

/// The `Size` lanes that merge the states of one group of columns: one, or a whole sub-group.
template <int Size>
struct GroupTeam {
  static constexpr int size = Size;

  static int rank() { return Size == 1 ? 0 : this_lane(); }

  /// get(0) ... get(count - 1) combined, in every lane. A sub-group does not keep their order.
  template <Operator Op, class Get>
  static typename Op::State merge(const Op& op, int count, Get get) {
    if constexpr (Size == 1) return merge_every(op, 0, 1, count, get);
    // A loop that all lanes share shows the CPU compiler that they read neighbouring states.
    typename Op::State own = op.identity();
    for (Index first = 0; first < count; first += lanes) {
      typename Op::State next = op.identity();
      if (this_lane() < int(count - first)) next = get(first + this_lane());
      own = first == 0 ? next : op.combine(own, next);
    }
    return from_lane_to_all(this_sub_group(), combine_lanes(op, own), 0);
  }
};

/// Shares out the calls `work(0, team)` ... `work(count - 1, team)` between the work-group's teams.
template <class Work>
void for_each_group(int count, Work work) {
  if (!sub_group_per_group()) return for_each_slot(count, [&](int i) { work(i, GroupTeam<1>()); });
  for (int i = sub_group_number(); i < count; i += sub_group_count()) work(i, GroupTeam<lanes>());
}

template <class State>
struct WorkGroupTeam {
  const Item& item;
  GroupScratch<State>& scratch;

  int rank() const { return item.get_local_id(0); }

  /// get(0) ... get(count - 1) combined, in any order, in the item of rank 0.
  template <Operator Op, class Get>
  State merge(const Op& op, int count, Get get) const {
    const State own = merge_every(op, rank(), item.get_local_range(0), count, get);
    return dpreduce::reduce_over_group(item, own, Combiner<Op>{op}, scratch);
  }
};

/// Deals out `count` merges to the teams of a whole grid.
struct Teams {
  Index count;
  Index per_work_group;

  /// Calls `work(number, team)` on this work-group's part of them.
  template <class State, class Work>
  void for_each(const Item& item, void* local, Work work) const {
    if (cooperative()) {
      GroupScratch<State> scratch(static_cast<State*>(local));
      return work(item.group, WorkGroupTeam<State>{item, scratch});
    }
    const Range own = Range{0, count}.part(item.group, per_work_group);
    for_each_group(own.size(), [&](int i, auto team) { work(own.begin + i, team); });
  }
};

}  // namespace dpreduce
