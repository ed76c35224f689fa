"""Turns a reduction into launches: the host's half of device/*.hpp."""

import math

from .axes import Axis, Table
from .columns import Columns, PanelGrid
from .deferral import choose_stages
from .device import LANES, Device
from .items import plan_items
from .lookahead import rows_lookahead
from .operator import Finish, Kernels
from .patterns import Teams
from .plan import (
    Arguments,
    Divisor,
    HostReal,
    ItemLoads,
    Launch,
    Plan,
    Struct,
    ceil_div,
    cut,
    pack,
    round_up,
)
from .rows import one_item_each, plan_rows, reads_streams
from .split import LONGEST_CHAIN, affordable_pieces, first_filling
from .walk import Problem, Walk

MOST_INPUTS = 32  # A switch has a bit for each.


def check_limits(problem: Problem, device: Device) -> None:
    kernels = problem.kernels
    if len(problem.strides) + kernels.indexed > MOST_INPUTS:
        raise ValueError(
            f"a reduction takes at most {MOST_INPUTS} arrays, or {MOST_INPUTS - 1} with an index, "
            f"not {len(problem.strides)}"
        )
    # Local memory holds two states for each lane of a strip, or for each sub-group.
    most_bytes = device.local_bytes // (2 * max(LANES, device.sub_groups))
    # The CPU driver allows no whole sub-group to a kernel that needs too much private memory.
    if kernels.state_bytes > most_bytes or not device.sub_groups:
        raise ValueError(
            f"the operator's state takes {kernels.state_bytes} bytes, "
            "which is more than this device has room for"
        )


def check_arguments(plan: Plan, inputs: int, outputs: int, device: Device) -> None:
    """Each input adds a pointer and several strides to a kernel's arguments."""
    others = 5  # The table, the scratch, the probe, the first work-group and the local memory.
    size = max(len(pack(one.arguments)) for one in plan.launches) + 8 * (inputs + outputs + others)
    if size > device.tuning.argument_bytes:
        raise ValueError(
            f"with {inputs} input arrays, the kernel's arguments take {size} bytes, "
            f"and this device's limit is {device.tuning.argument_bytes}"
        )


def plan_reduction(problem: Problem, device: Device) -> Plan:
    """For a problem with at least one result."""
    check_limits(problem, device)
    if device.tuning.most_merged_by_last:
        # With no second launch to pay for, a piece is worth as much as any other share.
        eager = device.tuning._replace(least_split_share=device.tuning.least_share)
        plan = _Planner(problem, device._replace(tuning=eager)).plan()
        if len(plan.launches) == 1:
            return plan
    return _Planner(problem, device).plan()


def plan_merge(
    kernels: Kernels,
    finish: Finish,
    results: int,
    pieces: int,
    count: int,
    device: Device,
    inputs: int = 1,
) -> Plan:
    """For states that are already there, `pieces` in a row for each result of `count` elements."""
    table, origin = Table(inputs + 1), (0,) * (inputs + 1)
    kept, reduced = Axis(results, (pieces, *origin[1:])), Axis(pieces, (1, *origin[1:]))
    axes = _merged_axes(table, [kept], [reduced])
    launch = _merge(kernels, finish, origin, axes, count, results, pieces, device)
    launch = kernels.completing(launch).switched(dense_outputs=True)
    return Plan((launch,), launch.read_bytes, table=())


def call_struct(origin: Arguments, finish: Finish, count: int, results: int, pieces: int) -> Struct:
    divisor = count - finish.correction if count > max(finish.correction, 0) else math.nan
    return {
        "origin": origin,
        "options": {"count": count, "divisor": HostReal.of(divisor)},
        "results": Divisor.of(results),
        "pieces": Divisor.of(pieces),
    }


def _merged_axes(table: Table, kept: list[Axis], reduced: list[Axis]) -> Struct:
    return {"kept": table.axes(kept), "reduced": table.axes(reduced)}


