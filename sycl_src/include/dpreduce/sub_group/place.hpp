// Where an item is, within its sub-group and work-group.
#pragma once

#include <dpreduce/core/switches.hpp>

namespace dpreduce {

inline sycl::sub_group this_sub_group() {
  return sycl::ext::oneapi::this_work_item::get_sub_group();
}

inline int this_lane() { return this_sub_group().get_local_linear_id(); }

/// The broadcast tells the GPU compiler that all lanes agree, so that indices and addresses that
/// follow from this take one register word each, and not one per lane. All lanes must call.
inline int sub_group_number() {
  if (lone_sub_group()) return 0;
  return sycl::group_broadcast(this_sub_group(), this_sub_group().get_group_linear_id());
}

inline int sub_group_count() {
  return lone_sub_group() ? 1 : this_sub_group().get_group_linear_range();
}

}  // namespace dpreduce
