// GroupNorm's entry points. The build compiles this file once for each dtype, as VARIANT.
#include <dpreduce/group_norm/activations.hpp>
#include <dpreduce/group_norm/channels_first.hpp>
#include <dpreduce/group_norm/channels_last.hpp>
#include <dpreduce/group_norm/merge_channels.hpp>
#include <dpreduce/group_norm/small_groups.hpp>

#include "table.hpp"

using namespace dpreduce::group_norm;
using T = VARIANT;
using Real = Working<T>;
using State = Problem<T>::State;

#define ARRAYS                                                                               \
  (const T* x, T* y, const void* weight, const void* bias, const void* pre_bias, Real* mean, \
   Real* rstd, const State* measured)

#define GROUP_NORM_KERNEL(name, Layout, Activation)                                    \
  DPREDUCE_KERNEL(JOIN(name, VARIANT), Layout, ARRAYS, {                               \
    const Parameters<T> parameters{weight, bias, pre_bias};                            \
    const Problem<T> problem{arguments.shape, x, y, parameters, mean, rstd, measured}; \
    arguments.normalise<Activation>(item, problem, &local[0]);                         \
  })

#define ACTIVATIONS(name, Layout)              \
  GROUP_NORM_KERNEL(name, Layout, Linear)      \
  GROUP_NORM_KERNEL(name##_relu, Layout, Relu) \
  GROUP_NORM_KERNEL(name##_silu, Layout, Silu) \
  GROUP_NORM_KERNEL(name##_gelu, Layout, Gelu)

ACTIVATIONS(group_norm_small, SmallGroups)
ACTIVATIONS(group_norm_channels_first, ChannelsFirst)
ACTIVATIONS(group_norm_channels_last, ChannelsLast)

DPREDUCE_KERNEL(JOIN(group_norm_merge, VARIANT), MergeChannels,
                (const void* pre_bias, const State* of_channels, State* of_groups), {
                  const Parameters<T> parameters{nullptr, nullptr, pre_bias};
                  arguments.merge(item, parameters, of_channels, of_groups, &local[0]);
                })
