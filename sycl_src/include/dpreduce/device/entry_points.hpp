// Declares the kernels of one operator, built in or not.
#pragma once

#include <dpreduce/device/reduce.hpp>
#include <dpreduce/kernel.hpp>

/// `parameters` declares a void* for each input and output, and `names` lists them. Both are in
/// parentheses, as is the operator.
#define DPREDUCE_REDUCTION_KERNEL(name, Pattern, Op, parameters, names)                  \
  using name##_arguments = dpreduce::Pattern<DPREDUCE_UNPACK Op>;                        \
  DPREDUCE_KERNEL(name, name##_arguments,                                                \
                  (DPREDUCE_UNPACK parameters, const void* table, void* partials), {     \
                    void* const pointers[] = {DPREDUCE_UNPACK names};                    \
                    auto* states = static_cast<name##_arguments::State*>(partials);      \
                    arguments.run(dpreduce::this_item(),                                 \
                                  {arguments.call, pointers, table, states}, &local[0]); \
                  })

/// <operation>_<pattern>_<types>, for every pattern that reads arrays.
#define DPREDUCE_FIRST_KERNELS(operation, types, ...)                            \
  DPREDUCE_REDUCTION_KERNEL(operation##_rows_##types, ByRows, __VA_ARGS__)       \
  DPREDUCE_REDUCTION_KERNEL(operation##_columns_##types, ByColumns, __VA_ARGS__) \
  DPREDUCE_REDUCTION_KERNEL(operation##_items_##types, ByItems, __VA_ARGS__)

#define DPREDUCE_MERGE_KERNEL(operation, types, ...) \
  DPREDUCE_REDUCTION_KERNEL(operation##_merge_##types, Merge, __VA_ARGS__)
