"""Calls with masks, weights and segments that take every path through the planners."""

import functools
import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from dpreduce._diagnose.reference.reductions import FLOATING, FUNCTIONS, dtypes_for, takes
from dpreduce._plan.axes import Shape
from dpreduce._plan.builtins import BOOL, FLOAT32, FLOAT64, floating_dtype, total_dtype
from dpreduce._plan.device import Device
from dpreduce._plan.dtypes import BFLOAT16
from dpreduce._plan.gaps import NORM_VARIANTS, GapRequest, gap_operator
from dpreduce._plan.operator import Operator
from dpreduce._plan.pieces import Census, Indices, Limits, cut_segments
from dpreduce._plan.plan import Plan
from dpreduce._plan.reduction import plan_reduction
from dpreduce._plan.segments import SegmentPlanner
from dpreduce._plan.walk import Problem

from .workloads import View, reduction_problem

AXIS_SIZE = 400_000

# A shape, and its axis that is cut into segments.
SEGMENTED: dict[str, tuple[Shape, int]] = {
    "whole": ((AXIS_SIZE,), 0),
    "rows": ((3, AXIS_SIZE), 1),
    "columns": ((AXIS_SIZE, 35), 0),
    "narrow columns": ((AXIS_SIZE, 3), 0),
    "middle axis": ((2, AXIS_SIZE, 17), 1),
}


def uneven_offsets() -> Indices:
    """Of empty, short, middling and long segments, one of them most of the axis."""
    sizes = [*[0, 1, 7, 16, 17, 40, 60, 300] * 50, 600, 0, 40_000, 9000]
    return np.cumsum([0, *sizes, AXIS_SIZE - sum(sizes)])


def _requests(dtype: np.dtype, has_float64: bool) -> Iterator[GapRequest]:
    floating = floating_dtype(dtype, has_float64)
    for name in (*FUNCTIONS, "moments"):
        if name != "minmax" and takes(name, dtype):
            whole = total_dtype(dtype) if name in ("sum", "prod") else dtype
            yield GapRequest(name, (dtype,), floating if name in (*FLOATING, "moments") else whole)
    if has_float64 and dtype == FLOAT32:
        yield GapRequest("sum", (dtype,), FLOAT64)
    for variant in NORM_VARIANTS:
        yield GapRequest("vector_norm", (dtype,), floating, norm_variant=variant)
    weights = np.finfo(dtype).dtype if dtype.kind == "c" else dtype
    yield GapRequest("average", (dtype, weights), floating)
    if dtype.kind != "c":
        yield GapRequest("moments", (dtype, weights), floating)
    yield GapRequest("vecdot", (dtype, dtype), dtype)


def built_in_operators(has_float64: bool) -> Iterator[tuple[Operator, tuple[np.dtype, ...]]]:
    """With the dtypes of all their inputs. Masks and gaps take turns."""
    choices = itertools.cycle(
        ((True, False), (False, True), (True, True), (False, False), (True, False))
    )
    for dtype in (*map(np.dtype, dtypes_for(has_float64)), BFLOAT16):
        for request in _requests(dtype, has_float64):
            has_mask, skips_nan = next(choices)
            if request.name.startswith("arg"):
                yield gap_operator(request), request.inputs
            else:
                request = request._replace(has_mask=has_mask, skips_nan=skips_nan)
                yield gap_operator(request), (*request.inputs, BOOL)


def _problem(operator: Operator, dtypes: Sequence[np.dtype], view: View) -> Problem:
    problem = reduction_problem(operator, dtypes, view)
    if operator.kernels.has_mask or operator.kernels.indexed:
        return problem
    return problem._replace(strides=(*problem.strides[:-1], (0,) * len(view.shape)))


def masked_plans(
    operator: Operator, dtypes: Sequence[np.dtype], views: Sequence[View], device: Device
) -> Iterator[Plan]:
    return (plan_reduction(_problem(operator, dtypes, view), device) for view in views)


@functools.cache
def _census(limits: Limits) -> Census:
    return cut_segments(uneven_offsets(), limits, False)[0]


def segment_plans(operator: Operator, dtypes: Sequence[np.dtype], device: Device) -> Iterator[Plan]:
    for (shape, axis), is_permuted in itertools.product(SEGMENTED.values(), (False, True)):
        problem = _problem(operator, dtypes, View(shape, (1,) * len(shape), (axis,)))
        problem = problem._replace(output_strides=problem.strides[0])
        planner = SegmentPlanner(problem, is_permuted, device)
        yield planner.plan(_census(planner.limits))
