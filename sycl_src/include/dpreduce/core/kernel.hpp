// How a kernel's entry point is declared.
#pragma once

#include <dpreduce/core/basics.hpp>

namespace dpreduce {

/// Local memory whose size the launch gives.
using LocalMemory = sycl::ext::oneapi::experimental::work_group_memory<std::uint64_t[]>;

inline sycl::nd_item<1> this_item() { return sycl::ext::oneapi::this_work_item::get_nd_item<1>(); }

template <class Arguments>
struct Launch {
  Index first_group;
  Arguments arguments;
};

/// Intel's CPU compiler runs the lanes of a kernel that it failed to vectorise one by one, and does
/// not say so: shuffles then return a lane's own value. The loader asks each kernel, once.
inline void answer_probe(int* probe) {
  const sycl::sub_group group = this_item().get_sub_group();
  const int lane = group.get_local_linear_id();
  probe[lane] = sycl::permute_group_by_xor(group, lane, 1);
}

}  // namespace dpreduce

/// Defines the kernel `__sycl_kernel_<name>`, whose body is the statements that end the list.
///
/// The host passes the pointers of `parameters`, which is in parentheses; a probe, null but for the
/// loader's; `launch`, a struct of 64-bit integers; and `local` memory. The body has an `item`, and
/// `arguments`. The sub-group size has to be the first property, or DPC++ drops it.
#define DPREDUCE_KERNEL(name, Arguments, parameters, ...)                              \
  extern "C" SYCL_EXT_ONEAPI_FUNCTION_PROPERTY(                                        \
      (sycl::ext::oneapi::experimental::sub_group_size<dpreduce::lanes>))              \
      SYCL_EXT_ONEAPI_FUNCTION_PROPERTY(                                               \
          (sycl::ext::oneapi::experimental::nd_range_kernel<1>)) void                  \
      name(DPREDUCE_UNPACK parameters, int* probe, dpreduce::Launch<Arguments> launch, \
           dpreduce::LocalMemory local) {                                              \
    if (probe) return dpreduce::answer_probe(probe);                                   \
    const dpreduce::Item item(dpreduce::this_item(), launch.first_group);              \
    const Arguments& arguments = launch.arguments;                                     \
    __VA_ARGS__;                                                                       \
  }

#define DPREDUCE_UNPACK(...) __VA_ARGS__
