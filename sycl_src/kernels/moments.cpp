// Behind var, std, moments and reduce_hypot.
#include <dpreduce/operators/statistics.hpp>

#include "table.hpp"

#define INTEGER(dtype)                                                   \
  SHARING_MERGE(moments, dtype##_in_float32, Statistics<dtype, float32>) \
  SHARING_MERGE(moments, dtype##_in_float64, Statistics<dtype, float64>)

INTEGERS(INTEGER)
SHARING_MERGE(moments, float16, Statistics<float16>)
KERNELS(moments, float32, Statistics<float32>)
KERNELS(moments, float64, Statistics<float64>)
KERNELS(moments, complex64, ComplexStatistics<float32>)
KERNELS(moments, complex128, ComplexStatistics<float64>)
