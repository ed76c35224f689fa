"""A reduction as the caller has it, and as the kernels walk through it."""

import copy
import itertools
import math
from typing import NamedTuple, Self

from .axes import Axis, Shape, dense_strides, outermost_first, simplify
from .device import LANES
from .operator import Finish, Kernels
from .plan import Launch, ceil_div
from .tuning import Tuning

_LINE_PAIR_BYTES = 128  # CPUs fetch cache lines in pairs.


class Problem(NamedTuple):
    kernels: Kernels
    finish: Finish
    shape: Shape
    axes: tuple[int, ...]
    strides: tuple[Shape, ...]
    """Of each input array, broadcast to `shape`."""
    itemsizes: tuple[int, ...]
    output_strides: Shape | None = None
    """One for each axis of `shape`, and zero on the reduced. By default, `natural_strides`."""

    @property
    def input_bytes(self) -> list[int]:
        """What each input holds, broadcasting aside."""
        pairs = zip(self.strides, self.itemsizes, strict=True)
        return [size * math.prod(itertools.compress(self.shape, own)) for own, size in pairs]

    @property
    def largest(self) -> int:
        """The number of the input that plans follow."""
        return self.input_bytes.index(max(self.input_bytes))

    @property
    def natural_strides(self) -> Shape:
        """Of dense results that lie as the input does, as in NumPy: kernels need not transpose."""
        lead = self.strides[self.largest]
        kept = [axis for axis in range(len(self.shape)) if axis not in self.axes]
        if all(lead[axis] or self.shape[axis] == 1 for axis in kept):
            kept.sort(key=lambda axis: outermost_first(lead[axis]))
        return dense_strides(self.shape, kept)


