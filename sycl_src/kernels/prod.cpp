#include <dpreduce/operators/product.hpp>

#include "table.hpp"

#define NARROW(dtype) SHARING_MERGE(prod, dtype, IntegerProduct<dtype>)

NARROW_INTEGERS(NARROW)
KERNELS(prod, int64, IntegerProduct<int64>)
SHARING_MERGE(prod, float16, Product<float16>)
KERNELS(prod, float32, Product<float32>)
SHARING_MERGE(prod, float32_in_float64, Product<float32, float64>)
KERNELS(prod, float64, Product<float64>)
KERNELS(prod, complex64, Product<complex64>)
KERNELS(prod, complex128, Product<complex128>)
