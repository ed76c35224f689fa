"""Leaves reduced axes that break up the reading of memory to the second launch.

The first launch keeps them, which joins them to their neighbours in long rows of columns.
"""

import math

from .axes import Axis, coalesce, dense_strides, outermost_first
from .device import LANES, Device
from .patterns import Teams, choose_pattern
from .plan import ItemLoads, ceil_div
from .split import affordable_pieces
from .tuning import Tuning
from .walk import Walk


class Stages:
    """The first launch's `pattern` and `walk`, and where the merge finds the states of that."""

    def __init__(self, whole: Walk, deferred: range, device: Device) -> None:
        """`deferred` counts in `whole.reduced`."""
        self.whole = walk = whole
        self._axes = axes = [*whole.kept, *(whole.reduced[i] for i in deferred)]
        order = list(range(len(axes)))
        if deferred:
            order.sort(key=lambda i: outermost_first(whole.stride(axes[i])))
            kept = coalesce([Axis(axes[i].size, (*axes[i].input_strides, 0)) for i in order])
            reduced = [axis for i, axis in enumerate(whole.reduced) if i not in deferred]
            walk = whole.with_axes(kept, reduced)
        self.pattern, self.walk = choose_pattern(walk, device)
        self._numbers = dense_strides(tuple(axis.size for axis in axes), order)

    def states(self, pieces: int) -> tuple[list[Axis], list[Axis]]:
        """The kept and the reduced axes, with the states in the first input's place."""
        others = (0,) * (len(self.whole.origin) - 2)
        axes = [
            Axis(axis.size, (number * pieces, *others, axis.strides[-1]))
            for axis, number in zip(self._axes, self._numbers, strict=True)
        ]
        kept = len(self.whole.kept)
        return axes[:kept], coalesce([*axes[kept:], Axis(pieces, (1, *others, 0))])


def choose_stages(whole: Walk, device: Device) -> Stages:
    tuning, plain = device.tuning, Stages(whole, range(0), device)
    # Grouped columns do the same within one launch.
    if whole.elements < tuning.least_deferring or plain.pattern is Teams.GROUPED_COLUMNS:
        return plain
    most_states = affordable_pieces(whole.input_bytes, whole.kernels.state_bytes, tuning)
    least_count = max(ceil_div(whole.elements, most_states), tuning.least_undeferred)
    axes = _short_inner_axes if whole.kernels.commutative else _axes_down_to_innermost
    if not (deferred := axes(whole, least_count, tuning)):
        return plain
    stages = Stages(whole, deferred, device)
    return plain if stages.pattern is ItemLoads.GATHERED or _jumps_about(stages.walk) else stages


def _jumps_about(walk: Walk) -> bool:
    """Whether its matrices are narrow, and their rows lie among each other."""
    are_mingled = any(walk.distance(axis) < walk.distance(walk.run) for axis in walk.kept[:-1])
    return walk.column.size < LANES and are_mingled


def _short_inner_axes(walk: Walk, least_count: int, tuning: Tuning) -> range:
    """As many as leave `least_count` elements to each state."""
    first, count = len(walk.reduced), walk.count
    for axis in reversed(walk.reduced):
        if axis.size > tuning.most_deferred or count < least_count * axis.size:
            break
        first, count = first - 1, count // axis.size
    return range(first, len(walk.reduced))


def _axes_down_to_innermost(walk: Walk, least_count: int, tuning: Tuning) -> range:
    """A fixed order lets only outer axes wait. That helps if one is the innermost in memory."""
    innermost = min(walk.reduced, key=walk.distance)
    after = walk.reduced.index(innermost) + 1
    count = math.prod(axis.size for axis in walk.reduced[after:])
    has_the_lanes = walk.distance(innermost) < walk.distance(walk.column)
    helps = has_the_lanes and innermost.size >= tuning.least_columns
    return range(after if helps and count >= least_count else 0)
