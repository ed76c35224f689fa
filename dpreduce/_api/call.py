"""The host side of every reduction: checks a call, plans it, and runs it."""

import itertools
import math
from collections.abc import Sequence
from numbers import Integral
from typing import Any, NamedTuple, Self

import dpctl
import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from .._plan.axes import AxisArgument
from .._plan.builtins import copy_operator
from .._plan.device import Device
from .._plan.operator import Operator
from .._plan.plan import Plan
from .._plan.reduction import check_arguments, plan_reduction
from .._plan.walk import Problem
from .._plan.widening import WIDEST_BYTES, Copy, widen
from .._runtime.program import Program
from .arrays import (
    Array,
    Shape,
    Usm,
    allocate,
    as_output,
    byte_span,
    in_class_of,
    share_memory,
    spans_meet,
)
from .call_cache import cached


class View(NamedTuple):
    shape: Shape
    strides: Shape
    dtype: np.dtype

    @classmethod
    def of(cls, usm: Usm) -> Self:
        return cls(usm.shape, usm.strides, usm.dtype)


def make_tuple(kind: type, fields: Sequence[Any]) -> Any:
    return kind(*fields) if hasattr(kind, "_fields") else tuple(fields)


def checked_axis(axis: AxisArgument) -> AxisArgument:
    """Call this before looking a call up: to a cache, (1,), (1.0,) and (True,) are the same."""
    if axis is None or type(axis) is int:
        return axis
    axes = tuple(axis) if isinstance(axis, tuple | list) else (axis,)
    for one in axes:
        if type(one) is not int and (type(one) is bool or not isinstance(one, Integral)):
            raise TypeError(f"axis must be None, an integer or a tuple of integers, not {axis!r}")
    return axes


def reduced_axes(axis: AxisArgument, dimensions: int) -> tuple[int, ...]:
    if axis is None:
        return tuple(range(dimensions))
    return tuple(sorted(normalize_axis_tuple(axis, dimensions, "axis")))


def common_shape(shapes: list[Shape]) -> Shape:
    """As np.broadcast_shapes, which stops at 32 dimensions."""
    sizes = [set(axis) - {1} for axis in itertools.zip_longest(*map(reversed, shapes), fillvalue=1)]
    if any(len(distinct) > 1 for distinct in sizes):
        raise ValueError(f"the arrays' shapes do not broadcast: {', '.join(map(str, shapes))}")
    return tuple(max(distinct, default=1) for distinct in reversed(sizes))


def _broadcast(view: View, shape: Shape) -> Shape:
    own = (
        0 if size == 1 else stride for size, stride in zip(view.shape, view.strides, strict=True)
    )
    return (0,) * (len(shape) - len(view.shape)) + tuple(own)


