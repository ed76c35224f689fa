"""Plans GroupNorm on dense samples: the host's half of group_norm/*.hpp."""

import math
from typing import NamedTuple, Self

import numpy as np

from .._device import LANES, Device
from .columns import PanelGrid, most_slots, panel_width, plan_panels
from .plan import Arguments, Divisor, HostReal, Plan, ceil_div, cut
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
    weight_is_half: bool = False
    bias_is_half: bool = False
    eps: float = 1e-5
    activation: str | None = None

    @property
    def state_bytes(self) -> int:
        """Of a MomentsState."""
        return 6 * max(self.dtype.itemsize, 4)

    @property
    def input_bytes(self) -> int:
        return (
            self.samples * self.groups * self.group_channels * self.positions * self.dtype.itemsize
        )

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
    shape = (
        Divisor.of(problem.groups),
        Divisor.of(problem.group_channels),
        Divisor.of(problem.positions),
        problem.x_sample_stride,
        problem.y_sample_stride,
        problem.weight_is_half,
        problem.bias_is_half,
        Epsilon.of(problem.eps),
    )
    if problem.group_channels * problem.positions <= device.tuning.most_alone:
        return _plan_tiny(problem, shape, device)
    if problem.channels_last:
        return _plan_channels_last(problem, shape, device)
    rows = problem.samples * problem.groups
    grid = plan_rows(rows, problem.group_channels * problem.positions, device)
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
    scratch = problem.samples * problem.groups * parts * size
    launches = (measure.moving(data, scratch), normalise.moving(data + scratch, data))
    return Plan(launches, data, scratch)


def _plan_tiny(problem: Problem, shape: Arguments, device: Device) -> Plan:
    rows = problem.samples * problem.groups
    channels = problem.groups * problem.group_channels
    strides = (1, channels) if problem.channels_last else (problem.positions, 1)
    kernel = problem.kernel("tiny", problem.activation)
    elements, data = problem.group_channels * problem.positions, problem.input_bytes
    launch = one_item_each(kernel, rows, elements, device, (shape, rows, *strides))
    return Plan((launch.moving(data, data),), data)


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
        windows, width = (
            1,
            panel_width(
                problem.samples, channels, group_channels, *sizes, problem.input_bytes, device
            ),
        )
        panel_groups = width // group_channels
    panels = ceil_div(problem.groups, panel_groups)
    count = problem.samples * panels * windows
    piece_bytes = problem.samples * problem.groups * windows * problem.state_bytes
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
