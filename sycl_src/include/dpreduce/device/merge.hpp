// Combines the pieces of results, in an order that the plan fixes.
#pragma once

#include <dpreduce/device/arrays.hpp>
#include <dpreduce/sub_group/team.hpp>
#include <dpreduce/work_group/reduce.hpp>

namespace dpreduce {

/// get(first) ... get(end - 1), combined as a tree of so many levels. Each node below the root has
/// up to 2^bits branches, and each level takes the registers of one state.
template <int Levels, Operator Op, class Get>
typename Op::State merge_in_levels(const Op& op, int bits, int first, int end, Get get) {
  if constexpr (Levels == 1) {
    return merge_every(op, first, 1, end, get);
  } else {
    const int span = 1 << bits * (Levels - 1);
    typename Op::State state = op.identity();
    for (int i = first; i < end; i += span) {
      state =
          op.combine(state, merge_in_levels<Levels - 1>(op, bits, i, std::min(i + span, end), get));
    }
    return state;
  }
}

/// The `count` states `get(i)`, combined by one item `alone`, or else by the work-group for its
/// first item. Each item takes `per_item` in a row.
template <Operator Op, class Get, class State = typename Op::State>
State merge_pieces(const Op& op, const Item& item, void* local, bool alone, Index count,
                   Index per_item, Get get) {
  // The built-in operators keep their own rounding from drifting. Those of users need a tree.
  constexpr int levels = requires { op.unseeded; } || requires { op.unmasked.unseeded; } ? 3 : 1;
  const Range own = Range{0, count}.part(alone ? 0 : item.get_local_id(0), per_item);
  int bits = 2;
  while (levels > 1 && Index(1) << levels * bits < per_item) ++bits;
  const State state =
      merge_in_levels<levels>(op, bits, 0, own.size(), [&](int i) { return get(own.begin + i); });
  if (alone) return state;
  if (lone_sub_group()) return combine_lanes(op, state);
  GroupScratch<State> scratch(static_cast<State*>(local));
  return dpreduce::reduce_over_group(item, state, Combiner<Op>{op}, scratch);
}

/// The second launch: an item or a work-group takes each result.
///
/// Its axes count through the partial states, which have the first input's place in them.
template <Operator Op, int Count = CursorOf<Op>::count>
struct Merge {
  using State = typename Op::State;

  Call<Count> call;
  Axes<Count> kept;
  Axes<Count> reduced;
  Index pieces_per_item;

  void run(const Item& item, const Arrays<Op>& arrays, void* local) const {
    const Index pieces = call.pieces.value, results = call.results.value;
    const bool alone = pieces_per_item == pieces;
    const Index number =
        alone ? item.group * item.get_local_range(0) + item.get_local_id(0) : item.group;
    const Offsets<Count> place = kept.locate(arrays.table, number);
    const auto get = [&](Index i) {
      const Offsets<Count> piece = reduced.locate(arrays.table, i);
      return arrays.partials[place.inputs.strides[0] + piece.inputs.strides[0]];
    };
    const Index count = number < results ? pieces : 0;
    const State state = merge_pieces(arrays.op, item, local, alone, count, pieces_per_item, get);
    if (count > 0 && (alone || item.get_local_id(0) == 0))
      arrays.finish(state, number, place.output);
  }
};

/// Takes the second launch's place, where work-groups are single sub-groups and outputs are dense.
/// Each work-group counts itself off when it is done, and the last one merges; so none waits.
///
/// The counter follows the partial states. It is zero before the launch, and again after it.
template <Operator Op>
void merge_if_last(const Item& item, const Arrays<Op>& arrays) {
  const Index pieces = arrays.call.pieces.value, results = arrays.call.results.value;
  auto* words = reinterpret_cast<std::uint32_t*>(arrays.partials);
  const Index taken = ceil_div<Index>(results * pieces * sizeof(typename Op::State), 4);
  const sycl::atomic_ref<std::uint32_t, sycl::memory_order::acq_rel, sycl::memory_scope::device,
                         sycl::access::address_space::global_space>
      done(words[taken]);

  sycl::group_barrier(this_sub_group(), sycl::memory_scope::device);
  const std::uint32_t before = this_lane() == 0 ? done.fetch_add(1) : 0;
  if (sycl::group_broadcast(this_sub_group(), before) + 1 < item.get_group_range(0)) return;
  sycl::group_barrier(this_sub_group(), sycl::memory_scope::device);

  if (this_lane() == 0) done.store(0);
  for (Index number = this_lane(); number < results; number += lanes) {
    const auto piece = [&](int i) { return arrays.partials[number * pieces + i]; };
    arrays.finish(merge_every(arrays.op, 0, 1, pieces, piece), number, number);
  }
}

}  // namespace dpreduce
