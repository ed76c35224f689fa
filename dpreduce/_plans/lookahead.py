"""What the items kernel prefetches: its strips jump about too much for the CPU's prefetchers."""

from typing import NamedTuple

from .._device import LANES
from .._tuning import Tuning
from .axes import Axis
from .plan import ceil_div
from .walk import Walk


class Lookahead(NamedTuple):
    """As in device/by_items.hpp."""

    distances: tuple[int, ...]
    sizes: tuple[int, ...]
    skew: int = 0


def plan_lookahead(walk: Walk, side_by_side: bool, on_pieces: bool, tuning: Tuning) -> Lookahead:
    """For the largest input, and those that lie like it. `on_pieces` if lanes share results."""
    wanted = tuning.prefetch_bytes // walk.itemsize
    distance = size = skew = 0
    if side_by_side and _has_small_matrices(walk, tuning):
        # Each strip asks for its share of the next matrix.
        matrix = walk.stride(walk.run) * walk.run.size
        share = ceil_div(matrix, walk.column.size)
        distance, size, skew = matrix + wanted, LANES * share, share - walk.stride(walk.column)
    elif not on_pieces:
        distance, size = _later_run(walk, wanted, tuning)
    sizes = tuple(size if follows else 0 for follows in walk.inputs_like_largest)
    return Lookahead((distance,) * len(sizes), sizes, skew)


def _has_small_matrices(walk: Walk, tuning: Tuning) -> bool:
    """Whether each line of results comes of one small matrix, whose rows follow each other."""
    row = walk.stride(walk.column) * walk.column.size
    is_small = row * walk.run.size * walk.itemsize <= tuning.small_matrix_bytes
    return len(walk.reduced) == 1 and is_small and 0 < row <= walk.stride(walk.run) <= 2 * row


def _later_run(walk: Walk, wanted: int, tuning: Tuning) -> tuple[int, int]:
    """If the runs of a strip lie close together, it asks for those that it will read later."""
    last_lane = _offset(walk, walk.kept, min(LANES, walk.results) - 1)
    reaches = [last_lane, (walk.run.size - 1) * walk.stride(walk.run)]
    size = sum(map(abs, reaches)) + 1
    is_compact = size <= tuning.most_known_stride * LANES * walk.run.size
    if not is_compact or size * walk.itemsize > tuning.small_matrix_bytes:
        return 0, 0
    # A strip goes through all of its runs before the next one starts.
    runs, steps = walk.count // walk.run.size or 1, ceil_div(wanted, size)
    if 2 * steps <= runs:
        distance = _offset(walk, walk.reduced[:-1], steps)
    else:
        distance = _offset(walk, walk.kept, LANES * ceil_div(steps, runs))
    return distance + sum(min(reach, 0) for reach in reaches), size


def _offset(walk: Walk, axes: list[Axis], number: int) -> int:
    """Of the place that has this number, in C order. The outermost axis may be overrun."""
    offset = 0
    for axis in reversed(axes[1:]):
        number, index = divmod(number, axis.size)
        offset += index * walk.stride(axis)
    return offset + number * walk.stride(axes[0])