class Call:
    """Everything about a call that does not depend on where its arrays are."""

    def __init__(
        self,
        operator: Operator,
        queue: dpctl.SyclQueue,
        inputs: Sequence[View],
        axis: AxisArgument,
        keepdims: bool,
    ) -> None:
        shape = common_shape([view.shape for view in inputs])
        axes = reduced_axes(axis, len(shape))
        self.count = math.prod(shape[i] for i in axes)
        if operator.needs_elements and self.count == 0:
            raise ValueError(
                f"{operator.name} of no elements: x has shape {shape}, and axis is {axis}"
            )
        kept = [i for i in range(len(shape)) if i not in axes]
        self._result_axes = range(len(shape)) if keepdims else kept
        self.shape = tuple(1 if i in axes else shape[i] for i in self._result_axes)
        self.operator = operator
        self.queue = queue
        self._padding = (0,) * (operator.output_pointers - len(operator.result_dtypes))
        self._spans = [byte_span(view.shape, view.strides, view.dtype.itemsize) for view in inputs]
        self.problem = Problem(
            operator.kernels,
            operator.finish,
            shape,
            axes,
            tuple(_broadcast(view, shape) for view in inputs),
            tuple(view.dtype.itemsize for view in inputs),
        )
        natural = self.problem.natural_strides
        self._strides = tuple(natural[i] or 1 for i in self._result_axes)
        self._programs: dict[Shape | None, Program] = {}

    def results(
        self, inputs: Sequence[Usm], original: Array, out: Array | None, numbers: bytes = b""
    ) -> Array:
        """One array, or a tuple of several, in the class of `original` unless `out` is given.

        `numbers` are the operator's own: an initial value, or the changing ones of a trace.
        """
        dtypes = self.operator.result_dtypes
        if out is not None:
            self._run_into(inputs, out, numbers)
            return out
        outputs = [allocate(self.shape, dtype, inputs[0], self._strides) for dtype in dtypes]
        self.run(inputs, outputs, None, numbers)
        if self.operator.tuple_class is None:
            return in_class_of(original, outputs[0])
        return make_tuple(self.operator.tuple_class, [in_class_of(original, o) for o in outputs])

    def run(
        self,
        inputs: Sequence[Usm],
        outputs: Sequence[Usm],
        strides: Shape | None = None,
        numbers: bytes = b"",
    ) -> None:
        """The outputs have these strides, or else those that `results` allocates."""
        if 0 in self.shape:
            return
        program = self._programs.get(strides)
        if program is None:
            program = self._programs[strides] = self._plan(strides)
        arrays = (*inputs, *outputs)
        program.run(tuple([array._pointer for array in arrays]) + self._padding, arrays, numbers)

    def _plan(self, strides: Shape | None) -> Program:
        """For outputs with these strides."""
        problem = self.problem
        if strides is not None:
            given = dict(zip(self._result_axes, strides, strict=True))
            every = (0 if i in problem.axes else given[i] for i in range(len(problem.shape)))
            problem = problem._replace(output_strides=tuple(every))

        def planner(device: Device) -> Plan:
            plan = plan_reduction(problem, device)
            check_arguments(plan, len(problem.strides), self.operator.output_pointers, device)
            return plan

        return Program(self.queue, planner, self.operator.code)

    def _run_into(self, inputs: Sequence[Usm], out: Array, numbers: bytes) -> None:
        dtypes = self.operator.result_dtypes
        if self.operator.tuple_class is None:
            out = (out,)
        elif not isinstance(out, tuple) or len(out) != len(dtypes):
            raise TypeError(f"out must be a tuple of {len(dtypes)} arrays, one for each result")
        targets = [
            as_output(o, self.shape, d, self.queue) for o, d in zip(out, dtypes, strict=True)
        ]

        # The kernels give all outputs one set of strides, and read inputs until they end.
        strides = targets[0].strides
        taken = [(x._pointer, span) for x, span in zip(inputs, self._spans, strict=True)]
        for target in targets:
            place = (target._pointer, byte_span(self.shape, target.strides, target.itemsize))
            if target.strides != strides or any(spans_meet(*place, *other) for other in taken):
                break
            taken.append(place)
        else:
            return self.run(inputs, targets, strides, numbers)
        if any(itertools.starmap(share_memory, itertools.combinations(targets, 2))):
            raise ValueError("the arrays in out share memory with each other")
        asides = [allocate(self.shape, dtype, inputs[0], self._strides) for dtype in dtypes]
        self.run(inputs, asides, None, numbers)
        for target, aside in zip(targets, asides, strict=True):
            copy(aside, target)
        return None


@cached
def _prepare_copy(queue: dpctl.SyclQueue, asked: Copy, alignment: int) -> tuple[Call, Shape]:
    """The call, and the strides of its output."""
    shape, source_strides, target_strides, size = widen(asked, alignment)
    operator = copy_operator(size)
    source = View(shape, source_strides, *operator.result_dtypes)
    return Call(operator, queue, [source], (), False), target_strides


def copy(source: Usm, target: Usm) -> Usm:
    """Fills and returns `target`, which is like `source` but for its strides, and apart from it."""
    asked = Copy(source.shape, source.strides, target.strides, source.itemsize)
    alignment = math.gcd(source._pointer, target._pointer, WIDEST_BYTES)
    call, strides = _prepare_copy(source.sycl_queue, asked, alignment)
    call.run((source,), (target,), strides)
    return target
