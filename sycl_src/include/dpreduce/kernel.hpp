// How a kernel's entry point is declared.
#pragma once

#include <dpreduce/basics.hpp>

namespace dpreduce {

/// Local memory whose size the launch gives.
using LocalMemory = sycl::ext::oneapi::experimental::work_group_memory<std::uint64_t[]>;

inline sycl::nd_item<1> this_item() { return sycl::ext::oneapi::this_work_item::get_nd_item<1>(); }

}  // namespace dpreduce

/// Begins the kernel `__sycl_kernel_<name>`. The host passes the given pointers, then one struct of
/// 64-bit integers, then local memory. The sub-group size has to come first: DPC++ drops it
/// otherwise.
#define DPREDUCE_KERNEL(name, Arguments, ...)                             \
  extern "C" SYCL_EXT_ONEAPI_FUNCTION_PROPERTY(                           \
      (sycl::ext::oneapi::experimental::sub_group_size<dpreduce::lanes>)) \
      SYCL_EXT_ONEAPI_FUNCTION_PROPERTY(                                  \
          (sycl::ext::oneapi::experimental::nd_range_kernel<1>)) void     \
      name(__VA_ARGS__, Arguments arguments, dpreduce::LocalMemory local)
