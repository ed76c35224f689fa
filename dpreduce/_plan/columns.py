"""Deals out columns: the host's half of columns.hpp."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from .device import LANES, TILE_SIZE, Device
from .plan import Divisor, Launch, Struct, ceil_div, cut, round_up
from .split import count_pieces, first_filling, pieces_against_drift


class PanelShape(NamedTuple):
    rows_per_line: Divisor
    bands: int
    band_lines: int


class PanelGrid(NamedTuple):
    shape: PanelShape
    pieces: int
    piece_rows: int
    work_groups: int
    sub_groups: int
    line_width: int
    lane_columns: int
    block_lines: int
    reads_streams: bool

    def launch(self, kernel: str, state_bytes: int, arguments: Struct) -> Launch:
        slots = round_up(self.shape.bands * self.line_width, LANES)
        local_bytes = slots * state_bytes * (1 + self.reads_streams)  # Streams keep tallies too.
        grid = (self.work_groups, self.sub_groups * LANES)
        launch = Launch(kernel, *grid, local_bytes, arguments)
        return launch.switched(
            lane_columns=self.lane_columns,
            block_lines=self.block_lines,
            reads_streams=self.reads_streams,
        )

    def merges_by_sub_group(self, groups: int, states: int) -> bool:
        """Whether a sub-group for each of a panel's groups is quicker than a lane for each.

        A sub-group spends about three steps on shuffles. A lane spends one on each of its group's
        `states`, and another to gather that.
        """
        rounds = ceil_div(groups, self.sub_groups)
        return (ceil_div(states, LANES) + 3) * rounds < 2 * states * ceil_div(rounds, LANES)


def most_slots(state_bytes: int, device: Device) -> int:
    return min(device.tuning.panel_slots, device.local_bytes // 2 // state_bytes) // LANES * LANES


def most_lane_columns(itemsize: int, state_bytes: int, registers: int) -> int:
    """As in columns.hpp, which a test holds this against."""
    fitting = (184 if registers < 128 else 368) // (state_bytes + 9 * itemsize)
    return min((8 if itemsize < 4 else 16) // itemsize, 1 << max(fitting, 1).bit_length() - 1)


class Columns:
    """Plans panels for one kind of element and state. A single contiguous input `may_widen`."""

    def __init__(
        self, itemsize: int, state_bytes: int, touched_bytes: int, may_widen: bool, device: Device
    ) -> None:
        tuning = device.tuning
        self._itemsize, self._state_bytes, self._device = itemsize, state_bytes, device
        self._is_cached = touched_bytes < tuning.cached_below_bytes
        least_bytes = max(tuning.least_panel_bytes, int(touched_bytes * tuning.least_panel_share))
        self._narrowest = least_bytes // itemsize
        self.slots = most_slots(state_bytes, device)
        self._wide = 1
        if may_widen and state_bytes <= tuning.most_widened_state_bytes:
            self._wide = most_lane_columns(itemsize, state_bytes, tuning.registers)
        # Widths are best made of the widest strips, or else of narrow ones.
        self._steps = (self._wide * LANES, LANES, 1)

    def panel_widths(self, batch: int, columns: int, multiple: int) -> Iterator[int]:
        """Each a `multiple` of columns: the best for this `batch` of matrices, then narrower ones.

        Where scratch memory limits the pieces, narrow panels make up for them with more bands. A
        work-group of one sub-group has no bands.
        """
        steps = [math.lcm(multiple, step) for step in self._steps]
        step = next(step for step in steps if step <= self.slots)
        wanted = ceil_div(self._device.threads, batch)
        panels = min(wanted, columns // self._narrowest)
        panels = max(panels, ceil_div(columns, self.slots // step * step))
        yield (width := min(cut(columns, panels, step)[1], columns))
        while self._device.sub_groups > 1 and width >= 2 * max(multiple, LANES):
            step = next(step for step in steps if step <= width // 2)
            yield (width := width // 2 // step * step)

    def plan_panels(
        self,
        panels: int,
        rows: int,
        run_rows: int,
        width: int,
        row_stride: int,
        rows_touch: bool,
        may_band: bool,
        most_pieces: int,
        drifts: bool = False,
        may_stream: bool = True,
    ) -> PanelGrid:
        """The `rows` come in evenly spaced runs of `run_rows`.

        `rows_touch` if each row of a panel ends where the next begins, and order is free. Bands
        share each run, so without `may_band` they would mix up the order of several.
        """
        device, tuning = self._device, self._device.tuning
        rows_per_line = self._rows_per_line(width, run_rows) if rows_touch else 1
        line_width = rows_per_line * width
        lines, run_lines = ceil_div(rows, rows_per_line), ceil_div(run_rows, rows_per_line)

        # A wide strip that is cut short is read as narrow ones in turn, which only many may hide.
        wide_width = self._wide * LANES
        is_wide = line_width % wide_width == 0 or line_width > 2 * wide_width
        # Wide strips need four times the local memory for each sub-group, and more lines.
        is_wide &= panels * rows * width >= 2 * self._wide * tuning.least_share * device.threads
        lane_columns = self._wide if is_wide else 1

        line_bytes = max(abs(row_stride), width) * rows_per_line * self._itemsize
        block_bytes = tuning.cached_block_bytes if self._is_cached else tuning.block_bytes
        block_lines = 1 << max(block_bytes // line_bytes, TILE_SIZE).bit_length() - 1
        block_lines = min(block_lines, tuning.most_block_lines)
        streams = may_stream and run_lines >= 2 * TILE_SIZE
        streams &= run_rows * width * self._itemsize >= tuning.least_streamed_panel_bytes
        if streams:
            block_lines = TILE_SIZE

        strips = ceil_div(line_width, lane_columns * LANES)
        across = ceil_div(strips, ceil_div(strips, device.sub_groups))
        worthwhile = ceil_div(run_lines * LANES, tuning.least_share)
        bands = min(device.sub_groups // across, self.slots // line_width, worthwhile)
        bands = max(1, bands * may_band)
        share = ceil_div(rows * width, bands * across)
        pieces = count_pieces(panels * bands * across, share, device, most_pieces)
        if drifts:
            link = min(ceil_div(run_lines, bands), block_lines)
            chain = ceil_div(lines, bands)
            pieces = max(pieces, pieces_against_drift(chain, link, self._state_bytes))

        def cut_by(step: int) -> tuple[int, PanelGrid]:
            count, piece_lines = cut(lines, pieces, step)
            shape = PanelShape(
                Divisor.of(rows_per_line), *cut(min(piece_lines, run_lines), bands, step)
            )
            sizes = (piece_lines * rows_per_line, panels * count, shape.bands * across)
            grid = PanelGrid(shape, count, *sizes, line_width, lane_columns, block_lines, streams)
            return grid.work_groups * grid.sub_groups, grid

        # Bands are whole tiles, unless rounding up to those would leave threads idle.
        return first_filling(map(cut_by, (TILE_SIZE, TILE_SIZE // 2, 1)), device)

    def _rows_per_line(self, width: int, run_rows: int) -> int:
        """Each row of a line costs slots to clear and merge, which short columns do not repay."""
        least = self._device.tuning.least_line_bytes // self._itemsize
        whole_strips = min(math.lcm(width, LANES), run_rows // 2 * width, 4 * LANES)
        most = min(4 * least, self.slots, max(run_rows // TILE_SIZE * width, whole_strips))
        choices = (round_up(least, math.lcm(width, step)) for step in self._steps)
        strips = most // math.lcm(width, LANES) * math.lcm(width, LANES)
        line = next((line for line in choices if line <= most), strips or most)
        return max(1, line // width)
