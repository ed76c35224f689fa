"""Deals out columns: the host's half of columns.hpp."""

import math
from typing import NamedTuple

from .device import BLOCK_SIZE, LANES, TILE_SIZE, Device
from .plan import Arguments, Divisor, Launch, ceil_div, cut, round_up
from .split import count_pieces, pieces_against_drift

# Widths are best made of whole blocks, or else of whole strips.
_WHOLE_STEPS = (BLOCK_SIZE * LANES, LANES, 1)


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
    slots: int

    def launch(self, kernel: str, state_bytes: int, arguments: Arguments) -> Launch:
        local_bytes = self.slots * state_bytes
        return Launch(kernel, self.work_groups, self.sub_groups * LANES, local_bytes, arguments)


def most_slots(state_bytes: int, device: Device) -> int:
    return min(device.tuning.panel_slots, device.local_bytes // 2 // state_bytes) // LANES * LANES


def panel_width(
    batch: int,
    columns: int,
    multiple: int,
    itemsize: int,
    state_bytes: int,
    touched_bytes: int,
    most_pieces: int,
    device: Device,
) -> int:
    """A `multiple` of columns: wide, unless the `batch` of matrices cannot fill the device."""
    slots = most_slots(state_bytes, device)
    fitting = (math.lcm(multiple, step) for step in _WHOLE_STEPS)
    multiple = next(width for width in fitting if width <= slots)
    narrowest = device.tuning.least_panel_bytes // itemsize
    if touched_bytes < device.tuning.cached_below_bytes:
        narrowest = device.tuning.least_cached_panel
    panels = max(
        min(ceil_div(device.threads, batch), columns // narrowest),
        ceil_div(columns, slots // multiple * multiple),
        # Where scratch limits the pieces, narrow panels make up for them with more bands.
        ceil_div(2 * device.threads, device.sub_groups * batch * max(most_pieces, 1)),
    )
    return min(cut(columns, panels, multiple)[1], columns)


def plan_panels(
    panels: int,
    rows: int,
    run_rows: int,
    width: int,
    rows_touch: bool,
    may_band: bool,
    itemsize: int,
    state_bytes: int,
    most_pieces: int,
    device: Device,
    drifts: bool = False,
) -> PanelGrid:
    """The `rows` come in evenly spaced runs of `run_rows`.

    `rows_touch` if each row of a panel ends where the next begins, and order is free. Bands share
    each run, so without `may_band` they would mix up the order of several.
    """
    slots = most_slots(state_bytes, device)
    rows_per_line = 1
    if rows_touch:
        # Each row of a line costs slots to clear and merge, which short columns do not repay.
        least = device.tuning.least_line_bytes // itemsize
        whole_strips = min(math.lcm(width, LANES), run_rows // 2 * width, 4 * LANES)
        most = min(4 * least, slots, max(run_rows // TILE_SIZE * width, whole_strips))
        choices = (round_up(least, math.lcm(width, step)) for step in _WHOLE_STEPS)
        strips = most // math.lcm(width, LANES) * math.lcm(width, LANES)
        line = next((line for line in choices if line <= most), strips or most)
        rows_per_line = max(1, line // width)
    line_width = rows_per_line * width
    lines, run_lines = ceil_div(rows, rows_per_line), ceil_div(run_rows, rows_per_line)

    strips = ceil_div(line_width, LANES)
    across = ceil_div(strips, ceil_div(strips, device.sub_groups))
    least_lines = device.tuning.least_share // LANES
    bands = min(device.sub_groups // across, slots // line_width, run_lines // least_lines)
    bands = max(1, bands * may_band)
    share = ceil_div(rows * width, bands * across)
    pieces = count_pieces(panels * bands * across, share, device, most_pieces)
    if drifts:
        link = min(ceil_div(run_lines, bands), device.tuning.block_lines)
        pieces = max(pieces, pieces_against_drift(ceil_div(lines, bands), link, state_bytes))
    pieces, piece_lines = cut(lines, pieces, TILE_SIZE)
    bands, band_lines = cut(min(piece_lines, run_lines), bands, TILE_SIZE)

    shape = PanelShape(Divisor.of(rows_per_line), bands, band_lines)
    piece_rows = piece_lines * rows_per_line
    return PanelGrid(shape, pieces, piece_rows, panels * pieces, bands * across, bands * line_width)
