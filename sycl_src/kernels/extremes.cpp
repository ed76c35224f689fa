// The build compiles this file once for each VARIANT: min, max, minmax, argmin and argmax.
#include <dpreduce/operators/extremes.hpp>

#include "table.hpp"

#define OPERATOR_min(dtype) Extreme<dtype, End::least>
#define OPERATOR_max(dtype) Extreme<dtype, End::greatest>
#define OPERATOR_minmax(dtype) BothExtremes<dtype>
#define OPERATOR_argmin(dtype) PlaceOfExtreme<dtype, End::least>
#define OPERATOR_argmax(dtype) PlaceOfExtreme<dtype, End::greatest>
#define OPERATOR JOIN(OPERATOR, VARIANT)

#define ROW(dtype) KERNELS(VARIANT, dtype, OPERATOR(dtype))

INTEGERS(ROW)
SHARING_MERGE(VARIANT, float16, OPERATOR(float16))
ROW(float32)
ROW(float64)
ROW(complex64)
ROW(complex128)
