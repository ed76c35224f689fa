"""Chooses how a reduction's lanes lie."""

import enum

from .columns import most_slots
from .device import LANES, TILE_SIZE, Device
from .plan import ItemLoads, ceil_div
from .tuning import Tuning
from .walk import Walk

# Fewer results leave most lanes idle.
HALF_THE_LANES = LANES // 2


class Teams(enum.Enum):
    """The patterns in which items share results."""

    ROWS = enum.auto()
    COLUMNS = enum.auto()
    GROUPED_COLUMNS = enum.auto()


def choose_pattern(walk: Walk, device: Device) -> tuple[Teams | ItemLoads, Walk]:
    """Follows the axis that is innermost in memory, and gathers only where that is too short.

    The walk comes back in the order that suits the pattern.
    """
    if walk.distance(walk.column) < walk.distance(walk.run) or walk.run.size == 1:
        if walk.column.size >= device.tuning.least_columns:
            walk = walk.with_long_runs()
        pattern = _across_columns(walk, device)
    else:
        pattern = _along_runs(walk, device)
    if pattern is None:
        # Items with a single task cannot put their lanes on pieces, to share so few results.
        is_long = walk.count > device.tuning.most_alone
        needs_teams = walk.results < HALF_THE_LANES and is_long and device.tuning.single_task
        pattern = Teams.ROWS if needs_teams else ItemLoads.GATHERED
    return pattern, walk.with_long_runs() if pattern is Teams.ROWS else walk


def _across_columns(walk: Walk, device: Device) -> Teams | ItemLoads | None:
    tuning, columns = device.tuning, walk.column.size
    is_short = walk.count <= tuning.most_side_by_side
    stays_in_cache = walk.is_small_matrix(walk.count, columns)
    is_shallow = walk.run.size <= tuning.most_shallow
    fills = walk.results >= 2 * device.threads * LANES or walk.elements <= tuning.least_share
    # Only a work-group's bands can share columns without partial states.
    is_short &= walk.count <= tuning.most_alone or walk.results >= device.threads * LANES
    if columns >= LANES and (is_short or ((stays_in_cache or is_shallow) and fills)):
        return ItemLoads.SIDE_BY_SIDE
    has_a_tile = columns * walk.run.size >= LANES * LANES
    fills_lanes = columns >= tuning.least_columns or walk.continues(walk.column, walk.run)
    if not is_short and has_a_tile and fills_lanes:
        return Teams.COLUMNS
    return None


def _along_runs(walk: Walk, device: Device) -> Teams | ItemLoads | None:
    tuning, run, column = device.tuning, walk.run, walk.column
    most_grouped = min(tuning.most_grouped, most_slots(walk.kernels.state_bytes, device))
    if run.size <= most_grouped and _may_group(walk, tuning):
        return Teams.GROUPED_COLUMNS
    if count_team_lanes(walk, device) > 1:
        return ItemLoads.GATHERED
    if run.size > max(tuning.most_alone, tuning.most_transposed):
        return Teams.ROWS
    loads = abs(walk.known_stride(column)) * run.size
    if column.size >= LANES and 0 < loads <= tuning.most_interleaved_loads:
        return ItemLoads.SIDE_BY_SIDE
    if not walk.known_stride(run):
        return None
    if walk.results < HALF_THE_LANES:
        return Teams.ROWS if run.size >= LANES else None
    return ItemLoads.TRANSPOSED if run.size <= tuning.most_transposed else None


def count_team_lanes(walk: Walk, device: Device) -> int:
    """How many lanes gather each result: on short rows, enough for a tile each at most."""
    tuning = device.tuning
    is_short_row = tuning.most_alone < walk.run.size <= tuning.most_shared_by_lanes
    is_innermost = walk.distance(walk.run) <= walk.distance(walk.column)
    # Few results of many runs each are better shared by whole work-groups.
    are_enough = walk.results >= (LANES if len(walk.reduced) == 1 else device.threads * LANES // 2)
    if is_short_row and is_innermost and are_enough and walk.kernels.commutative:
        return 1 << (ceil_div(walk.run.size, TILE_SIZE) - 1).bit_length()
    return 1


def _may_group(walk: Walk, tuning: Tuning) -> bool:
    """Whether neighbouring results' runs form the rows of a matrix, which a long axis goes down."""
    # Positions would run on from one result's columns into the next's.
    if len(walk.reduced) == 1 or walk.kernels.indexed or not walk.known_stride(walk.run):
        return False
    down = walk.reduced[-2]
    is_long = down.size > max(tuning.most_side_by_side, walk.run.size // walk.column.size)
    is_wide = walk.run.size * walk.column.size >= 2 * LANES or walk.continues(walk.column, down)
    return is_long and is_wide and walk.continues(walk.run, walk.column)
