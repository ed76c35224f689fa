// Choices that are made when a module is loaded. The driver compiles only the side that is taken.
//
// They are SPIR-V specialization constants. dpctl cannot pass those, so the loader writes their
// values into the module. It finds each by its name.
#pragma once

#include <dpreduce/core/sycl.hpp>

#ifdef __SPIR__
SYCL_EXTERNAL int __spirv_SpecConstant(int id, int default_value);
#endif

namespace dpreduce {

namespace detail {

constexpr int switch_id(const char* name) {
  std::uint32_t hash = 0;
  while (*name) hash = hash * 31 + *name++;
  return hash % (1u << 31);
}

template <int Id, int Default = 0>
int read_switch() {
  int value = Default;
#if defined(__SPIR__)
  value = __spirv_SpecConstant(Id, Default);
#elif defined(__NVPTX__)
  asm("mov.u32 %0, switch_%1;" : "=r"(value) : "n"(Id));
#endif
  return value;
}

}  // namespace detail

#define DPREDUCE_SWITCH(Type, name) \
  inline Type name() { return Type(detail::read_switch<detail::switch_id(#name)>()); }

// ---- The device. Tuning, in dpreduce/_plan/tuning.py, has the reason for each value.

/// Whether a sub-group moves contiguous data with one address, and not one for each lane.
DPREDUCE_SWITCH(bool, block_messages)

/// How far ahead of a run of loads to prefetch; zero for not at all.
DPREDUCE_SWITCH(int, prefetch_bytes)

/// How many lines of a panel a sub-group reads before it turns to its next strip.
DPREDUCE_SWITCH(int, block_lines)

/// How many 32-bit values an item can hold before spilling slows it down. Tiles are sized by this.
DPREDUCE_SWITCH(int, registers)

/// Whether each team has a single task. Without the loop over tasks, the GPU compiler has nothing
/// to hoist out of it, and so keeps its registers for the tiles.
DPREDUCE_SWITCH(bool, single_task)

/// Whether a load or store that some lanes skip is much slower than one that all lanes make.
DPREDUCE_SWITCH(bool, masks_are_slow)

/// Whether `sycl::exp2` is a single instruction, and not a call.
DPREDUCE_SWITCH(bool, hardware_exp)

// ---- Teams

/// Whether the work-group is a single sub-group. The CPU compiler makes much better code of a
/// kernel that has no work-group barrier.
DPREDUCE_SWITCH(bool, lone_sub_group)

/// Whether a whole work-group shares each row, and not a single sub-group.
DPREDUCE_SWITCH(bool, cooperative)

/// How many neighbouring lanes share each result of the items kernel: 1, 2, 4 or 8.
DPREDUCE_SWITCH(int, team_lanes)

/// Whether a whole sub-group merges the states of each group of columns, and not a single lane.
DPREDUCE_SWITCH(bool, sub_group_per_group)

/// How many columns of a panel each lane takes at a time.
DPREDUCE_SWITCH(int, lane_columns)

/// Whether lanes that hold the same result all store it. On the CPU a store by one lane is a
/// scatter, and the same store by all is a plain one.
inline bool all_lanes_store() { return lone_sub_group() && masks_are_slow(); }

// ---- The arrays

/// How far apart neighbouring lanes' elements are in each input that is not broadcast along them;
/// zero if only the arguments tell. A small known stride turns the CPU's gathers into shuffles.
DPREDUCE_SWITCH(int, lane_stride)
DPREDUCE_SWITCH(int, broadcast_inputs)
inline bool is_broadcast(int input) { return broadcast_inputs() >> input & 1; }

/// Whether results lie in the outputs in the order in which the plan counts them.
DPREDUCE_SWITCH(bool, dense_outputs)

/// How the outputs hold what `finish` returns.
enum class Format {
  as_computed,
  real_part,
  float16,
  bfloat16,
  low_32_bits,
  low_16_bits,
  low_8_bits
};
DPREDUCE_SWITCH(Format, result_format)

/// Whether the output takes states, unfinished.
DPREDUCE_SWITCH(bool, keeps_states)

/// Which of its results an operator that has several finishes.
DPREDUCE_SWITCH(int, variant)

/// The size of each run along the innermost reduced axis; zero if only the arguments tell.
DPREDUCE_SWITCH(int, run_size)

/// Whether the elements of a tile lie far apart, as cpu/streams.hpp describes.
DPREDUCE_SWITCH(bool, reads_streams)

/// How the items kernel reads.
enum class ItemLoads {
  gathered,      // Each item by itself.
  side_by_side,  // The lanes' results follow each other on one axis.
  transposed,    // The lanes read the run of one item after another, and swap what they have read.
};
DPREDUCE_SWITCH(ItemLoads, item_loads)

/// That switch, unless a kernel is compiled for one `Known` value of it.
template <ItemLoads... Known>
constexpr ItemLoads known_loads() {
  if constexpr (sizeof...(Known) == 0) {
    return item_loads();
  } else {
    return ItemLoads(Known...);
  }
}

/// Whether there is only one reduced axis.
DPREDUCE_SWITCH(bool, single_run)

/// Whether results are cut into pieces, whose states are then merged.
DPREDUCE_SWITCH(bool, is_split)

/// Whether the last work-group does that, and not a second launch.
DPREDUCE_SWITCH(bool, last_group_merges)

/// Whether each result of the columns kernel comes of several neighbouring columns.
DPREDUCE_SWITCH(bool, grouped_columns)

/// Whether positions rise by one along a run. The compiler then settles comparisons between those
/// of a tile, which otherwise take longer than the loads.
DPREDUCE_SWITCH(bool, consecutive_positions)

/// Whether the arrays of a uint8 kernel hold booleans.
DPREDUCE_SWITCH(bool, bytes_are_booleans)

/// Whether the arrays of a float16 kernel hold bfloat16.
DPREDUCE_SWITCH(bool, shorts_are_bfloat16)

// ---- Gaps

/// Whether a Masked operator reads its mask, and whether it takes NaN for an absent element.
DPREDUCE_SWITCH(bool, has_mask)
DPREDUCE_SWITCH(bool, skips_nan)

// ---- Segments

/// Whether the places of a segment come from a table, and are not neighbours on their axis.
DPREDUCE_SWITCH(bool, is_permuted)

/// Whether a launch takes the pieces of long segments, and not the short segments.
DPREDUCE_SWITCH(bool, takes_pieces)

/// Whether there are kept axes outside the segments' axis in memory, and whether inside it.
DPREDUCE_SWITCH(bool, has_lines)
DPREDUCE_SWITCH(bool, has_columns)

/// Orders the local memory accesses of all items in the work-group.
inline void local_barrier(const sycl::nd_item<1>& item) {
  if (lone_sub_group()) {
    sycl::group_barrier(item.get_sub_group());
  } else {
    item.barrier(sycl::access::fence_space::local_space);
  }
}

}  // namespace dpreduce
