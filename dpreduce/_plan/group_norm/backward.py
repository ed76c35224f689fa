"""The backward pass: the host's half of group_norm/backward/.

One launch sums and writes, where whole groups fill the device; if not, each stage has its own. A
last launch or two add up the parameters' gradients.
"""

import sys
from collections.abc import Iterator
from typing import NamedTuple

from ..device import BLOCK_SIZE, LANES, Device
from ..plan import Divisor, HostReal, Launch, Plan, Pointer, Stage, Struct, ceil_div, cut, round_up
from ..rows import deal_out, plan_rows
from ..teams import plan_teams
from .panels import split_panels, whole_panels
from .problem import ACTIVATIONS, Problem, bits, stays_in_cache

# A call has x, the gradient, x's gradient, the three parameters, mean and rstd; then the three
# parameters' gradients.
*_ARRAYS, _SCRATCH, _NULL = map(Pointer, range(13))

_BLOCK_STEP = BLOCK_SIZE * LANES


class _Passes(NamedTuple):
    """The launch that goes over the elements, but for its stage."""

    launch: Launch
    parts: int
    """How many sums it leaves for each channel of each sample."""
    has_whole_groups: bool
    stays_in_cache: bool = False


class _Planner:
    def __init__(self, problem: Problem, gradient_sample_stride: int, device: Device) -> None:
        self.problem, self.device = problem, device
        self.gradient_sample_stride = gradient_sample_stride
        self.sums_bytes = 3 * max(problem.dtype.itemsize, 4)
        self.part_bytes = problem.samples * problem.channels * self.sums_bytes

    def shape(self, parts: int) -> Struct:
        return self.problem.shape() | {
            "gradient_sample_stride": self.gradient_sample_stride,
            "parts": Divisor.of(parts),
            "inverse_group_size": HostReal.of(1 / self.problem.group_size),
        }

    def by_rows(self) -> _Passes:
        problem, tuning = self.problem, self.device.tuning
        tuning = tuning._replace(sub_groups=tuning.holding_sub_groups)
        if problem.is_small(self.device):
            tuning = tuning._replace(least_split_share=sys.maxsize)
        device = self.device._replace(tuning=tuning)
        wanted = plan_rows(problem.rows, problem.group_size, device).tasks
        members = ceil_div(wanted.piece_size, wanted.share_size)

        parts, part_size = _cut_channels(problem, wanted.pieces * members)
        runs = problem.group_channels * parts
        pieces, piece_runs = cut(runs, wanted.pieces)
        sizes = (runs, piece_runs, ceil_div(piece_runs, members), piece_runs * part_size)
        grid = deal_out(problem.rows, *sizes, device)
        arguments: Struct = {"shape": self.shape(parts), "tasks": grid.tasks}
        arguments["part_size"] = part_size
        launch = grid.launch(problem.kernel("backward_rows"), 2 * self.sums_bytes, arguments)
        tasks = launch.work_groups * grid.tasks.per_team
        is_cached = stays_in_cache(grid.sub_groups, 2 * problem.input_bytes, tasks, device)
        return _Passes(launch, parts, pieces == 1, is_cached)

    def by_columns(self) -> _Passes:
        problem, device = self.problem, self.device
        whole = whole_panels(problem, 2 * problem.input_bytes, device)
        tasks = whole or split_panels(problem, self.part_bytes // 4, device)
        grid = tasks.grid
        arguments: Struct = {"shape": self.shape(grid.pieces), "tasks": tasks.struct}
        launch = tasks.launch(problem.kernel("backward_columns"), problem, arguments)
        # A column's coefficients are as large as its moments, and its sums are in two parts.
        slots = round_up(grid.shape.bands * grid.line_width, LANES)
        local_bytes = grid.line_width * problem.state_bytes + slots * 2 * self.sums_bytes
        launch = launch._replace(local_bytes=local_bytes).switched(
            lane_stride=int(problem.channels_touch),
            lane_columns=min(grid.lane_columns, device.tuning.registers // 32),
        )
        return _Passes(launch, grid.pieces, whole is not None, tasks.stays_in_cache)

    def stages(self, passes: _Passes) -> Iterator[Launch]:
        """Few data need summing again, so that stage's bytes are not counted."""
        problem, data = self.problem, self.problem.input_bytes
        sums, means = passes.parts * self.part_bytes, problem.rows * self.sums_bytes
        keeps = self.device.tuning.keeps_inner_gradient and problem.dtype.itemsize >= 4
        keeps &= problem.activation in ("silu", "gelu")
        launch = passes.launch.switched(
            variant=ACTIVATIONS.index(problem.activation), keeps_inner_gradient=keeps
        )
        if passes.has_whole_groups:
            yield launch.moving(data * (2 if passes.stays_in_cache else 4), data + sums + means)
            return
        merge = self.teams("means", passes, {}, problem.rows, problem.group_channels)
        yield launch.switched(stage=Stage.SUM).moving(2 * data, sums + keeps * data)
        yield merge.switched(stage=Stage.SUM).moving(sums, means)
        yield launch.switched(stage=Stage.SUM_AGAIN).moving(means, 0)
        yield merge.switched(stage=Stage.SUM_AGAIN).moving(sums, means)
        yield launch.switched(stage=Stage.WRITE).moving(2 * data + means, data)

    def parameter_gradients(self, passes: _Passes) -> Iterator[Launch]:
        problem = self.problem
        for by_sample in (False, True):
            stored = [p if p and p.is_by_sample == by_sample else None for p in problem.parameters]
            if not any(stored):
                continue
            samples = 1 if by_sample else problem.samples
            elements = problem.samples // samples * problem.channels
            arguments: Struct = {"channels": Divisor.of(problem.channels), "samples": samples}
            launch = self.teams("parameters", passes, arguments, elements, samples)
            written = elements * sum(p.dtype.itemsize for p in stored if p)
            launch = launch.moving(passes.parts * self.part_bytes, written)
            yield launch.switched(stored_arrays=bits(*stored))

    def teams(self, name: str, passes: _Passes, own: Struct, lists: int, channels: int) -> Launch:
        """Each of the `lists` has the sums of so many `channels`."""
        kernel = self.problem.kernel("backward", name)
        sizes = (lists, channels * passes.parts, 2 * self.sums_bytes)
        return plan_teams(kernel, {"shape": self.shape(passes.parts), **own}, *sizes, self.device)


def _cut_channels(problem: Problem, shares: int) -> tuple[int, int]:
    """The count and size of the fewest parts with which a group makes so many near-equal shares.

    Parts are whole blocks. The last one takes what is left, and has `LANES` elements at least.
    """
    for wanted in range(1, shares + 1):
        size = round_up(ceil_div(problem.positions, wanted), _BLOCK_STEP)
        parts = ceil_div(problem.positions - LANES + 1, size)
        runs = problem.group_channels * parts
        if size == _BLOCK_STEP or runs >= 0.95 * round_up(runs, shares):
            break
    return parts, min(size, problem.positions)


def plan_backward(problem: Problem, gradient_sample_stride: int, device: Device) -> Plan:
    """The problem's y is the gradient of x."""
    planner = _Planner(problem, gradient_sample_stride, device)
    has_rows = not problem.channels_last and problem.positions >= LANES
    passes = planner.by_rows() if has_rows else planner.by_columns()

    means = _SCRATCH._replace(offset=passes.parts * planner.part_bytes)
    shared = (*_ARRAYS[:8], _SCRATCH, means)
    launches = [launch._replace(pointers=(*shared, _NULL)) for launch in planner.stages(passes)]
    for launch in planner.parameter_gradients(passes):
        launches.append(launch._replace(pointers=(*shared, *_ARRAYS[8:], _NULL)))
    return Plan(
        tuple(problem.switched(launch, single_run=passes.parts == 1) for launch in launches),
        2 * problem.input_bytes,
        means.offset + problem.rows * planner.sums_bytes,
    )
