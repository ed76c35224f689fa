"""The forward pass: one launch that measures and writes, or a reduction and then the writing."""

import sys

from .. import walk
from ..builtins import Request, statistic
from ..device import Device
from ..plan import Divisor, Launch, Plan, Pointer, Struct, round_up
from ..reduction import plan_reduction
from ..teams import plan_teams
from .channels_first import ChannelsFirst
from .channels_last import ChannelsLast
from .problem import Problem
from .small_groups import has_small_groups, plan_small_groups

# A call has x, y, weight, bias, pre_bias, mean and rstd; with a reduction, the others follow.
*_ARRAYS, _TABLE, _SCRATCH, _NULL = map(Pointer, range(10))
_X, _PRE_BIAS = _ARRAYS[0], _ARRAYS[4]

# Partial states get a launch to merge them, if the writing work-groups would otherwise read more of
# them than this share of the input.
_MOST_MERGED_AGAIN = 0.025


def plan_group_norm(problem: Problem, device: Device) -> Plan:
    if has_small_groups(problem, device):
        return Plan((plan_small_groups(problem, device),), problem.input_bytes)
    layout = (ChannelsLast if problem.channels_last else ChannelsFirst)(problem, device)
    if whole := layout.whole_groups():
        return Plan((whole,), problem.input_bytes)
    return _plan_split(problem, layout, device)


def _plan_moments(problem: Problem, device: Device) -> Plan:
    """The reduction that `moments` would run. It leaves a state for each group, in their order.

    With a pre_bias, it leaves one for each channel.
    """
    shape = _, groups, width, positions = problem[:4]
    if problem.channels_last:
        strides = (problem.x_sample_stride, width, 1, groups * width)
    else:
        strides = (problem.x_sample_stride, width * positions, positions, 1)
    axes = (3,) if problem.pre_bias else (2, 3)
    places = (groups * width, width, 1, 0) if problem.pre_bias else (groups, 1, 0, 0)
    operator = statistic(Request("moments", problem.dtype, device.has_float64))
    arrays = ((strides,), (problem.dtype.itemsize,), places)
    reduction = walk.Problem(operator.kernels, operator.finish, shape, axes, *arrays)
    # With no axis deferred, the partial states of each result lie together.
    tuning = device.tuning._replace(least_deferring=sys.maxsize, free_scratch_bytes=0)
    return plan_reduction(reduction, device._replace(tuning=tuning))


def _merge_channels(problem: Problem, states: int, device: Device) -> Launch:
    """For channels that have so many `states` each."""
    arguments: Struct = {"shape": problem.shape(), "states": Divisor.of(states)}
    each, size = problem.group_channels * states, problem.state_bytes
    launch = plan_teams(problem.kernel("merge"), arguments, problem.rows, each, size, device)
    launch = launch.moving(problem.rows * each * size, problem.rows * size)
    return problem.switched(launch, is_split=states > 1)


def _plan_split(problem: Problem, layout: ChannelsFirst | ChannelsLast, device: Device) -> Plan:
    """Launches that measure the groups, and then one that writes them."""
    moments, group_bytes = _plan_moments(problem, device), problem.rows * problem.state_bytes
    merged_bytes = group_bytes * (problem.group_channels if problem.pre_bias else 1)
    measuring, states = moments.launches, 1
    measured = _SCRATCH._replace(offset=round_up(moments.scratch_bytes, 8))
    if len(measuring) == 2 and measuring[0].access.dense_outputs:
        pieces = moments.scratch_bytes // merged_bytes
        most_read = (1 + _MOST_MERGED_AGAIN) * problem.input_bytes
        if problem.pre_bias or layout.measured_groups(pieces).read_bytes <= most_read:
            measuring, states, measured = measuring[:1], pieces, _SCRATCH
    scratch_bytes = measured.offset + states * merged_bytes

    pointers = (_X, measured, _NULL, _TABLE, _SCRATCH, _NULL)
    launches = [launch._replace(pointers=pointers) for launch in measuring]
    if problem.pre_bias:
        of_channels, measured = measured, _SCRATCH._replace(offset=scratch_bytes)
        merge = _merge_channels(problem, states, device)
        launches.append(merge._replace(pointers=(_PRE_BIAS, of_channels, measured, _NULL)))
        states, scratch_bytes = 1, scratch_bytes + group_bytes
    launches.append(layout.measured_groups(states)._replace(pointers=(*_ARRAYS, measured, _NULL)))
    return moments._replace(launches=tuple(launches), scratch_bytes=scratch_bytes)
