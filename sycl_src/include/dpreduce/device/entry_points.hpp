// Declares the kernels of one operator, built in or not: one for each way that lanes can lie.
//
// A result is made whole, or in pieces that are then merged. The order of combining is fixed by the
// plan, and no work-group waits for another.
#pragma once

#include <dpreduce/core/kernel.hpp>
#include <dpreduce/device/by_columns.hpp>
#include <dpreduce/device/by_items.hpp>
#include <dpreduce/device/by_rows.hpp>
#include <dpreduce/device/by_segments.hpp>
#include <dpreduce/device/merge.hpp>

namespace dpreduce {

/// A kernel's arguments. Only a traced operator has data, and so takes room in them.
template <Operator Op, template <class, int> class Pattern>
struct Reduction : Pattern<Op, CursorOf<Op>::count> {
  [[no_unique_address]] Op op;

  void run_on(const Item& item, void* const* pointers, const void* table, void* partials,
              void* local, const auto&... segments) const {
    const Arrays<Op> arrays{op, this->call, pointers, table,
                            static_cast<typename Op::State*>(partials)};
    this->run(item, arrays, local, segments...);
    if constexpr (!std::is_base_of_v<Merge<Op>, Reduction> && sizeof...(segments) == 0) {
      if (last_group_merges()) merge_if_last(item, arrays);
    }
  }
};

/// For a kernel that is compiled on demand, where each way of loading that is left out saves time.
template <int Loads>
struct Loading {
  template <class Op, int Count>
  using ByItems = dpreduce::ByItems<Op, Count, ItemLoads(Loads)>;
  template <class Op, int Count>
  using BySegments = dpreduce::BySegments<Op, Count, ItemLoads(Loads)>;
};

}  // namespace dpreduce

/// `parameters` declares a void* for each input and output, and `names` lists them. Both are in
/// parentheses, as is the operator.
#define DPREDUCE_REDUCTION_KERNEL(name, Pattern, Op, parameters, names)                \
  using name##_arguments = dpreduce::Reduction<DPREDUCE_UNPACK Op, dpreduce::Pattern>; \
  DPREDUCE_KERNEL(name, name##_arguments,                                              \
                  (DPREDUCE_UNPACK parameters, const void* table, void* partials), {   \
                    void* const pointers[] = {DPREDUCE_UNPACK names};                  \
                    arguments.run_on(item, pointers, table, partials, &local[0]);      \
                  })

/// The same for a pattern of by_segments.hpp, whose kernels also take the SegmentTables.
#define DPREDUCE_SEGMENT_KERNEL(name, Pattern, Op, parameters, names)                            \
  using name##_arguments = dpreduce::Reduction<DPREDUCE_UNPACK Op, dpreduce::Pattern>;           \
  DPREDUCE_KERNEL(                                                                               \
      name, name##_arguments,                                                                    \
      (DPREDUCE_UNPACK parameters, const dpreduce::Index* offsets, const dpreduce::Index* order, \
       const dpreduce::SegmentPiece* pieces, const void* table, void* partials),                 \
      {                                                                                          \
        void* const pointers[] = {DPREDUCE_UNPACK names};                                        \
        arguments.run_on(item, pointers, table, partials, &local[0],                             \
                         dpreduce::SegmentTables{offsets, order, pieces});                       \
      })

/// <operation>_<pattern>_<types>, for every pattern that reads arrays.
#define DPREDUCE_FIRST_KERNELS(operation, types, ...)                            \
  DPREDUCE_REDUCTION_KERNEL(operation##_rows_##types, ByRows, __VA_ARGS__)       \
  DPREDUCE_REDUCTION_KERNEL(operation##_columns_##types, ByColumns, __VA_ARGS__) \
  DPREDUCE_REDUCTION_KERNEL(operation##_items_##types, ByItems, __VA_ARGS__)

#define DPREDUCE_MERGE_KERNEL(operation, types, ...) \
  DPREDUCE_REDUCTION_KERNEL(operation##_merge_##types, Merge, __VA_ARGS__)
