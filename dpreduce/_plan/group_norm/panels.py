"""Cuts samples into panels of channels: the host's half of group_norm/panel_tasks.hpp."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from ..columns import Columns, PanelGrid
from ..device import LANES, Device
from ..plan import Divisor, Launch, Struct, ceil_div, round_up
from ..split import count_pieces, fills, first_filling
from .problem import Problem, stays_in_cache


class PanelTasks(NamedTuple):
    grid: PanelGrid
    panels: int
    width: int
    groups: int
    """The most that a panel has a part of."""
    stays_in_cache: bool = False
    """From the first pass to the second."""

    @property
    def sub_groups(self) -> int:
        return self.grid.work_groups * self.grid.sub_groups

    @property
    def struct(self) -> Struct:
        return {
            "shape": self.grid.shape,
            "panels": Divisor.of(self.panels),
            "pieces": Divisor.of(self.grid.pieces),
            "panel_width": self.width,
            "piece_rows": self.grid.piece_rows,
        }

    def launch(self, kernel: str, problem: Problem, arguments: Struct, states: int = 0) -> Launch:
        """If earlier launches have measured the groups, each has left so many `states`."""
        merged = max(min(problem.group_channels, self.width), states)
        launch = self.grid.launch(kernel, problem.state_bytes, arguments)
        return launch.switched(
            sub_group_per_group=self.grid.merges_by_sub_group(self.groups, merged)
        )


def _columns(problem: Problem, sub_groups: int, device: Device) -> Columns:
    tuning = device.tuning._replace(
        least_line_bytes=device.tuning.mapped_line_bytes,
        panel_slots=device.tuning.mapped_columns,
        sub_groups=sub_groups,
    )
    sizes = (problem.dtype.itemsize, problem.state_bytes, problem.input_bytes)
    return Columns(*sizes, problem.channels_touch, device._replace(tuning=tuning))


def _tasks(problem: Problem, columns: Columns, width: int, most_pieces: int) -> PanelTasks:
    panels, rows = ceil_div(problem.channels, width), problem.positions
    grid = columns.plan_panels(
        problem.samples * panels,
        rows,
        rows,
        width,
        problem.channels,
        rows_touch=panels == 1 and problem.channels_touch,
        may_band=True,
        most_pieces=most_pieces,
    )
    size = problem.group_channels
    groups = min(ceil_div(width, size) + (width % size > 0), problem.groups)
    return PanelTasks(grid, panels, width, groups)


def _whole_widths(problem: Problem, narrowest: int, widest: int) -> Iterator[int]:
    """Those of panels of whole groups, each about half of the one before."""
    groups, size = problem.groups, problem.group_channels
    whole_strips = LANES // math.gcd(size, LANES)
    while True:
        if groups * size <= widest:
            yield groups * size
        half = ceil_div(groups, 2)
        half = round_up(half, whole_strips) if half > whole_strips else half
        if half == groups or half * size < narrowest:
            return
        groups = half


def whole_panels(problem: Problem, read_twice: int, device: Device) -> PanelTasks | None:
    """Panels of whole groups: the widest that fill the device and, if any can, stay in cache.

    There are none if the groups are better cut into pieces.
    """
    itemsize, is_small = problem.dtype.itemsize, problem.is_small(device)
    columns = _columns(problem, device.tuning.holding_sub_groups, device)
    narrowest = LANES if is_small else device.tuning.least_measured_panel_bytes // itemsize
    widths = _whole_widths(problem, narrowest, columns.slots)
    choices = [_tasks(problem, columns, width, 1) for width in widths]
    usable = [tasks for tasks in choices if fills(tasks.sub_groups, device)]
    if choices and not usable:
        most = choices[-1].sub_groups
        share = problem.input_bytes // itemsize // most
        usable = choices[-1:] if is_small or count_pieces(most, share, device) == 1 else []
    for tasks in usable:
        if stays_in_cache(tasks.grid.sub_groups, read_twice, tasks.grid.work_groups, device):
            return tasks._replace(stays_in_cache=True)
    return usable[0] if usable else None


def split_panels(problem: Problem, piece_bytes: int, device: Device) -> PanelTasks:
    """Panels that fill the device. Each piece moves `piece_bytes`, and all 1% of x at most."""
    columns = _columns(problem, device.tuning.sub_groups, device)
    most_pieces = max(problem.input_bytes // 100 // piece_bytes, 1)
    widths = columns.panel_widths(problem.samples, problem.channels, 1)
    choices = (_tasks(problem, columns, width, most_pieces) for width in widths)
    return first_filling(((tasks.sub_groups, tasks) for tasks in choices), device)
