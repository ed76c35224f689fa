// The entry points of GroupNorm's backward pass. The build compiles this file once for each dtype,
// as VARIANT.
#include <dpreduce/group_norm/backward/columns.hpp>
#include <dpreduce/group_norm/backward/rows.hpp>
#include <dpreduce/group_norm/backward/totals.hpp>

#include "table.hpp"

namespace backward = dpreduce::group_norm::backward;
using T = VARIANT;
using Real = Working<T>;

#define BACKWARD_ARRAYS                                                                    \
  const T *x, const T *gradient, T *result, const void *weight, const void *bias,          \
      const void *pre_bias, const Real *mean, const Real *rstd, backward::Sums<Real>*sums, \
      backward::Sums<Real>*means

#define BACKWARD_PROBLEM                                                                      \
  backward::Problem<T> {                                                                      \
    arguments.shape, {x, gradient, result}, {weight, bias, pre_bias}, mean, rstd, sums, means \
  }

#define BACKWARD_KERNEL(name, Arguments)                                       \
  DPREDUCE_KERNEL(JOIN(name, VARIANT), backward::Arguments, (BACKWARD_ARRAYS), \
                  arguments.run(item, BACKWARD_PROBLEM, &local[0]))

BACKWARD_KERNEL(group_norm_backward_rows, Rows)
BACKWARD_KERNEL(group_norm_backward_columns, Columns)
BACKWARD_KERNEL(group_norm_backward_means, GroupMeans)

DPREDUCE_KERNEL(JOIN(group_norm_backward_parameters, VARIANT), backward::ParameterGradients,
                (BACKWARD_ARRAYS, void* of_weight, void* of_bias, void* of_pre_bias), {
                  void* const results[] = {of_weight, of_bias, of_pre_bias};
                  arguments.run(item, BACKWARD_PROBLEM, results, &local[0]);
                })
