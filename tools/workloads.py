"""Calls that between them take every path through the planners, and their plans on any device."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from dpreduce._diagnose.measure.models import MODEL_SHAPES, Model
from dpreduce._diagnose.reference.reductions import FUNCTIONS, dtypes_for, takes
from dpreduce._plan import group_norm, reduction, walk
from dpreduce._plan.axes import Shape, dense_strides
from dpreduce._plan.builtins import BUILTINS, Request, totals_directly
from dpreduce._plan.device import Device
from dpreduce._plan.dtypes import BFLOAT16, working_dtype
from dpreduce._plan.operator import Operator
from dpreduce._plan.plan import Plan

# A shape with one free size, its steps, and the reduced axes.
PATTERNS: dict[str, tuple[Shape, Shape, Shape]] = {
    "whole": ((-1,), (1,), (0,)),
    "flipped": ((-1,), (-1,), (0,)),
    "strided": ((-1,), (3,), (0,)),
    "few rows": ((3, -1), (1, 1), (1,)),
    "long rows": ((-1, 3001), (1, 1), (1,)),
    "medium rows": ((-1, 100), (1, 1), (1,)),
    "short rows": ((-1, 3), (1, 1), (1,)),
    "columns": ((-1, 3001), (1, 1), (0,)),
    "strided columns": ((-1, 1001), (1, 2), (0,)),
    "narrow columns": ((-1, 3), (1, 1), (0,)),
    "short columns": ((5, -1), (1, 1), (0,)),
    "middle axis": ((-1, 211, 97), (1, 1, 1), (1,)),
    "outer axes": ((-1, 64, 49), (1, 1, 1), (0, 2)),
    "outer axes, short runs": ((-1, 3, 2), (1, 1, 1), (0, 2)),
    "alternate axes": ((-1, 6, 3, 43), (1, 1, 1, 1), (0, 2)),
}

GROUP_NORMS = (
    *MODEL_SHAPES,
    Model("features", (2048, 384)),
    Model("small groups", (129, 8, 3), groups=4),
    Model("one small sample", (1, 6, 50), groups=1),
)


class View(NamedTuple):
    """Every `steps`-th element of a dense array, and the axes along which it is reduced."""

    shape: Shape
    steps: Shape
    axes: Shape

    @classmethod
    def of(cls, pattern: str, size: int) -> View:
        """With about `size` elements."""
        shape, steps, axes = PATTERNS[pattern]
        free = max(1, size // -math.prod(shape))
        return cls(tuple(n if n > 0 else free for n in shape), steps, axes)

    @property
    def dense_shape(self) -> Shape:
        return tuple(n * abs(step) for n, step in zip(self.shape, self.steps, strict=True))

    @property
    def slices(self) -> tuple[slice, ...]:
        """Cuts the view out of the dense array."""
        return tuple(slice(None, None, step) for step in self.steps)

    @property
    def strides(self) -> Shape:
        dense = dense_strides(self.dense_shape, range(len(self.shape)))
        return tuple(stride * step for stride, step in zip(dense, self.steps, strict=True))


def built_in_operators(has_float64: bool) -> Iterator[tuple[Operator, np.dtype]]:
    """Every one that a device can be asked for, with the dtype of its input."""
    dtypes = [*map(np.dtype, dtypes_for(has_float64)), BFLOAT16]
    for name, dtype in itertools.product([*FUNCTIONS, "moments"], dtypes):
        if takes(name, dtype):
            yield BUILTINS[name](Request(name, dtype, has_float64)), dtype
    for name, dtype, result in itertools.product(("sum", "prod"), dtypes, dtypes):
        if totals_directly(dtype, result):
            yield BUILTINS[name](Request(name, dtype, has_float64, result)), dtype


def reduction_problem(operator: Operator, dtypes: Sequence[np.dtype], view: View) -> walk.Problem:
    """With one input of each dtype, all laid out alike."""
    inputs = ((view.strides,) * len(dtypes), tuple(dtype.itemsize for dtype in dtypes))
    return walk.Problem(operator.kernels, operator.finish, view.shape, view.axes, *inputs)


def reduction_plans(
    operator: Operator, dtypes: Sequence[np.dtype], views: Sequence[View], device: Device
) -> Iterator[Plan]:
    """Each view as it is, into a strided `out`, and with a number in place of its last input."""
    for view in views:
        plain = reduction_problem(operator, dtypes, view)
        problems = [
            plain,
            plain._replace(output_strides=tuple(2 * s for s in plain.natural_strides)),
        ]
        if len(dtypes) > 1:
            problems.append(plain._replace(strides=(*plain.strides[:-1], (0,) * len(view.shape))))
        yield from (reduction.plan_reduction(problem, device) for problem in problems)


def group_norm_problem(
    model: Model, channels_last: bool, dtype: str, **options: Any
) -> group_norm.Problem:
    samples, channels, *positions = model.shape
    sizes = (samples, model.groups, channels // model.groups, math.prod(positions))
    stride = math.prod(model.shape[1:])
    return group_norm.Problem(*sizes, channels_last, stride, stride, np.dtype(dtype), **options)


def group_norm_plan(
    model: Model, channels_last: bool, dtype: str, device: Device, **options: Any
) -> Plan:
    problem = group_norm_problem(model, channels_last, dtype, **options)
    return group_norm.plan_group_norm(problem, device)


def backward_plan(
    model: Model, channels_last: bool, dtype: str, device: Device, **options: Any
) -> Plan:
    problem = group_norm_problem(model, channels_last, dtype, **options)
    return group_norm.plan_backward(problem, problem.x_sample_stride, device)


def parameter_sets(dtype: str) -> list[dict[str, group_norm.Parameter]]:
    """None; weight and bias, in either dtype that they may have; and the two fusions."""
    own, wide = (group_norm.Parameter(d) for d in (np.dtype(dtype), working_dtype(np.dtype(dtype))))
    by_sample = own._replace(sample_stride=1)
    return [
        {},
        {"weight": own, "bias": own},
        {"weight": wide, "bias": wide},
        {"weight": own, "bias": own, "pre_bias": by_sample},
        {"weight": by_sample, "bias": by_sample},
    ]
