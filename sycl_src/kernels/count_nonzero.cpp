// Behind count_nonzero, any and all. Unsigned integers take the kernels of the signed.
#include <dpreduce/operators/count_nonzero.hpp>

#include "table.hpp"

#define ROW(dtype) SHARING_MERGE(count_nonzero, dtype, CountNonzero<dtype>)

ROW(int8)
ROW(int16)
ROW(int32)
KERNELS(count_nonzero, int64, CountNonzero<int64>)
ROW(float16)
ROW(float32)
ROW(float64)
ROW(complex64)
ROW(complex128)
