// SYCL itself. Parsing all of it would be nearly half of the time that a new operator takes to
// compile, so dpreduce's own builds ask for the parts that its kernels use.
#pragma once

#ifdef DPREDUCE_PARTS_OF_SYCL
#include <algorithm>
#include <sycl/atomic_ref.hpp>
#include <sycl/builtins.hpp>
#include <sycl/ext/oneapi/experimental/group_load_store.hpp>
#include <sycl/ext/oneapi/experimental/work_group_memory.hpp>
#include <sycl/ext/oneapi/free_function_queries.hpp>
#include <sycl/ext/oneapi/kernel_properties/properties.hpp>
#include <sycl/group_algorithm.hpp>
#include <sycl/group_barrier.hpp>
#else
#include <sycl/sycl.hpp>
#endif
