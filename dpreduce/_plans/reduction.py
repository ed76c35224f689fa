"""Plans a reduction: the host's half of device/reduce.hpp."""

import math
from typing import NamedTuple

from .._device import LANES, Device
from .axes import Axis, Shape, Table, c_strides, simplify
from .columns import panel_width, plan_panels
from .plan import Access, Arguments, Divisor, HostReal, Launch, Plan, ceil_div, cut
from .rows import one_item_each, plan_rows
from .split import MOST_PER_ITEM, affordable_pieces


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
    return _Planner(problem, device).plan()


def plan_merge(
    kernels: Kernels, finish: Finish, results: int, pieces: int, count: int, device: Device
) -> Plan:
    """For states that are already there, `pieces` in a row for each result of `count` elements."""
    call = ((0, 0), _options(finish, count), Divisor.of(pieces))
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
        return one_item_each(name, results, pieces, device, (call, kept, results, pieces))
    items, per_item = cut(pieces, device.sub_groups * LANES)
    sub_groups = ceil_div(items, LANES)
    local_bytes = 2 * sub_groups * kernels.state_bytes
    return Launch(name, results, sub_groups * LANES, local_bytes, (call, kept, results, per_item))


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
        positions = [c_strides(shape, problem.axes)] if self.kernels.indexed else []
        self.first_array, self.lead = len(positions), len(positions) + largest
        columns = [*positions, *problem.strides, problem.output_strides]
        self.width = len(columns)
        axes = [Axis(size, tuple(strides)) for size, *strides in zip(shape, *columns, strict=True)]
        self.origin, self.kept, self.reduced = simplify(
            [axis for i, axis in enumerate(axes) if i not in problem.axes],
            [axes[i] for i in problem.axes if self.count] or [Axis(1, (0,) * self.width)],
            self.lead,
            may_permute=self.kernels.commutative,
            may_flip=self.kernels.commutative and not self.kernels.indexed,
        )
        self.table = Table()

    def plan(self) -> Plan:
        first, pieces = self._first_launch()
        output_bytes = self.results * self.problem.finish.result_bytes
        scratch_bytes = self.results * pieces * self.kernels.state_bytes if pieces > 1 else 0
        launches = [first.moving(self.input_bytes, scratch_bytes or output_bytes)]
        if pieces > 1:
            kept = self.table.axes(self.kept, self.width)
            merge = _merge(
                self.kernels, self._call(pieces), kept, self.results, pieces, self.device
            )
            launches.append(
                merge._replace(access=self._access()).moving(scratch_bytes, output_bytes)
            )
        return Plan(tuple(launches), self.input_bytes, scratch_bytes, tuple(self.table.entries))

    def _first_launch(self) -> tuple[Launch, int]:
        """Lays the lanes along a long contiguous axis, or else where they gather best."""
        run, column = self.reduced[-1], self.kept[-1]
        short = self.device.tuning.most_alone
        if self._is_contiguous(run) and run.size > short:
            return self._by_rows()
        wide = column.size >= LANES // 2
        worth_a_panel = self.count > 1 and column.size * self.count >= LANES * LANES
        if worth_a_panel and self._is_contiguous(column) and (wide or self._rows_touch()):
            return self._by_columns()
        enough_results = self.results >= self.device.threads * LANES
        if self.count <= short or (
            run.size <= short and enough_results and self.count <= MOST_PER_ITEM
        ):
            return self._by_items()
        if wide and 0 < column.strides[self.lead] < abs(run.strides[self.lead]):
            return self._by_columns()
        if run.size < LANES and self.kernels.commutative:
            self.reduced.sort(key=lambda axis: axis.size)
        return self._by_rows()

    def _common_stride(self, axis: Axis) -> int:
        """The stride of all arrays that are not broadcast along `axis`; zero if they differ."""
        lead = axis.strides[self.lead]
        return lead if all(s in (0, lead) for s in axis.input_strides[self.first_array :]) else 0

    def _is_contiguous(self, axis: Axis) -> bool:
        return self._common_stride(axis) == 1

    def _rows_touch(self) -> bool:
        """Whether several rows may be read as one long line."""
        column, arrays = self.kept[-1], slice(self.first_array, -1)
        next_row = tuple(stride * column.size for stride in column.strides[arrays])
        return self.kernels.commutative and self.reduced[-1].strides[arrays] == next_row

    def _rows_are_packed(self) -> bool:
        """Whether each result has one contiguous run, right after that of the result before."""
        run = self.reduced[-1]
        single = len(self.kept) == len(self.reduced) == 1
        contiguous = all(stride == 1 for stride in run.input_strides[self.first_array :])
        return single and contiguous and self._common_stride(self.kept[0]) == run.size

    def _call(self, pieces: int) -> Arguments:
        return (self.origin, _options(self.problem.finish, self.count), Divisor.of(pieces))

    def _runs(self) -> Arguments:
        *starts, run = self.reduced
        return (self.table.axes(starts, self.width), Divisor.of(run.size), run.input_strides)

    def _access(self, lanes: Axis | None = None) -> Access:
        finish = self.problem.finish
        sizes = tuple(axis.size for axis in self.kept)
        in_order = tuple(axis.strides[-1] for axis in self.kept) == c_strides(
            sizes, range(len(sizes))
        )
        dense = self.results == 1 or (in_order and self.origin[-1] == 0)
        stride = 0 if lanes is None else self._common_stride(lanes)
        if stride != 1 and abs(stride) > self.device.tuning.most_known_stride:
            stride = 0
        strides = lanes.input_strides if lanes and stride else ()
        broadcast = sum(1 << i for i, s in enumerate(strides) if s == 0 and i >= self.first_array)
        return Access(
            stride, broadcast, dense, finish.narrowed_bytes, finish.keeps_states, finish.variant
        )

    def _by_rows(self) -> tuple[Launch, int]:
        grid = plan_rows(self.results, self.count, self.device)
        pieces = grid.tasks.pieces.value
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

    def _by_items(self) -> tuple[Launch, int]:
        kept = self.table.axes(self.kept, self.width)
        arguments = (self._call(1), kept, self._runs(), self.results)
        launch = one_item_each(
            self.kernels.name("items"), self.results, self.count, self.device, arguments
        )
        lanes = self.kept[0] if self._rows_are_packed() else None
        return launch._replace(access=self._access(lanes)), 1
