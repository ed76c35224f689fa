"""Copies neighbouring elements as one word: a gather costs the same for any size of element."""

import math
from typing import NamedTuple

from .axes import Axis, Shape, coalesce, outermost_first
from .device import LANES

WIDEST_BYTES = 8


class Copy(NamedTuple):
    shape: Shape
    source_strides: Shape
    target_strides: Shape
    itemsize: int


def widen(copy: Copy, alignment: int) -> Copy:
    """The same copy in larger elements, for arrays that start at multiples of `alignment` bytes."""
    axes = [Axis(size, tuple(strides)) for size, *strides in zip(*copy[:3], strict=True)]
    axes = coalesce(sorted(axes, key=lambda axis: outermost_first(axis.strides[-1])))
    if not axes or axes[-1].strides != (1, 1) or alignment <= copy.itemsize:
        return copy
    *outer, row = axes
    starts = (stride for axis in outer for stride in axis.strides)
    joined = math.gcd(alignment // copy.itemsize, row.size, *starts)
    while row.size // joined < LANES <= row.size:  # A row that fills the lanes needs no gather.
        joined //= 2
    shape = (*(axis.size for axis in outer), row.size // joined)
    source, target = ((*(axis.strides[i] // joined for axis in outer), 1) for i in range(2))
    return Copy(shape, source, target, copy.itemsize * joined)
