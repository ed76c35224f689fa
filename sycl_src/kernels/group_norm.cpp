// GroupNorm's entry points. The build compiles this file once for each dtype, as VARIANT.
#include <dpreduce/group_norm/activations.hpp>
#include <dpreduce/group_norm/channels_first.hpp>
#include <dpreduce/group_norm/channels_last.hpp>
#include <dpreduce/group_norm/small_groups.hpp>

#include "table.hpp"

using namespace dpreduce::group_norm;
using T = VARIANT;
using Real = Working<T>;

#define ARRAYS \
  (const T* x, T* y, const void* weight, const void* bias, Real* mean, Real* rstd, void* partials)

#define GROUP_NORM_KERNEL(name, Layout, method)                                        \
  DPREDUCE_KERNEL(JOIN(name, VARIANT), Layout, ARRAYS, {                               \
    auto* states = static_cast<Problem<T>::State*>(partials);                          \
    const Problem<T> problem{arguments.shape, x, y, weight, bias, mean, rstd, states}; \
    arguments.method(item, problem, &local[0]);                                        \
  })

#define NORMALISE_KERNELS(name, Layout)                   \
  GROUP_NORM_KERNEL(name, Layout, normalise<Linear>)      \
  GROUP_NORM_KERNEL(name##_relu, Layout, normalise<Relu>) \
  GROUP_NORM_KERNEL(name##_silu, Layout, normalise<Silu>) \
  GROUP_NORM_KERNEL(name##_gelu, Layout, normalise<Gelu>)

NORMALISE_KERNELS(group_norm_small, SmallGroups)
NORMALISE_KERNELS(group_norm_channels_first, ChannelsFirst)
NORMALISE_KERNELS(group_norm_channels_last, ChannelsLast)
GROUP_NORM_KERNEL(group_norm_channels_first_moments, ChannelsFirst, measure)
GROUP_NORM_KERNEL(group_norm_channels_last_moments, ChannelsLast, measure)
