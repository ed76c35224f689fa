// Declares the kernels of one operator, built in or not: one for each way that lanes can lie.
//
// A result is made whole, or in pieces that are then merged. The order of combining is fixed by the
// plan, and no work-group waits for another.
#pragma once

#include <dpreduce/device/by_columns.hpp>
#include <dpreduce/device/by_items.hpp>
#include <dpreduce/device/by_rows.hpp>
#include <dpreduce/device/merge.hpp>
#include <dpreduce/kernel.hpp>

namespace dpreduce {

template <Operator Op, template <class, int> class Pattern, int Count>
void run_reduction(const Item& item, const Pattern<Op, Count>& pattern, void* const* pointers,
                   const void* table, void* partials, void* local) {
  const Arrays<Op> arrays{pattern.call, pointers, table,
                          static_cast<typename Op::State*>(partials)};
  pattern.run(item, arrays, local);
  if constexpr (!std::is_same_v<Pattern<Op, Count>, Merge<Op>>) {
    if (last_group_merges()) merge_if_last(item, arrays);
  }
}

}  // namespace dpreduce

/// `parameters` declares a void* for each input and output, and `names` lists them. Both are in
/// parentheses, as is the operator.
#define DPREDUCE_REDUCTION_KERNEL(name, Pattern, Op, parameters, names)                          \
  using name##_arguments = dpreduce::Pattern<DPREDUCE_UNPACK Op>;                                \
  DPREDUCE_KERNEL(                                                                               \
      name, name##_arguments, (DPREDUCE_UNPACK parameters, const void* table, void* partials), { \
        void* const pointers[] = {DPREDUCE_UNPACK names};                                        \
        dpreduce::run_reduction(item, arguments, pointers, table, partials, &local[0]);          \
      })

/// <operation>_<pattern>_<types>, for every pattern that reads arrays.
#define DPREDUCE_FIRST_KERNELS(operation, types, ...)                            \
  DPREDUCE_REDUCTION_KERNEL(operation##_rows_##types, ByRows, __VA_ARGS__)       \
  DPREDUCE_REDUCTION_KERNEL(operation##_columns_##types, ByColumns, __VA_ARGS__) \
  DPREDUCE_REDUCTION_KERNEL(operation##_items_##types, ByItems, __VA_ARGS__)

#define DPREDUCE_MERGE_KERNEL(operation, types, ...) \
  DPREDUCE_REDUCTION_KERNEL(operation##_merge_##types, Merge, __VA_ARGS__)
