#include <dpreduce/operators/componentwise.hpp>
#include <dpreduce/operators/mean.hpp>

#include "table.hpp"

#define INTEGER(dtype)                                          \
  SHARING_MERGE(mean, dtype##_in_float32, Mean<dtype, float32>) \
  SHARING_MERGE(mean, dtype##_in_float64, Mean<dtype, float64>)

INTEGERS(INTEGER)
SHARING_MERGE(mean, float16, Mean<float16>)
KERNELS(mean, float32, Mean<float32>)
KERNELS(mean, float64, Mean<float64>)
KERNELS(mean, complex64, Componentwise<float32, Mean<float32>>)
KERNELS(mean, complex128, Componentwise<float64, Mean<float64>>)
