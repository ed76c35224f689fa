#include <dpreduce/operators/logsumexp.hpp>

#include "table.hpp"

#define INTEGER(dtype)                                                    \
  SHARING_MERGE(logsumexp, dtype##_in_float32, LogSumExp<dtype, float32>) \
  SHARING_MERGE(logsumexp, dtype##_in_float64, LogSumExp<dtype, float64>)

INTEGERS(INTEGER)
SHARING_MERGE(logsumexp, float16, LogSumExp<float16>)
KERNELS(logsumexp, float32, LogSumExp<float32>)
KERNELS(logsumexp, float64, LogSumExp<float64>)
