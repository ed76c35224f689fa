"""Plans a reduction: the host's half of device/*.hpp."""

import math
from typing import NamedTuple

from .._device import LANES, Device
from .axes import Axis, Shape, Table, dense_strides, simplify
from .columns import panel_width, plan_panels
from .plan import Access, Arguments, Divisor, HostReal, ItemLoads, Launch, Plan, ceil_div, cut, round_up
from .rows import deal_out, one_item_each, plan_rows
from .split import MOST_PER_ITEM, affordable_pieces, count_pieces


class Kernels(NamedTuple):
    """What planning needs to know of an operator."""

    operation: str
    types: str
    merge_types: str
    state_bytes: int
    commutative: bool = True
    indexed: bool = False

    def name(self, pattern: str) -> str:
        types = self.merge_types if pattern == "merge" else self.types
        return f"{self.operation}_{pattern}_{types}"


class Finish(NamedTuple):
    """What becomes of each result's state."""

    variant: int = 0
    correction: float = 0
    narrowed_bytes: int = 0
    keeps_states: bool = False
    result_bytes: int = 0
    """Of all outputs together, for one result."""


class Problem(NamedTuple):
    kernels: Kernels
    finish: Finish
    shape: Shape
    axes: tuple[int, ...]
    strides: tuple[Shape, ...]
    """Of each input array, broadcast to `shape`."""
    itemsizes: tuple[int, ...]
    output_strides: Shape
    """One for each axis of `shape`; zero on those that are reduced."""


def plan_reduction(problem: Problem, device: Device) -> Plan:
    """For a problem with at least one result."""
    if device.tuning.most_merged_by_last:
        # With no second launch to pay for, a piece is worth as much as any other share.
        eager = device.tuning._replace(least_split_share=device.tuning.least_share)
        plan = _Planner(problem, device._replace(tuning=eager)).plan()
        if len(plan.launches) == 1:
            return plan
    return _Planner(problem, device).plan()


def plan_merge(
    kernels: Kernels, finish: Finish, results: int, pieces: int, count: int, device: Device
) -> Plan:
    """For states that are already there, `pieces` in a row for each result of `count` elements."""
    call = ((0, 0), _options(finish, count), Divisor.of(results), Divisor.of(pieces))
    access = Access(0, 0, True, finish.narrowed_bytes, finish.keeps_states, finish.variant)
    kept = Table().axes([], 2)
    launch = _merge(kernels, call, kept, results, pieces, device)._replace(access=access)
    input_bytes = results * pieces * kernels.state_bytes
    return Plan((launch.moving(input_bytes, results * finish.result_bytes),), input_bytes, table=())


def _options(finish: Finish, count: int) -> Arguments:
    divisor = count - finish.correction if count > max(finish.correction, 0) else math.nan
    return (count, HostReal.of(divisor))


def _merge(
    kernels: Kernels, call: Arguments, kept: Arguments, results: int, pieces: int, device: Device
) -> Launch:
    name = kernels.name("merge")
    if pieces <= LANES or results >= device.threads * LANES:
        return one_item_each(name, results, pieces, device, (call, kept, pieces))
    items, per_item = cut(pieces, device.sub_groups * LANES)
    sub_groups = ceil_div(items, LANES)
    local_bytes = 2 * sub_groups * kernels.state_bytes
    return Launch(name, results, sub_groups * LANES, local_bytes, (call, kept, per_item))


