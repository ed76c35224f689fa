// The kernels for gaps, weights and segments. The build compiles this file once for each VARIANT.
//
// A row whose types start with `as_` converts any real dtype as it loads. The commonest calls also
// have a row for just their own dtype, which gets block loads and shuffled ones.
#include <dpreduce/operators/adaptors.hpp>
#include <dpreduce/operators/count_nonzero.hpp>
#include <dpreduce/operators/counted_moments.hpp>
#include <dpreduce/operators/logsumexp.hpp>
#include <dpreduce/operators/masked.hpp>
#include <dpreduce/operators/mean.hpp>
#include <dpreduce/operators/norm.hpp>
#include <dpreduce/operators/product.hpp>

#include "table.hpp"

/// `Real<T>`, or that for both parts of a complex T.
template <template <class...> class Real, class T>
struct InParts : Real<T> {};
template <template <class...> class Real, class Part>
struct InParts<Real, Complex<Part>> : Componentwise<Part, Real<Part>> {};

template <class T>
using AnySum = std::conditional_t<std::is_integral_v<T>, IntegerSum<T>, InParts<RealSum, T>>;
template <class T>
using AnyProduct = std::conditional_t<std::is_integral_v<T>, IntegerProduct<T>, Product<T>>;
template <class T>
using AnyExtreme =
    std::conditional_t<std::is_integral_v<T>, Extreme<T, End::by_variant>, ExtremeOfGaps<T>>;

#define OPERATOR_masked_sum(T) WithInitial<AnySum, T>
#define OPERATOR_masked_prod(T) WithInitial<AnyProduct, T>
#define OPERATOR_masked_extreme(T) WithInitial<AnyExtreme, T>
#define OPERATOR_masked_count_nonzero(T) CountAmongGaps<T>
#define OPERATOR_masked_mean(T) Counted<InParts<Mean, T>, RealOf<T>>
#define OPERATOR_masked_moments(T) CountedStatistics<T>
#define OPERATOR_masked_logsumexp(T) LogSumExp<T>
#define OPERATOR_vector_norm(T) Norm<T>
#define OPERATOR_vecdot(T) Dot<T>
#define OPERATOR_average(T) Average<T>
#define OPERATOR_weighted_moments(T) WeightedStatistics<T>

#define ONE (void* x, void* mask, void* result), (x, mask, result)
#define TWO (void* x, void* y, void* mask, void* result), (x, y, mask, result)
#define UNMASKED (void* x, void* result), (x, result)

#define SEGMENTS(operation, types, ...)                                                   \
  DPREDUCE_SEGMENT_KERNEL(operation##_long_segments_##types, ByLongSegments, __VA_ARGS__) \
  DPREDUCE_SEGMENT_KERNEL(operation##_segments_##types, BySegments, __VA_ARGS__)

#define MERGE_SEGMENTS(operation, types, ...) \
  DPREDUCE_SEGMENT_KERNEL(operation##_merge_segments_##types, MergeSegments, __VA_ARGS__)

#define READING(...) DPREDUCE_FIRST_KERNELS(__VA_ARGS__) SEGMENTS(__VA_ARGS__)
#define MERGING(...) DPREDUCE_MERGE_KERNEL(__VA_ARGS__) MERGE_SEGMENTS(__VA_ARGS__)

#define OWN(name, T, ...) READING(name, T, (Masked<OPERATOR_##name(T)>), __VA_ARGS__)
#define AS(name, T, ...)                                                       \
  READING(name, as_##T, (Masked<Converting<OPERATOR_##name(T)>>), __VA_ARGS__) \
  MERGING(name, T, (Masked<OPERATOR_##name(T)>), __VA_ARGS__)
// Complex numbers get weighted moments as pairs of real ones, and only merge and finish as such.
#define STORED(name, T, ...) \
  DPREDUCE_MERGE_KERNEL(name, T, (Masked<OPERATOR_##name(T)>), __VA_ARGS__)
#define AS_REALS(name, ...) AS(name, float32, __VA_ARGS__) AS(name, float64, __VA_ARGS__)
#define AS_FLOATING(name, ...) \
  AS_REALS(name, __VA_ARGS__) AS(name, complex64, __VA_ARGS__) AS(name, complex128, __VA_ARGS__)

#define PLACES(T)                                                                                 \
  SEGMENTS(arg_extreme, as_##T, (Converting<PlaceOfExtreme<T, End::by_variant, true>>), UNMASKED) \
  MERGE_SEGMENTS(arg_extreme, T, (PlaceOfExtreme<T, End::by_variant>), UNMASKED)

// clang-format off
#define ROWS_sum        AS_FLOATING(masked_sum, ONE) AS(masked_sum, int64, ONE) \
                        OWN(masked_sum, float32, ONE) OWN(masked_sum, float64, ONE)
#define ROWS_prod       AS_FLOATING(masked_prod, ONE) AS(masked_prod, int64, ONE)
#define ROWS_extreme    AS_FLOATING(masked_extreme, ONE) AS(masked_extreme, int64, ONE) \
                        AS(masked_extreme, uint64, ONE) OWN(masked_extreme, float32, ONE)
#define ROWS_places     PLACES(float32) PLACES(float64) PLACES(complex64) PLACES(complex128) \
                        PLACES(int64) PLACES(uint64)
#define ROWS_count      AS_FLOATING(masked_count_nonzero, ONE)
#define ROWS_mean       AS_FLOATING(masked_mean, ONE) \
                        OWN(masked_mean, float32, ONE) OWN(masked_mean, float64, ONE)
#define ROWS_moments    AS_FLOATING(masked_moments, ONE) \
                        OWN(masked_moments, float32, ONE) OWN(masked_moments, float64, ONE)
#define ROWS_logsumexp  AS_REALS(masked_logsumexp, ONE)
#define ROWS_norm       AS_FLOATING(vector_norm, ONE)
#define ROWS_vecdot     AS_FLOATING(vecdot, TWO) AS(vecdot, int64, TWO) OWN(vecdot, float32, TWO)
#define ROWS_average    AS_FLOATING(average, TWO) OWN(average, float32, TWO)
#define ROWS_weighted   AS_REALS(weighted_moments, TWO) \
                        STORED(weighted_moments, complex64, TWO) \
                        STORED(weighted_moments, complex128, TWO)
// clang-format on

#define ROWS_OF(variant) ROWS_##variant
#define EXPANDED_ROWS_OF(variant) ROWS_OF(variant)
EXPANDED_ROWS_OF(VARIANT)
