"""Plans GroupNorm: one launch that measures and writes, or a reduction and then the writing."""

import sys

import numpy as np

from .. import walk
from ..builtins import Request, statistic
from ..device import Device
from ..plan import Plan, Pointer, round_up
from ..reduction import plan_reduction
from .channels_first import ChannelsFirst
from .channels_last import ChannelsLast
from .problem import Problem
from .small_groups import has_small_groups, plan_small_groups

__all__ = ["Problem", "plan_group_norm"]

# A call has x, y, weight, bias, mean and rstd; with a reduction, these other pointers follow.
_X, *_OTHER_ARRAYS, _TABLE, _SCRATCH, _NULL = map(Pointer, range(9))

# Partial states get a launch to merge them, if the writing work-groups would otherwise read more of
# them than this share of the input.
_MOST_MERGED_AGAIN = 0.025


def plan_group_norm(problem: Problem, device: Device) -> Plan:
    if has_small_groups(problem, device):
        plan = Plan((plan_small_groups(problem, device),), problem.input_bytes)
    else:
        layout = (ChannelsLast if problem.channels_last else ChannelsFirst)(problem, device)
        if whole := layout.whole_groups():
            plan = Plan((whole,), problem.input_bytes)
        else:
            plan = _plan_split(problem, layout, device)
    dtypes = (problem.weight_dtype, problem.bias_dtype)
    last = plan.launches[-1].switched(
        absent_arrays=_bits(*(dtype is None for dtype in dtypes), not problem.with_stats),
        half_arrays=_bits(*(dtype == np.float16 for dtype in dtypes)),
    )
    return plan._replace(launches=(*plan.launches[:-1], last))


def _bits(*flags: bool) -> int:
    return sum(flag << number for number, flag in enumerate(flags))


def _plan_moments(problem: Problem, device: Device) -> Plan:
    """The reduction that `moments` would run. It leaves a state for each group, in their order."""
    shape = _, groups, width, positions = problem[:4]
    if problem.channels_last:
        strides = (problem.x_sample_stride, width, 1, groups * width)
    else:
        strides = (problem.x_sample_stride, width * positions, positions, 1)
    operator = statistic(Request("moments", problem.dtype, device.has_float64))
    arrays = ((strides,), (problem.dtype.itemsize,), (groups, 1, 0, 0))
    reduction = walk.Problem(operator.kernels, operator.finish, shape, (2, 3), *arrays)
    # With no axis deferred, the partial states of each group lie together.
    tuning = device.tuning._replace(least_deferring=sys.maxsize, free_scratch_bytes=0)
    return plan_reduction(reduction, device._replace(tuning=tuning))


def _plan_split(problem: Problem, layout: ChannelsFirst | ChannelsLast, device: Device) -> Plan:
    """Launches that measure the groups, and then one that writes them."""
    moments, merged_bytes = _plan_moments(problem, device), problem.rows * problem.state_bytes
    measuring, write = moments.launches, layout.measured_groups(1)
    measured = _SCRATCH._replace(offset=round_up(moments.scratch_bytes, 8))
    scratch_bytes = measured.offset + merged_bytes
    if len(measuring) == 2 and measuring[0].access.dense_outputs:
        merging = layout.measured_groups(moments.scratch_bytes // merged_bytes)
        if merging.read_bytes <= (1 + _MOST_MERGED_AGAIN) * problem.input_bytes:
            measuring, write = measuring[:1], merging
            measured, scratch_bytes = _SCRATCH, moments.scratch_bytes

    pointers = (_X, measured, _NULL, _TABLE, _SCRATCH, _NULL)
    launches = [launch._replace(pointers=pointers) for launch in measuring]
    launches.append(write._replace(pointers=(_X, *_OTHER_ARRAYS, measured, _NULL)))
    return moments._replace(launches=tuple(launches), scratch_bytes=scratch_bytes)