class Walk:
    """A problem's axes, as few as can be and in the memory order of its largest input."""

    def __init__(self, problem: Problem, tuning: Tuning) -> None:
        self._tuning, self.kernels, shape = tuning, problem.kernels, problem.shape
        self.count = math.prod(shape[axis] for axis in problem.axes)
        self.results = math.prod(n for axis, n in enumerate(shape) if axis not in problem.axes)
        self.elements = self.count * self.results
        self.input_bytes, largest = sum(problem.input_bytes), problem.largest
        self.itemsize = problem.itemsizes[largest]

        # Positions count as one more input, which no load ever reads.
        positions = [dense_strides(shape, problem.axes)] if self.kernels.indexed else []
        self._arrays, self._lead = slice(len(positions), -1), len(positions) + largest
        columns = [*positions, *problem.strides, problem.output_strides or problem.natural_strides]
        axes = [Axis(size, tuple(strides)) for size, *strides in zip(shape, *columns, strict=True)]
        # Scattered stores are the dearest access, which tells where results are nearly as many as
        # elements: there, outputs are walked forwards, and a copy follows their order altogether.
        self.origin, self.kept, self.reduced = simplify(
            [axis for i, axis in enumerate(axes) if i not in problem.axes],
            [axes[i] for i in problem.axes if self.count] or [Axis(1, (0,) * len(columns))],
            self._lead if self.count > 1 else -1,
            flips_kept=self.count > LANES,
            may_permute=self.kernels.commutative,
            may_flip=self.kernels.commutative and not self.kernels.indexed,
        )

    def with_axes(self, kept: list[Axis], reduced: list[Axis]) -> Self:
        """Through the same elements."""
        other = copy.copy(self)
        other.kept, other.reduced = kept, reduced
        other.count = math.prod(axis.size for axis in reduced)
        other.results = self.elements // other.count
        return other

    def with_long_runs(self) -> Self:
        """Where order is free, the longest reduced axis takes the place of a very short run."""
        if len(self.reduced) == 1 or self.run.size >= LANES or not self.kernels.commutative:
            return self
        return self.with_axes(self.kept, sorted(self.reduced, key=lambda axis: axis.size))

    @property
    def arrays(self) -> int:
        """How many inputs are in memory."""
        return len(self._array_numbers)

    @property
    def run(self) -> Axis:
        """The innermost reduced axis."""
        return self.reduced[-1]

    @property
    def column(self) -> Axis:
        """The innermost kept axis."""
        return self.kept[-1]

    @property
    def touched_bytes(self) -> int:
        """The inputs' bytes, with the gaps in the largest that are fetched along with them."""
        elements = extent = 1
        for axis in sorted([*self.kept, *self.reduced], key=self.distance):
            if stride := abs(self.stride(axis)):
                elements *= axis.size
                extent = axis.size * min(stride, extent + _LINE_PAIR_BYTES // self.itemsize)
        return self.input_bytes + max(extent - elements, 0) * self.itemsize

    @property
    def has_dense_outputs(self) -> bool:
        return self.results == 1 or (_is_dense(self.kept, -1) and self.origin[-1] == 0)

    @property
    def has_consecutive_positions(self) -> bool:
        return self.kernels.indexed and self.run.strides[0] == 1

    def is_small_matrix(self, rows: int, row_size: int) -> bool:
        """Whether going down one strip of its columns after another keeps it in cache."""
        tuning, row_bytes = self._tuning, row_size * self.itemsize
        is_wide = row_bytes > 2 * _LINE_PAIR_BYTES
        if is_wide and self.touched_bytes >= tuning.cached_below_bytes:
            return rows * row_bytes <= tuning.small_wide_matrix_bytes
        return rows * row_bytes <= tuning.small_matrix_bytes

    def continues(self, inner: Axis, outer: Axis) -> bool:
        """Whether the two may be read as one long axis, whose order is free."""
        ends = tuple(stride * inner.size for stride in inner.strides[self._arrays])
        return self.kernels.commutative and outer.strides[self._arrays] == ends

    @property
    def inputs_like_largest(self) -> list[bool]:
        """For each input, whether it has the strides of the largest."""
        axes = [*self.kept, *self.reduced]
        numbers = range(len(self.origin) - 1)
        return [all(axis.strides[i] == self.stride(axis) for axis in axes) for i in numbers]

    def stride(self, axis: Axis) -> int:
        """In the largest input."""
        return axis.strides[self._lead]

    def distance(self, axis: Axis) -> float:
        """Between neighbours on this axis in the largest input; infinite if it is broadcast."""
        return abs(self.stride(axis)) or math.inf

    def known_stride(self, axis: Axis) -> int:
        """The stride that a kernel can be built for, with its lanes on this axis; or else zero."""
        stride, tuning = self.stride(axis), self._tuning
        most = tuning.most_known_stride if self.elements >= tuning.least_specialised else 1
        most = ceil_div(most, ceil_div(self.itemsize, 8))  # Wider elements are loaded by halves.
        is_near = 0 < stride <= most or (stride == -1 and most > 1)
        return stride if is_near and set(axis.strides[self._arrays]) <= {0, stride} else 0

    def with_lanes_on(self, axis: Axis, launch: Launch) -> Launch:
        stride = self.known_stride(axis)
        broadcast = sum(1 << i for i in self._array_numbers if stride and axis.strides[i] == 0)
        return launch.switched(lane_stride=stride, broadcast_inputs=broadcast)

    def may_stream(self, kernels: Kernels) -> bool:
        """Along a run. A tile's positions must be evenly spaced, and those of streams are not."""
        return kernels.commutative and not kernels.indexed and self.known_stride(self.run) != 0

    @property
    def _array_numbers(self) -> range:
        return range(len(self.origin))[self._arrays]


def _is_dense(axes: list[Axis], number: int) -> bool:
    axes = [axis for axis in axes if axis.size > 1]
    dense = dense_strides(tuple(axis.size for axis in axes), range(len(axes)))
    return tuple(axis.strides[number] for axis in axes) == dense
