#include <dpreduce/operators/componentwise.hpp>
#include <dpreduce/operators/sum.hpp>

#include "table.hpp"

#define NARROW(dtype) SHARING_MERGE(sum, dtype, IntegerSum<dtype>)

NARROW_INTEGERS(NARROW)
KERNELS(sum, int64, IntegerSum<int64>)
SHARING_MERGE(sum, float16, RealSum<float16>)
KERNELS(sum, float32, RealSum<float32>)
SHARING_MERGE(sum, float32_in_float64, RealSum<float32, float64>)
KERNELS(sum, float64, RealSum<float64>)
KERNELS(sum, complex64, Componentwise<float32, RealSum<float32>>)
KERNELS(sum, complex128, Componentwise<float64, RealSum<float64>>)