class _Planner:
    def __init__(self, problem: Problem, device: Device) -> None:
        self.problem, self.device, self.kernels = problem, device, problem.kernels
        shape = problem.shape
        self.count = math.prod(shape[axis] for axis in problem.axes)
        self.results = math.prod(n for axis, n in enumerate(shape) if axis not in problem.axes)
        distinct_bytes = [
            itemsize * math.prod(n for n, stride in zip(shape, strides, strict=True) if stride)
            for strides, itemsize in zip(problem.strides, problem.itemsizes, strict=True)
        ]
        self.input_bytes = sum(distinct_bytes)
        largest = distinct_bytes.index(max(distinct_bytes))
        self.itemsize = problem.itemsizes[largest]

        # Positions count as one more input, which no load ever reads.
        positions = [dense_strides(shape, problem.axes)] if self.kernels.indexed else []
        self.first_array, self.lead = len(positions), len(positions) + largest
        columns = [*positions, *problem.strides, problem.output_strides]
        self.width = len(columns)
        axes = [Axis(size, tuple(strides)) for size, *strides in zip(shape, *columns, strict=True)]
        self.origin, self.kept, self.reduced = simplify(
            [axis for i, axis in enumerate(axes) if i not in problem.axes],
            [axes[i] for i in problem.axes if self.count] or [Axis(1, (0,) * self.width)],
            self.lead if self.count > 1 else -1,  # A copy follows its output: scatters are dearest.
            flips_kept=self.count > LANES,
            may_permute=self.kernels.commutative,
            may_flip=self.kernels.commutative and not self.kernels.indexed,
        )
        self.table = Table()

    def plan(self) -> Plan:
        first, pieces = self._first_launch()
        output_bytes = self.results * self.problem.finish.result_bytes
        if pieces == 1:
            launch = first.moving(self.input_bytes, output_bytes)
            return Plan((launch,), self.input_bytes, 0, tuple(self.table.entries))

        states = self.results * pieces
        scratch_bytes = states * self.kernels.state_bytes
        alone = first.work_group_size == LANES and first.access.dense_outputs
        if alone and states <= self.device.tuning.most_merged_by_last:
            access = first.access._replace(is_split=True, last_group_merges=True)
            launch = first._replace(access=access).moving(self.input_bytes, output_bytes)
            with_counter = round_up(scratch_bytes, 4) + 4
            table = tuple(self.table.entries)
            return Plan((launch,), self.input_bytes, with_counter, table, keeps_scratch=True)

        first = first._replace(access=first.access._replace(is_split=True))
        kept = self.table.axes(self.kept, self.width)
        merge = _merge(self.kernels, self._call(pieces), kept, self.results, pieces, self.device)
        launches = (
            first.moving(self.input_bytes, scratch_bytes),
            merge._replace(access=self._access()).moving(scratch_bytes, output_bytes),
        )
        return Plan(launches, self.input_bytes, scratch_bytes, tuple(self.table.entries))

    def _first_launch(self) -> tuple[Launch, int]:
        """Lays the lanes along the axis that is innermost in memory, if it is long enough."""
        run, column, tuning = self.reduced[-1], self.kept[-1], self.device.tuning
        run_step, column_step = (abs(axis.strides[self.lead]) or math.inf for axis in (run, column))
        few_results = self.results < LANES // 2
        if column_step < run_step or run.size == 1:
            matrix_bytes = self.count * column.size * self.itemsize
            is_short = self.count <= tuning.most_side_by_side
            is_small = matrix_bytes <= tuning.small_matrix_bytes
            if column.size >= LANES and (is_short or (is_small and self._fills_device())):
                return self._by_items(ItemLoads.SIDE_BY_SIDE)
            worth_a_panel = not is_short and column.size * run.size >= LANES * LANES
            if worth_a_panel and (column.size >= LANES // 2 or self._rows_touch()):
                return self._by_columns()
        elif run.size > max(tuning.most_alone, tuning.most_transposed):
            return self._by_rows()
        elif self._is_near(column) and column.size >= LANES and column_step * run.size <= 24:
            return self._by_items(ItemLoads.SIDE_BY_SIDE)
        elif self._is_near(run) and run.size <= tuning.most_transposed and not few_results:
            return self._by_items(ItemLoads.TRANSPOSED)
        elif self._is_near(run) and run.size >= LANES and few_results:
            return self._by_rows()
        return self._by_items(ItemLoads.GATHERED)

    def _fills_device(self) -> bool:
        """Whether there are results enough for an item each, or elements too few to matter."""
        few_elements = self.results * self.count <= self.device.tuning.least_share
        return few_elements or self.results >= 2 * self.device.threads * LANES

    def _common_stride(self, axis: Axis) -> int:
        """The stride of all arrays that are not broadcast along `axis`; zero if they differ."""
        lead = axis.strides[self.lead]
        return lead if all(s in (0, lead) for s in axis.input_strides[self.first_array :]) else 0

    def _is_near(self, axis: Axis) -> bool:
        """Whether a kernel can be built for lanes on this axis."""
        stride = self._common_stride(axis)
        most = self.device.tuning.most_known_stride
        return 0 < stride <= most or (stride == -1 and most > 1)

    def _rows_touch(self) -> bool:
        """Whether several rows may be read as one long line."""
        column, arrays = self.kept[-1], slice(self.first_array, -1)
        next_row = tuple(stride * column.size for stride in column.strides[arrays])
        return self.kernels.commutative and self.reduced[-1].strides[arrays] == next_row

    def _call(self, pieces: int) -> Arguments:
        return (self.origin, _options(self.problem.finish, self.count), Divisor.of(self.results), Divisor.of(pieces))

    def _runs(self) -> Arguments:
        *starts, run = self.reduced
        return (self.table.axes(starts, self.width), Divisor.of(run.size), run.input_strides)

    def _access(self, lanes: Axis | None = None) -> Access:
        finish = self.problem.finish
        sizes = tuple(axis.size for axis in self.kept)
        in_order = tuple(axis.strides[-1] for axis in self.kept) == dense_strides(
            sizes, range(len(sizes))
        )
        dense = self.results == 1 or (in_order and self.origin[-1] == 0)
        stride = self._common_stride(lanes) if lanes and self._is_near(lanes) else 0
        strides = lanes.input_strides if lanes and stride else ()
        broadcast = sum(1 << i for i, s in enumerate(strides) if s == 0 and i >= self.first_array)
        return Access(
            stride, broadcast, dense, finish.narrowed_bytes, finish.keeps_states, finish.variant, single_run=len(self.reduced) == 1
        )

    def _by_rows(self) -> tuple[Launch, int]:
        grid = plan_rows(self.results, self.count, self.device)
        pieces = grid.tasks.pieces
        kept = self.table.axes(self.kept, self.width)
        arguments = (self._call(pieces), kept, self._runs(), grid.tasks)
        launch = grid.launch(self.kernels.name("rows"), self.kernels.state_bytes, arguments)
        return launch._replace(access=self._access(self.reduced[-1])), pieces

    def _by_columns(self) -> tuple[Launch, int]:
        *batch, column = self.kept
        matrices = self.results // column.size
        sizes = (self.itemsize, self.kernels.state_bytes)
        width = panel_width(matrices, column.size, 1, *sizes, self.input_bytes, self.device)
        panels = ceil_div(column.size, width)
        grid = plan_panels(
            matrices * panels,
            self.count,
            self.reduced[-1].size,
            width,
            panels == 1 and self._rows_touch(),
            self.kernels.commutative or len(self.reduced) == 1,
            *sizes,
            affordable_pieces(self.input_bytes, self.results * self.kernels.state_bytes),
            self.device,
        )
        arguments = (
            self._call(grid.pieces),
            self.table.axes(batch, self.width),
            column.strides,
            self._runs(),
            grid.shape,
            Divisor.of(panels),
            column.size,
            width,
            grid.piece_rows,
        )
        launch = grid.launch(self.kernels.name("columns"), self.kernels.state_bytes, arguments)
        return launch._replace(access=self._access(column)), grid.pieces

    def _by_items(self, loads: ItemLoads) -> tuple[Launch, int]:
        device, run = self.device, self.reduced[-1]
        split = len(self.kept) - 1 if loads is ItemLoads.SIDE_BY_SIDE else 0
        batch, columns = self.kept[:split], self.kept[split:]
        width = math.prod(axis.size for axis in columns)
        lines = self.results // width
        known_run = run.size if run.size <= device.tuning.most_known_run else 0

        most = affordable_pieces(self.input_bytes, self.results * self.kernels.state_bytes)
        strips = lines * ceil_div(width, LANES)
        pieces = count_pieces(strips, self.count * min(width, LANES), device, most)
        if loads is ItemLoads.GATHERED and width < LANES // 2 and self.count > 4 * LANES:
            pieces = min(pieces * LANES // width, ceil_div(self.count, 2 * LANES))
        pieces = max(pieces, ceil_div(self.count, MOST_PER_ITEM))
        pieces, piece_size = cut(max(self.count, 1), pieces, known_run or 1)
        if loads is ItemLoads.GATHERED:
            width *= pieces
        else:
            lines *= pieces

        # Where the lanes lie far apart, the next line finds their cache lines if tasks are short.
        task_strips = device.tuning.least_share // (LANES * piece_size)
        if batch and not self._is_near(columns[-1]):
            task_strips = min(task_strips, LANES)
        if device.tuning.few_registers:
            task_strips = 1
        _, span = cut(width, ceil_div(width, LANES * max(task_strips, 1)), LANES)
        grid = deal_out(lines, width, span, span, span * piece_size, device)

        arguments = (
            self._call(pieces),
            self.table.axes(batch, self.width),
            self.table.axes(columns, self.width),
            self._runs(),
            grid.tasks,
            piece_size,
            self._prefetch_distance() if pieces == 1 else 0,
        )
        launch = grid.launch(self.kernels.name("items"), 0, arguments)
        lanes = {ItemLoads.GATHERED: None, ItemLoads.TRANSPOSED: run}.get(loads, columns[-1])
        access = self._access(lanes)._replace(run_size=known_run, item_loads=loads)
        return launch._replace(access=access), pieces

    def _prefetch_distance(self) -> int:
        """In elements; zero unless results in order take small blocks of dense inputs in order."""
        *outer, column = self.kept
        if column.strides[self.lead] == 1:
            order, block = [*outer, *self.reduced, column], self.count * column.size
        else:
            order, block = [*self.kept, *self.reduced], self.count * LANES
        dense = dense_strides(tuple(axis.size for axis in order), range(len(order)))
        in_order = all(
            axis.size == 1 or set(axis.input_strides[self.first_array :]) == {stride}
            for axis, stride in zip(order, dense, strict=True)
        )
        tuning = self.device.tuning
        small = block * self.itemsize <= tuning.small_matrix_bytes
        return block + tuning.prefetch_bytes // self.itemsize if in_order and small else 0
