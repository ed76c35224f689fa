"""Deals out results to items: the host's half of device/by_items.hpp."""

from typing import NamedTuple

from .axes import Axis
from .device import LANES, TILE_SIZE, Device
from .lookahead import Lookahead, items_lookahead
from .patterns import HALF_THE_LANES, count_team_lanes
from .plan import ItemLoads, ceil_div, cut
from .rows import RowGrid, deal_out
from .split import count_pieces, pieces_against_drift
from .walk import Walk


class ItemGrid(NamedTuple):
    batch: list[Axis]
    columns: list[Axis]
    strips: RowGrid
    pieces: int
    piece_size: int
    known_run: int
    ahead: Lookahead
    team_lanes: int


def plan_items(walk: Walk, loads: ItemLoads, most_pieces: int, device: Device) -> ItemGrid:
    tuning, side_by_side = device.tuning, loads is ItemLoads.SIDE_BY_SIDE
    batch, columns = (walk.kept[:-1], walk.kept[-1:]) if side_by_side else ([], walk.kept)
    width = walk.column.size if side_by_side else walk.results
    lines = walk.results // width
    known_run = tuning.known_run(walk.run.size, walk.elements, side_by_side)
    team = count_team_lanes(walk, device) if loads is ItemLoads.GATHERED else 1
    width *= team

    strips = lines * ceil_div(width, LANES)
    pieces = count_pieces(strips, walk.count * min(width, LANES) // team, device, most_pieces)
    lanes_take_pieces = loads is ItemLoads.GATHERED and not tuning.single_task
    if lanes_take_pieces and width < HALF_THE_LANES:
        pieces = min(pieces * LANES // width, ceil_div(walk.count, tuning.most_alone), most_pieces)
    if walk.kernels.drifts:
        link = TILE_SIZE if loads is ItemLoads.TRANSPOSED else walk.run.size
        pieces = max(pieces, pieces_against_drift(walk.count, link, walk.kernels.state_bytes))
    pieces, piece_size = cut(walk.count or 1, max(pieces, 1), known_run or 1)
    lines, width = (lines, width * pieces) if lanes_take_pieces else (lines * pieces, width)

    task_strips = 1 if tuning.single_task else ceil_div(tuning.least_share, LANES * piece_size)
    if batch and not walk.known_stride(walk.column):
        task_strips = min(task_strips, tuning.gathering_strips)
    _, span = cut(width, ceil_div(width, LANES * task_strips), LANES)
    grid = deal_out(lines, width, span, span, span * piece_size, device)
    ahead = items_lookahead(walk, loads, lanes_take_pieces and pieces > 1, tuning)
    return ItemGrid(batch, columns, grid, pieces, piece_size, known_run, ahead, team)
