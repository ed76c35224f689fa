// NumPy's names for the element types, so that one word gives a kernel its type and its name.
#pragma once

#include <sycl/sycl.hpp>

using float16 = sycl::half;
using float32 = float;
using float64 = double;

#define JOIN_EXPANDED(name, dtype) name##_##dtype
#define JOIN(name, dtype) JOIN_EXPANDED(name, dtype)
#define WITH_DTYPE(name) JOIN(name, DTYPE)
