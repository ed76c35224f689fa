"""What the rows and items kernels prefetch: they jump about too much for the CPU's prefetchers."""

from typing import NamedTuple

from .axes import Axis
from .device import LANES, TILE_SIZE
from .plan import ItemLoads, ceil_div, round_up
from .tuning import Tuning
from .walk import Walk


class Lookahead(NamedTuple):
    """As in device/by_items.hpp."""

    distance: tuple[int, ...]
    size: tuple[int, ...]
    skew: int = 0


def rows_lookahead(walk: Walk, tuning: Tuning) -> tuple[int, ...]:
    """The distance in each input: straight on, unless runs are short and do not touch."""
    wanted, stride = tuning.prefetch_bytes // walk.itemsize, walk.stride(walk.run)
    distance = straight = -wanted if stride < 0 else wanted
    span = stride * walk.run.size
    if 0 < abs(span) * walk.itemsize <= tuning.most_requested_bytes:
        steps = ceil_div(wanted, abs(span))
        if (later := _later_run(walk, steps, 1)) != steps * span:
            distance = later
    return tuple(distance if alike else straight for alike in walk.inputs_like_largest)


def items_lookahead(walk: Walk, loads: ItemLoads, on_pieces: bool, tuning: Tuning) -> Lookahead:
    """For the largest input, and those that lie like it. `on_pieces` if lanes share results."""
    wanted = tuning.prefetch_bytes // walk.itemsize
    distance = size = skew = 0
    if loads is ItemLoads.SIDE_BY_SIDE and _has_small_matrices(walk):
        # Each strip asks for its share of the next matrix.
        matrix = walk.stride(walk.run) * walk.run.size
        share = ceil_div(matrix, walk.column.size)
        distance, size, skew = matrix + wanted, LANES * share, share - walk.stride(walk.column)
    elif not on_pieces and (span := _compact_span(walk, tuning)):
        size = len(span)
        distance = span.start + _later_run(walk, ceil_div(wanted, size), LANES)
        if loads is ItemLoads.TRANSPOSED:  # Each tile asks for its share.
            share = ceil_div(size, round_up(walk.run.size, TILE_SIZE))
            size, skew = TILE_SIZE * share, share - walk.stride(walk.run)
    sizes = tuple(size if alike else 0 for alike in walk.inputs_like_largest)
    return Lookahead((distance,) * len(sizes), sizes, skew)


def _has_small_matrices(walk: Walk) -> bool:
    """Whether each line of results comes of one small matrix, whose rows follow each other."""
    row = walk.stride(walk.column) * walk.column.size
    is_small = walk.is_small_matrix(walk.run.size, row)
    return len(walk.reduced) == 1 and is_small and 0 < row <= walk.stride(walk.run) <= 2 * row


def _compact_span(walk: Walk, tuning: Tuning) -> range:
    """The offsets that one run of each lane covers; none if these are mostly gaps, or too many."""
    last_lane = _offset(walk, walk.kept, min(LANES, walk.results) - 1)
    last_element = (walk.run.size - 1) * walk.stride(walk.run)
    start = min(last_lane, 0) + min(last_element, 0)
    size = abs(last_lane) + abs(last_element) + 1
    is_compact = size <= tuning.most_known_stride * LANES * walk.run.size
    fits = size * walk.itemsize <= tuning.most_requested_bytes
    return range(start, start + size) if is_compact and fits else range(0)


def _later_run(walk: Walk, steps: int, results_at_once: int) -> int:
    """The offset of the run that is read about `steps` later. Results are made in turn."""
    runs = walk.count // walk.run.size or 1
    if runs > 1 and 2 * steps <= runs:
        return _offset(walk, walk.reduced[:-1], steps)
    return _offset(walk, walk.kept, results_at_once * ceil_div(steps, runs))


def _offset(walk: Walk, axes: list[Axis], number: int) -> int:
    """Of the place that has this number, in C order. The outermost axis may be overrun."""
    offset = 0
    for axis in reversed(axes[1:]):
        number, index = divmod(number, axis.size)
        offset += index * walk.stride(axis)
    return offset + number * walk.stride(axes[0])
