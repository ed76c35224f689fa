"""Boils a reduction's shape and strides down to as few axes as possible, in the order of memory."""

from collections.abc import Sequence
from typing import NamedTuple

from .plan import Arguments, Divisor, Struct

Shape = tuple[int, ...]
AxisArgument = int | tuple[int, ...] | None


class Axis(NamedTuple):
    size: int
    strides: tuple[int, ...]
    """In each input, and last in the outputs."""

    @property
    def input_strides(self) -> tuple[int, ...]:
        return self.strides[:-1]

    def continues_into(self, outer: Axis) -> bool:
        return outer.strides == tuple(stride * self.size for stride in self.strides)


class Simplified(NamedTuple):
    origin: tuple[int, ...]
    """Where the walk starts, in each input and in the outputs."""
    kept: list[Axis]
    reduced: list[Axis]
    """Both outermost first, and neither empty."""


def dense_strides(shape: Shape, order: Sequence[int]) -> Shape:
    """Of a dense array of the axes in `order`, outermost first; zero on the others."""
    strides, stride = [0] * len(shape), 1
    for axis in reversed(order):
        strides[axis], stride = stride, stride * shape[axis]
    return tuple(strides)


def outermost_first(stride: int) -> tuple[bool, int]:
    """A key that sorts axes as they lie in memory, with broadcast ones on the outside."""
    return stride != 0, -abs(stride)


def coalesce(axes: Sequence[Axis]) -> list[Axis]:
    """The same walk in the fewest axes; none if it has a single place."""
    merged: list[Axis] = []
    for axis in (axis for axis in axes if axis.size != 1):
        if merged and axis.continues_into(merged[-1]):
            merged[-1] = axis._replace(size=axis.size * merged[-1].size)
        else:
            merged.append(axis)
    return merged


def simplify(
    kept: Sequence[Axis],
    reduced: Sequence[Axis],
    lead: int,
    flips_kept: bool,
    may_permute: bool,
    may_flip: bool,
) -> Simplified:
    """Follows the memory of array number `lead`. The last two say what the reduced axes allow."""
    origin = [0] * len(next(iter([*kept, *reduced])).strides)

    def forwards(axis: Axis) -> Axis:
        if axis.strides[lead] >= 0:
            return axis
        for i, stride in enumerate(axis.strides):
            origin[i] += (axis.size - 1) * stride
        return Axis(axis.size, tuple(-stride for stride in axis.strides))

    def tidy(axes: Sequence[Axis], permute: bool, flip: bool) -> list[Axis]:
        axes = [forwards(axis) if flip else axis for axis in axes]
        if permute:
            axes.sort(key=lambda axis: outermost_first(axis.strides[lead]))
        return coalesce(axes) or [Axis(1, (0,) * len(origin))]

    simple_kept, simple_reduced = tidy(kept, True, flips_kept), tidy(reduced, may_permute, may_flip)
    return Simplified(tuple(origin), simple_kept, simple_reduced)


class Table:
    """Collects the inner axes of a plan's `Axes` structs."""

    def __init__(self, width: int) -> None:
        """`width` is how many strides an axis has."""
        self._width = width
        self.entries: list[Arguments] = []

    def axes(self, axes: Sequence[Axis]) -> Struct:
        """The `Axes` of layout.hpp."""
        begin = len(self.entries)
        self.entries += [(Divisor.of(axis.size), axis.strides) for axis in reversed(axes[1:])]
        outermost = axes[0].strides if axes else (0,) * self._width
        return {"outermost": outermost, "inner": (begin, len(self.entries))}
