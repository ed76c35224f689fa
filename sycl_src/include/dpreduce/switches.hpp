// Choices that are made when a module is loaded, so the driver compiles only the side that is
// taken.
//
// They are SPIR-V specialization constants. dpctl cannot pass those, so the loader writes their
// values into the module. Other targets get the list in DPREDUCE_SWITCHES, or else the defaults.
#pragma once

#include <dpreduce/sycl.hpp>

#ifdef __SPIR__
SYCL_EXTERNAL int __spirv_SpecConstant(int id, int default_value);
#endif

namespace dpreduce {

namespace detail {

template <int Id, int Default>
int read_switch() {
#ifdef __SPIR__
  return __spirv_SpecConstant(Id, Default);
#elif defined(DPREDUCE_SWITCHES)
  constexpr int values[] = {DPREDUCE_SWITCHES};
  return values[Id];
#else
  return Default;
#endif
}

}  // namespace detail

/// Whether the work-group is a single sub-group. The CPU compiler makes much better code of a
/// kernel that has no work-group barrier.
inline bool lone_sub_group() { return detail::read_switch<0, false>(); }

/// Whether a sub-group moves contiguous data with one address, and not one for each lane.
inline bool block_messages() { return detail::read_switch<1, true>(); }

/// How far ahead of a run of loads to prefetch; zero for not at all.
inline int prefetch_bytes() { return detail::read_switch<2, 0>(); }

/// Lines of a panel that a sub-group reads before it turns to its next strip.
inline int block_lines() { return detail::read_switch<3, 512>(); }

/// Whether an item has only some 64 registers, and no cache to spill to. Tiles are then smaller,
/// and some loops go, out of which the GPU compiler would hoist too much: a team has a single task.
inline bool few_registers() { return detail::read_switch<4, true>(); }

/// Whether lanes that hold the same result all store it. On the CPU a store by one lane is a
/// scatter, and the same store by all is a plain one.
inline bool all_lanes_store() { return lone_sub_group() && !few_registers(); }

/// How far apart neighbouring lanes' elements are in each input that is not broadcast along them;
/// zero if only the arguments tell. A small known stride turns the CPU's gathers into shuffles.
inline int lane_stride() { return detail::read_switch<5, 1>(); }
inline bool is_broadcast(int input) { return detail::read_switch<6, 0>() >> input & 1; }

/// Whether results lie in the outputs in the order in which the plan counts them.
inline bool dense_outputs() { return detail::read_switch<7, false>(); }

/// The size of the outputs' items, if smaller than that of what `finish` returns; else zero.
inline int narrowed_bytes() { return detail::read_switch<8, 0>(); }

/// Whether the output takes states, unfinished.
inline bool keeps_states() { return detail::read_switch<9, false>(); }

/// Which of its results an operator that has several finishes.
inline int variant() { return detail::read_switch<10, 0>(); }

/// The size of each run along the innermost reduced axis; zero if only the arguments tell.
inline int run_size() { return detail::read_switch<11, 0>(); }

/// How the items kernel reads.
enum class ItemLoads {
  gathered,      // Each item by itself.
  side_by_side,  // The lanes' results follow each other on one axis.
  transposed,    // The lanes read the run of one item after another, and swap what they have read.
};
inline ItemLoads item_loads() { return ItemLoads(detail::read_switch<12, 0>()); }

/// Whether there is only one reduced axis.
inline bool single_run() { return detail::read_switch<13, false>(); }

/// Whether results are cut into pieces, whose states are then merged.
inline bool is_split() { return detail::read_switch<14, false>(); }

/// Whether the last work-group does that, and not a second launch.
inline bool last_group_merges() { return detail::read_switch<15, false>(); }

/// Whether a call has one of its optional arrays, and whether that holds float16. Arguments would
/// do on a GPU; the CPU masks the access instead, and takes hundreds of cycles to suppress the
/// fault.
enum class Optional { weight, bias, statistics };
inline bool is_given(Optional array) { return !(detail::read_switch<16, 0>() >> int(array) & 1); }
inline bool is_half(Optional array) { return detail::read_switch<17, 0>() >> int(array) & 1; }

/// Whether each result of the columns kernel comes of several neighbouring columns.
inline bool grouped_columns() { return detail::read_switch<18, false>(); }

/// Whether positions rise by one along a run. The compiler then settles comparisons between those
/// of a tile, which otherwise take longer than the loads.
inline bool consecutive_positions() { return detail::read_switch<19, false>(); }

/// Whether the arrays of a uint8 kernel hold booleans.
inline bool bytes_are_booleans() { return detail::read_switch<20, false>(); }

/// Orders the local memory accesses of all items in the work-group.
inline void local_barrier(const sycl::nd_item<1>& item) {
  if (lone_sub_group()) {
    sycl::group_barrier(item.get_sub_group());
  } else {
    item.barrier(sycl::access::fence_space::local_space);
  }
}

}  // namespace dpreduce
