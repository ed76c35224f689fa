"""Deals out rows: the host's half of rows.hpp."""

from typing import NamedTuple

from .device import LANES, TILE_SIZE, Device
from .plan import Access, Divisor, Launch, Struct, ceil_div, cut
from .split import count_pieces, first_filling, pieces_against_drift

TILE_STEP = LANES * TILE_SIZE
"""The elements of one tile of each lane."""


class RowTasks(NamedTuple):
    total: int
    per_team: int
    rows: Divisor
    pieces: int
    row_size: int
    piece_size: int
    share_size: int


class RowGrid(NamedTuple):
    tasks: RowTasks
    work_groups: int
    sub_groups: int
    cooperative: bool = False

    def launch(self, kernel: str, state_bytes: int, arguments: Struct) -> Launch:
        scratch = 2 * self.sub_groups * state_bytes
        access = Access(cooperative=self.cooperative)
        return Launch(kernel, self.work_groups, self.sub_groups * LANES, scratch, arguments, access)


def reads_streams(grid: RowGrid, run_size: int, itemsize: int, device: Device) -> bool:
    """For runs whose elements may come in any order."""
    longest = min(run_size, grid.tasks.share_size)
    return longest * itemsize >= device.tuning.least_streamed_run_bytes


def plan_rows(
    rows: int, row_size: int, device: Device, drifting_run: int = 0, state_bytes: int = 0
) -> RowGrid:
    """A sub-group for each short row, a work-group for each long one, several for each of a few.

    For an operator that drifts, `drifting_run` is the size of the runs that make up a row.
    """
    tuning = device.tuning
    wanted = max(ceil_div(device.threads, rows), ceil_div(row_size, tuning.most_share))
    members = max(1, min(wanted, device.sub_groups, row_size // tuning.least_share))
    pieces = count_pieces(rows * members, ceil_div(row_size, members), device)
    if drifting_run:
        link = ceil_div(drifting_run, LANES)
        per_item = ceil_div(row_size * link, members * drifting_run)
        pieces = max(pieces, pieces_against_drift(per_item, link, state_bytes))

    def cut_by(step: int) -> tuple[int, tuple[int, int]]:
        count, piece_size = cut(row_size, pieces, step)
        shares, share_size = cut(piece_size, members, step)
        return rows * count * shares, (piece_size, share_size)

    # Shares are whole tiles, unless rounding up to those is what would leave threads idle.
    could_fill = rows * row_size >= tuning.least_share * device.threads
    steps = (TILE_STEP, TILE_STEP // 2, LANES) if could_fill else (TILE_STEP,)
    sizes = first_filling(map(cut_by, steps), device)
    return deal_out(rows, row_size, *sizes, sizes[0], device)


def deal_out(
    rows: int, row_size: int, piece_size: int, share_size: int, elements: int, device: Device
) -> RowGrid:
    """Tasks of `elements` each. Several sub-groups share one if `share_size` is the smaller."""
    tuning = device.tuning
    pieces, members = ceil_div(row_size, piece_size), ceil_div(piece_size, share_size)
    total = rows * pieces
    per_team = 1
    if not tuning.single_task:
        enough_teams = device.threads * tuning.teams_per_thread
        per_team = max(total // enough_teams, tuning.least_share // elements, 1)
    teams = ceil_div(total, per_team)
    sizes = (row_size, piece_size, share_size)
    tasks = RowTasks(total, per_team, Divisor.of(rows), pieces, *sizes)
    if members > 1:
        return RowGrid(tasks, teams, members, cooperative=True)
    return RowGrid(tasks, *spread(teams, min(device.sub_groups, tuning.lone_sub_groups)))


def spread(sub_groups: int, most: int) -> tuple[int, int]:
    """Work-groups, and the sub-groups in each, for sub-groups that do not cooperate."""
    return cut(sub_groups, ceil_div(sub_groups, most))


def one_item_each(
    kernel: str, items: int, elements: int, device: Device, arguments: Struct
) -> Launch:
    """For items that take `elements` each. Busy ones come in smaller work-groups, to spread out."""
    tuning = device.tuning
    size = tuning.lone_items * tuning.most_alone // max(elements, tuning.most_alone)
    most = ceil_div(min(size, device.max_work_group_size) or 1, LANES)
    work_groups, sub_groups = spread(ceil_div(items, LANES), most)
    return Launch(kernel, work_groups, sub_groups * LANES, 0, arguments)
