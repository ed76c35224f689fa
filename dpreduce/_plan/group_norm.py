"""Plans GroupNorm on dense samples: the host's half of group_norm/*.hpp."""

import math
from typing import NamedTuple, Self

import numpy as np

from .columns import PanelGrid, most_slots, panel_width, plan_panels
from .device import LANES, Device
from .plan import (
    MOMENTS_FIELDS,
    Access,
    Arguments,
    Divisor,
    HostReal,
    ItemLoads,
    Plan,
    ceil_div,
    cut,
)
from .rows import RowGrid, one_item_each, plan_rows
from .split import affordable_pieces


class Problem(NamedTuple):
    samples: int
    groups: int
    group_channels: int
    positions: int
    channels_last: bool
    x_sample_stride: int
    y_sample_stride: int
    dtype: np.dtype
    weight_dtype: np.dtype | None = None
    bias_dtype: np.dtype | None = None
    with_stats: bool = False
    eps: float = 1e-5
    activation: str | None = None

    @property
    def rows(self) -> int:
        """Groups of all samples."""
        return self.samples * self.groups

    @property
    def group_size(self) -> int:
        return self.group_channels * self.positions

    @property
    def groups_are_contiguous(self) -> bool:
        return not self.channels_last or self.groups == 1

    @property
    def state_bytes(self) -> int:
        """Of a MomentsState."""
        return len(MOMENTS_FIELDS) * max(self.dtype.itemsize, 4)

    @property
    def input_bytes(self) -> int:
        return self.rows * self.group_size * self.dtype.itemsize

    def kernel(self, *words: str | None) -> str:
        return "_".join(filter(None, ("group_norm", *words, self.dtype.name)))


class Epsilon(NamedTuple):
    factor: HostReal
    half_exponent: int

    @classmethod
    def of(cls, eps: float) -> Self:
        half_exponent = (math.frexp(eps)[1] - 1) // 2 if eps else -2000  # Below every variance.
        return cls(HostReal.of(math.ldexp(eps, -2 * half_exponent)), half_exponent)


def plan_group_norm(problem: Problem, device: Device) -> Plan:
    plan = _plan_by_layout(problem, device)
    dtypes = (problem.weight_dtype, problem.bias_dtype)
    switches = {
        "absent_arrays": _bits(*(dtype is None for dtype in dtypes), not problem.with_stats),
        "half_arrays": _bits(*(dtype == np.float16 for dtype in dtypes)),
    }
    return plan._replace(launches=tuple(launch.switched(**switches) for launch in plan.launches))


def _bits(*flags: bool) -> int:
    return sum(flag << number for number, flag in enumerate(flags))


def _plan_by_layout(problem: Problem, device: Device) -> Plan:
    shape = (
        Divisor.of(problem.groups),
        Divisor.of(problem.group_channels),
        Divisor.of(problem.positions),
        problem.x_sample_stride,
        problem.y_sample_stride,
        Epsilon.of(problem.eps),
    )
    if _has_small_groups(problem, device):
        return _plan_small(problem, shape, device)
    if problem.channels_last:
        return _plan_channels_last(problem, shape, device)
    grid = plan_rows(problem.rows, problem.group_size, device)
    return _passes(problem, "channels_first", grid, grid.tasks.pieces, (shape, grid.tasks))


def _passes(
    problem: Problem, layout: str, grid: RowGrid | PanelGrid, parts: int, arguments: Arguments
) -> Plan:
    """One launch, or two if each group is measured in several parts."""
    size, data = problem.state_bytes, problem.input_bytes
    normalise = grid.launch(problem.kernel(layout, problem.activation), size, arguments)
    if parts == 1:
        return Plan((normalise.moving(data, data),), data)
    measure = grid.launch(problem.kernel(layout, "moments"), size, arguments)
    scratch = problem.rows * parts * size
    launches = (measure.moving(data, scratch), normalise.moving(data + scratch, data))
    return Plan(launches, data, scratch)


def _transposes(problem: Problem, device: Device) -> bool:
    fits = problem.group_size <= device.tuning.most_transposed_group
    return fits and problem.groups_are_contiguous and problem.rows >= LANES


def _has_small_groups(problem: Problem, device: Device) -> bool:
    if problem.groups_are_contiguous:
        return problem.group_size <= device.tuning.most_alone or _transposes(problem, device)
    sample_size = problem.groups * problem.group_size
    return (
        problem.group_size <= device.tuning.most_alone
        and sample_size <= device.tuning.most_small_sample
    )


def _plan_small(problem: Problem, shape: Arguments, device: Device) -> Plan:
    channels = problem.groups * problem.group_channels
    strides = (1, channels) if problem.channels_last else (problem.positions, 1)
    run = problem.group_size if problem.groups_are_contiguous else problem.group_channels
    access = Access(
        run_size=device.tuning.known_run(run, problem.rows * problem.group_size),
        item_loads=ItemLoads.TRANSPOSED if _transposes(problem, device) else ItemLoads.GATHERED,
        single_run=problem.groups_are_contiguous,
    )
    kernel, arguments = problem.kernel("small", problem.activation), (shape, problem.rows, *strides)
    launch = one_item_each(kernel, problem.rows, problem.group_size, device, arguments)
    data = problem.input_bytes
    return Plan((launch._replace(access=access).moving(data, data),), data)


def _plan_channels_last(problem: Problem, shape: Arguments, device: Device) -> Plan:
    tuning = device.tuning
    tuning = tuning._replace(
        least_line_bytes=tuning.mapped_line_bytes, panel_slots=tuning.mapped_columns
    )
    device = device._replace(tuning=tuning)
    group_channels = problem.group_channels
    channels = problem.groups * group_channels
    sizes = (problem.dtype.itemsize, problem.state_bytes)
    slots = most_slots(problem.state_bytes, device)
    if group_channels > slots:
        windows, width = cut(group_channels, ceil_div(group_channels, slots), LANES)
        panel_groups = 1
    else:
        most = affordable_pieces(problem.input_bytes, problem.rows * problem.state_bytes)
        across = (problem.samples, channels, group_channels)
        windows, width = 1, panel_width(*across, *sizes, problem.input_bytes, most, device)
        panel_groups = width // group_channels
    panels = ceil_div(problem.groups, panel_groups)
    count = problem.samples * panels * windows
    piece_bytes = problem.rows * windows * problem.state_bytes
    most = affordable_pieces(problem.input_bytes, piece_bytes)
    grid = plan_panels(
        count,
        problem.positions,
        problem.positions,
        width,
        width == channels,
        True,
        *sizes,
        most,
        device,
    )

    parts = grid.pieces * windows
    # A sub-group that merges one group spends four steps on shuffles; lanes that merge one each
    # spend a step on every state, and gather it.
    states = max(group_channels, parts)
    rounds = ceil_div(panel_groups, grid.sub_groups)
    lane_per_group = 2 * states * ceil_div(rounds, LANES) < (ceil_div(states, LANES) + 4) * rounds
    arguments = (
        shape,
        grid.shape,
        Divisor.of(grid.pieces),
        Divisor.of(windows),
        Divisor.of(panels),
        panel_groups,
        width,
        grid.piece_rows,
        lane_per_group,
    )
    return _passes(problem, "channels_last", grid, parts, arguments)