def _merge(
    kernels: Kernels,
    finish: Finish,
    origin: Arguments,
    axes: Struct,
    count: int,
    results: int,
    pieces: int,
    device: Device,
) -> Launch:
    name, size = kernels.name("merge"), kernels.state_bytes
    states: Struct = {"call": call_struct(origin, finish, count, results, pieces), **axes}
    if pieces <= LANES or results >= device.threads * LANES:
        launch = one_item_each(name, results, pieces, device, states | {"pieces_per_item": pieces})
    else:
        items, per_item = cut(pieces, device.sub_groups * LANES)
        sub_groups = ceil_div(items, LANES)
        arguments = states | {"pieces_per_item": per_item}
        launch = Launch(name, results, sub_groups * LANES, 2 * sub_groups * size, arguments)
    return finish.finishing(launch).moving(results * pieces * size, results * finish.result_bytes)


class _Planner:
    def __init__(self, problem: Problem, device: Device) -> None:
        self.device, self.kernels, self.finish = device, problem.kernels, problem.finish
        self.stages = choose_stages(Walk(problem, device.tuning), device)
        self.walk = walk = self.stages.walk
        self.table = Table(len(walk.origin))
        self.piece_bytes = walk.results * self.kernels.state_bytes
        self.most_pieces = affordable_pieces(walk.input_bytes, self.piece_bytes, device.tuning)

    def plan(self) -> Plan:
        walk, whole = self.walk, self.stages.whole
        dense = whole.has_dense_outputs
        first, pieces = self._first_launch()
        states = walk.results * pieces
        single_run = len(walk.reduced) - first.access.grouped_columns == 1
        first = self.kernels.reading(self.finish.finishing(first)).switched(
            dense_outputs=dense,
            single_run=single_run,
            is_split=states > whole.results,
            consecutive_positions=walk.has_consecutive_positions,
        )
        scratch_bytes = pieces * self.piece_bytes
        alone = first.moving(walk.input_bytes, walk.results * self.finish.result_bytes)
        if not first.access.is_split:
            return self._plan(alone)

        few_states = states <= self.device.tuning.most_merged_by_last
        few_states &= pieces <= LONGEST_CHAIN or not self.kernels.drifts
        if few_states and dense and first.work_group_size == LANES and walk.count == whole.count:
            with_counter = round_up(scratch_bytes, 4) + 4
            plan = self._plan(alone.switched(last_group_merges=True))
            return plan._replace(scratch_bytes=with_counter, keeps_scratch=True)

        first = first.moving(walk.input_bytes, scratch_bytes)
        plan = self._plan(first, self._second_launch(pieces).switched(dense_outputs=dense))
        return plan._replace(scratch_bytes=scratch_bytes)

    def _plan(self, *launches: Launch) -> Plan:
        launches = tuple(map(self.kernels.completing, launches))
        return Plan(launches, self.walk.touched_bytes, table=tuple(self.table.entries))

    def _first_launch(self) -> tuple[Launch, int]:
        """The launch, and into how many pieces it cuts each result."""
        pattern = self.stages.pattern
        if isinstance(pattern, ItemLoads):
            return self._by_items(pattern)
        if pattern is Teams.ROWS:
            return self._by_rows()
        return self._by_columns(pattern is Teams.GROUPED_COLUMNS)

    def _second_launch(self, pieces: int) -> Launch:
        whole = self.stages.whole
        axes = _merged_axes(self.table, *self.stages.states(pieces))
        sizes = (whole.count, whole.results, pieces * self.walk.results // whole.results)
        return _merge(self.kernels, self.finish, whole.origin, axes, *sizes, self.device)

    def _call(self, pieces: int) -> Struct:
        return call_struct(
            self.walk.origin, self.finish, self.walk.count, self.walk.results, pieces
        )

    def _runs(self, axes: list[Axis]) -> Struct:
        *outer, run = axes
        starts = self.table.axes(outer)
        return {"starts": starts, "size": Divisor.of(run.size), "step": run.input_strides}

    def _by_rows(self) -> tuple[Launch, int]:
        walk = self.walk
        drift = (walk.run.size * self.kernels.drifts, self.kernels.state_bytes)
        grid = plan_rows(walk.results, walk.count, self.device, *drift)
        pieces = grid.tasks.pieces
        arguments: Struct = {
            "call": self._call(pieces),
            "kept": self.table.axes(walk.kept),
            "runs": self._runs(walk.reduced),
            "tasks": grid.tasks,
            "ahead": rows_lookahead(walk, self.device.tuning),
        }
        launch = grid.launch(self.kernels.name("rows"), self.kernels.state_bytes, arguments)
        if walk.may_stream(self.kernels):
            streams = reads_streams(grid, walk.run.size, walk.itemsize, self.device)
            launch = launch.switched(reads_streams=streams)
        return self.walk.with_lanes_on(walk.run, launch), pieces

    def _by_columns(self, grouped: bool) -> tuple[Launch, int]:
        walk, kept = self.walk, self.walk.column
        group, down = (walk.run.size, walk.reduced[:-1]) if grouped else (1, walk.reduced)
        across = Axis(kept.size * group, (walk.run if grouped else kept).strides)
        matrices, rows = walk.results // kept.size, walk.count // group
        may_widen = walk.arrays == 1 and walk.known_stride(across) == 1
        columns = Columns(
            walk.itemsize, self.kernels.state_bytes, walk.touched_bytes, may_widen, self.device
        )

        def with_width(width: int) -> tuple[int, tuple[int, PanelGrid]]:
            grid = columns.plan_panels(
                matrices * ceil_div(across.size, width),
                rows,
                down[-1].size,
                width,
                walk.stride(down[-1]),
                rows_touch=width == across.size and walk.continues(across, down[-1]),
                may_band=self.kernels.commutative or len(down) == 1,
                most_pieces=self.most_pieces,
                drifts=self.kernels.drifts,
                may_stream=self.kernels.commutative and walk.known_stride(across) != 0,
            )
            return grid.work_groups * grid.sub_groups, (width, grid)

        widths = columns.panel_widths(matrices, across.size, group)
        width, grid = first_filling(map(with_width, widths), self.device)
        arguments: Struct = {
            "call": self._call(grid.pieces),
            "batch": self.table.axes(walk.kept[:-1]),
            "result_step": kept.strides,
            "column_step": across.input_strides,
            "runs": self._runs(down),
            "shape": grid.shape,
            "panels": Divisor.of(ceil_div(across.size, width)),
            "results": kept.size,
            "panel_results": width // group,
            "group": group,
            "rows": rows,
            "piece_rows": grid.piece_rows,
        }
        launch = grid.launch(self.kernels.name("columns"), self.kernels.state_bytes, arguments)
        launch = launch.switched(
            grouped_columns=grouped,
            sub_group_per_group=grouped and grid.merges_by_sub_group(width // group, group),
        )
        return self.walk.with_lanes_on(across, launch), grid.pieces

    def _by_items(self, loads: ItemLoads) -> tuple[Launch, int]:
        grid = plan_items(self.walk, loads, self.most_pieces, self.device)
        arguments: Struct = {
            "call": self._call(grid.pieces),
            "batch": self.table.axes(grid.batch),
            "columns": self.table.axes(grid.columns),
            "runs": self._runs(self.walk.reduced),
            "tasks": grid.strips.tasks,
            "piece_size": grid.piece_size,
            "ahead": grid.ahead,
        }
        launch = grid.strips.launch(self.kernels.name("items"), 0, arguments)
        launch = launch._replace(prefetches=any(grid.ahead.size))
        launch = launch.switched(
            lane_stride=0, run_size=grid.known_run, item_loads=loads, team_lanes=grid.team_lanes
        )
        if loads is not ItemLoads.GATHERED:
            lanes = self.walk.run if loads is ItemLoads.TRANSPOSED else self.walk.column
            launch = self.walk.with_lanes_on(lanes, launch)
        return launch, grid.pieces
