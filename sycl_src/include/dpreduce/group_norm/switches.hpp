// The switches that only GroupNorm's kernels read.
#pragma once

#include <dpreduce/core/switches.hpp>

namespace dpreduce::group_norm {

/// What `block_lines` is to a fold, for the passes over a panel that apply its columns' maps.
DPREDUCE_SWITCH(int, written_lines)

/// How many blocks a sub-group keeps in registers from the first pass to the second.
DPREDUCE_SWITCH(int, held_blocks)

/// Whether a call has one of its optional arrays, and whether that holds 16-bit numbers. Arguments
/// would do on a GPU; the CPU masks the access instead, and takes hundreds of cycles to suppress
/// the fault.
enum class Optional { weight, bias, pre_bias, statistics };
DPREDUCE_SWITCH(int, absent_arrays)
DPREDUCE_SWITCH(int, half_arrays)
inline bool is_given(Optional array) { return !(absent_arrays() >> int(array) & 1); }
inline bool is_half(Optional array) { return half_arrays() >> int(array) & 1; }

/// Whether any of weight, bias and pre_bias has a row for each sample.
DPREDUCE_SWITCH(bool, parameters_by_sample)

/// Which parameters get their gradient from a launch.
DPREDUCE_SWITCH(int, stored_arrays)
inline bool is_stored(Optional array) { return stored_arrays() >> int(array) & 1; }

/// Which part of the backward pass a launch does.
enum class Stage { whole, sum, sum_again, write };
DPREDUCE_SWITCH(Stage, stage)

/// Whether the backward pass leaves the gradient at the activation's input in its result, from the
/// pass that sums to the one that writes. If not, it works that out twice.
DPREDUCE_SWITCH(bool, keeps_inner_gradient)

}  // namespace dpreduce::group_norm
