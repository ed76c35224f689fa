"""Turns a reduction by segments into launches: the host's half of device/by_segments.hpp."""

import itertools
import math
from collections.abc import Iterator

from .axes import Table
from .device import LANES, TILE_SIZE, Device
from .pieces import Census, Limits
from .plan import Divisor, ItemLoads, Launch, Plan, Struct, ceil_div, round_up
from .reduction import call_struct, check_limits
from .rows import TILE_STEP, RowGrid, deal_out, one_item_each
from .split import LONGEST_STRETCH
from .walk import Problem, Walk

_INDEX_BYTES = 8


class SegmentPlanner:
    """For a problem with one reduced axis, whose output strides include that between segments.

    The segments have to be cut as `limits` says, before they can be planned.
    """

    def __init__(self, problem: Problem, is_permuted: bool, device: Device) -> None:
        check_limits(problem, device)
        self._problem, self._is_permuted, self._device = problem, is_permuted, device
        # The places on the axis mean something, so the walk must leave its direction alone.
        in_order = problem._replace(kernels=problem.kernels._replace(commutative=False))
        self._walk = walk = Walk(in_order, device.tuning)
        assert problem.output_strides is not None
        self._step = (*walk.run.input_strides, problem.output_strides[problem.axes[0]])

        kept = [axis for axis in walk.kept if axis.size > 1]
        inside = itertools.takewhile(
            lambda a: walk.distance(a) < walk.distance(walk.run), kept[::-1]
        )
        lines = len(kept) - len(list(inside))
        self._loads = ItemLoads.GATHERED
        self._has_runs = lines == len(kept) and not is_permuted
        if lines < len(kept) and walk.column.size >= LANES:
            self._loads, lines = ItemLoads.SIDE_BY_SIDE, len(kept) - 1
        elif self._has_runs and walk.known_stride(walk.run) == 1 and device.tuning.most_transposed:
            self._loads = ItemLoads.TRANSPOSED
        self._lines, self._columns = kept[:lines], kept[lines:]
        self.limits = self._choose_limits()

    def _choose_limits(self) -> Limits:
        """Pieces are short enough to fill the device. Powers of two let calls share their cuts."""
        device, tuning = self._device, self._device.tuning
        share = 1 << (self._walk.elements // (device.threads * tuning.waves)).bit_length() >> 1
        if self._has_runs:
            piece = min(max(share, tuning.least_share, TILE_STEP), tuning.longest_piece)
        else:
            piece = min(max(share // LANES, 2 * TILE_SIZE), LONGEST_STRETCH)
        if self._loads is ItemLoads.SIDE_BY_SIDE:  # The lanes share a segment, so none waits.
            return Limits(piece, piece, piece)
        return Limits(TILE_SIZE, min(tuning.longest_middling_segment, piece), piece)

    def plan(self, census: Census) -> Plan:
        """For at least one result."""
        walk, kernels, finish = self._walk, self._problem.kernels, self._problem.finish
        table = Table(len(walk.origin))
        readers = (kernels.reading(one) for one in self._readers(census, table))
        launches = (*readers, *self._merges(census, table))
        launches = tuple(kernels.completing(finish.finishing(one)) for one in launches)
        scratch_bytes = census.slots * walk.results * kernels.state_bytes
        return Plan(launches, walk.touched_bytes, scratch_bytes, tuple(table.entries))

    def _common(self, listed: int, first_piece: int = 0) -> Struct:
        walk = self._walk
        return {
            "call": call_struct(walk.origin, self._problem.finish, 0, 1, 1),
            "axis": {
                "step": self._step,
                "listed": Divisor.of(listed),
                "first_piece": first_piece,
                "kept_places": Divisor.of(walk.results),
            },
        }

    def _traffic(self, elements: int, results: int, slots: int) -> tuple[int, int]:
        """The bytes read and written for so many of each, on all the kept axes."""
        walk, problem = self._walk, self._problem
        read = walk.input_bytes * elements // max(walk.count, 1)
        written = results * problem.finish.result_bytes + slots * problem.kernels.state_bytes
        return read + _INDEX_BYTES * elements * self._is_permuted, written * walk.results

    def _readers(self, census: Census, table: Table) -> Iterator[Launch]:
        if census.short_segments:
            launch = self._by_items(census.segments, census.short_elements, self._loads, table)
            read, written = self._traffic(census.short_elements, census.short_segments, 0)
            yield launch.moving(read + _INDEX_BYTES * census.segments, written)
        if count := census.middling_pieces:
            launch = self._by_items(count, census.middling_elements, self._loads, table)
            traffic = self._traffic(census.middling_elements, count, 0)
            yield launch.switched(takes_pieces=True).moving(*traffic)
        if census.pieces:
            if self._has_runs:
                launch = self._by_sub_groups(census, table)
            else:
                launch = self._by_items(
                    census.pieces, census.piece_elements, self._loads, table, census.middling_pieces
                )
            sizes = (census.piece_elements, census.pieces - census.slots, census.slots)
            launch = launch.switched(takes_pieces=True, is_split=census.slots > 0)
            yield launch.moving(*self._traffic(*sizes))

    def _deal_out(self, rows: int, row_size: int, span: int, elements: int) -> RowGrid:
        """Tasks differ in length, so no team gets more than it takes to repay its start."""
        tuning = self._device.tuning._replace(teams_per_thread=1 << 62)
        return deal_out(rows, row_size, span, span, elements, self._device._replace(tuning=tuning))

    def _by_items(
        self, listed: int, elements: int, loads: ItemLoads, table: Table, first_piece: int = 0
    ) -> Launch:
        walk, tuning = self._walk, self._device.tuning
        width = math.prod(axis.size for axis in self._columns)
        items = round_up(width, LANES) if loads is ItemLoads.SIDE_BY_SIDE else width
        total = walk.results // width * listed * items
        each = max(elements // listed, TILE_SIZE)
        span = LANES * (1 if tuning.single_task else ceil_div(tuning.least_share, LANES * each))
        grid = self._deal_out(1, total, span, span * each)
        own: Struct = {
            "lines": table.axes(self._lines),
            "columns": table.axes(self._columns),
            "width": width,
            "items": Divisor.of(items),
            "longest": self.limits.longest_short,
            "tasks": grid.tasks,
            "ahead": tuning.prefetch_bytes // walk.itemsize,
        }
        launch = grid.launch(
            self._problem.kernels.name("segments"), 0, self._common(listed, first_piece) | own
        ).switched(
            lane_stride=0,
            item_loads=loads,
            is_permuted=self._is_permuted,
            has_lines=bool(self._lines),
            has_columns=bool(self._columns),
        )
        if loads is ItemLoads.GATHERED:
            return launch
        return walk.with_lanes_on(
            walk.run if loads is ItemLoads.TRANSPOSED else walk.column, launch
        )

    def _by_sub_groups(self, census: Census, table: Table) -> Launch:
        walk, kernels, tuning = self._walk, self._problem.kernels, self._device.tuning
        each = census.piece_elements // census.pieces
        grid = self._deal_out(walk.results * census.pieces, 1, 1, each)
        ahead = tuning.prefetch_bytes // walk.itemsize * (-1 if walk.stride(walk.run) < 0 else 1)
        own: Struct = {
            "kept": table.axes(walk.kept),
            "tasks": grid.tasks,
            "ahead": (ahead,) * len(walk.run.input_strides),
        }
        launch = grid.launch(
            kernels.name("long_segments"),
            0,
            self._common(census.pieces, census.middling_pieces) | own,
        )
        streams = (
            walk.may_stream(kernels) and each * walk.itemsize >= tuning.least_streamed_run_bytes
        )
        return walk.with_lanes_on(walk.run, launch).switched(reads_streams=streams)

    def _merges(self, census: Census, table: Table) -> Iterator[Launch]:
        walk, kernels, device = self._walk, self._problem.kernels, self._device
        name, first = kernels.name("merge_segments"), census.middling_pieces + census.pieces
        merges = census.small_merges + census.large_merges
        for listed, is_large in ((census.small_merges, False), (census.large_merges, True)):
            if not listed:
                continue
            arguments = self._common(listed, first) | {"kept": table.axes(walk.kept)}
            results = listed * walk.results
            if is_large and results < device.threads * LANES:
                sub_groups = min(ceil_div(census.most_pieces, LANES), device.sub_groups)
                local_bytes = 2 * sub_groups * kernels.state_bytes
                launch = Launch(name, results, sub_groups * LANES, local_bytes, arguments)
                launch = launch.switched(cooperative=True)
            else:
                launch = one_item_each(name, results, LANES, device, arguments)
            states = census.slots * results // merges * kernels.state_bytes
            yield launch.moving(states, results * self._problem.finish.result_bytes)
            first += listed
