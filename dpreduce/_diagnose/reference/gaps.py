"""What reductions with masks, gaps, weights and segments should give, one result at a time."""

import itertools
import math
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ..._plan.axes import AxisArgument
from . import reductions
from .reductions import Host, WrongResultError

NAN_FUNCTIONS = ["nansum", "nanprod", "nanmin", "nanmax", "nanmean", "nanvar", "nanstd"]
WEIGHTED_VARIANCE = "moments with weights"
OF_TWO = ["average", "vecdot", WEIGHTED_VARIANCE]


def places_of_labels(labels: Host, n: int) -> list[Host]:
    return [np.flatnonzero(labels == label) for label in range(n)]


def places_of_offsets(offsets: Sequence[int] | Host) -> list[Host]:
    return [np.arange(begin, end) for begin, end in itertools.pairwise(offsets)]


def _elements(
    arrays: Sequence[Host], axis: AxisArgument, where: Any, by: Sequence[Host] | None
) -> tuple[tuple[int, ...], Iterator[list[Host]]]:
    """The results' shape. Then for each in C order, its elements of each array and their places."""
    mask, *arrays = np.broadcast_arrays(where, *arrays)
    axes = sorted(normalize_axis_tuple(range(mask.ndim) if axis is None else axis, mask.ndim))
    shape = [n for i, n in enumerate(mask.shape) if i not in axes]
    count = math.prod(mask.shape[i] for i in axes)
    last = range(-len(axes), 0)
    mask, *arrays = (np.moveaxis(a, axes, last).reshape(*shape, count) for a in (mask, *arrays))
    if by is not None:
        shape.insert(axes[0], len(by))

    def each() -> Iterator[list[Host]]:
        for index in map(list, np.ndindex(*shape)):
            places = np.arange(count) if by is None else by[index.pop(axes[0])]
            places = places[mask[*index][places]]
            yield [*(array[*index][places] for array in arrays), places]

    return tuple(shape), each()


def _of_two(name: str, x: Host, weights: Host) -> tuple[Any, Any]:
    """The result, and the size that its error is measured by."""
    if name == "vecdot":
        return np.vdot(x, weights), np.abs(x * weights).sum()
    if name == WEIGHTED_VARIANCE and x.size:
        x = x - x[weights.argmax()]  # Or else the rounding of the mean could pass for a spread.
    total = weights.sum()
    mean = (x * weights).sum() / total
    if name == "average":
        return mean, (np.abs(x * weights).sum() + abs(mean) * np.abs(weights).sum()) / abs(total)
    variance = (weights * np.abs(x - mean) ** 2).sum() / total
    return variance, 10 * variance


def _norm(x: Host, order: float) -> tuple[Any, Any]:
    sizes = np.abs(x)
    if order == 0:
        return np.count_nonzero(x), 0
    extreme = sizes.max(initial=0) if order > 0 else sizes.min(initial=np.inf)
    if math.isinf(order) or not 0 < extreme < np.inf:
        return extreme, extreme
    norm = extreme * ((sizes / extreme) ** order).sum() ** (1 / np.longdouble(order))
    return norm, norm / min(abs(order), 1)


def _assert_one(found: Host, name: str, elements: list[Host], **options: Any) -> None:
    x, *others, places = elements
    if name == WEIGHTED_VARIANCE and x.dtype.kind in "biu":
        x = x.astype(found.dtype)
    wide = [
        a.astype(np.clongdouble if a.dtype.kind == "c" else np.longdouble) for a in (x, *others)
    ]
    if name == "vecdot" and found.dtype.kind in "biu":
        result, size = np.vecdot(x, *others), 0
    elif others or name == "vector_norm":
        result, size = _of_two(name, *wide) if others else _norm(wide[0], options["ord"])
    else:
        return _assert_plain(found, name, x, places, **options)
    if found.dtype.kind in "fc":
        size = reductions.with_rounding(reductions.unit_of(found.dtype) * size, result, found.dtype)
    return reductions.assert_near(found, name, result, size)


def _assert_plain(
    found: Host, name: str, x: Host, places: Host, initial: Any = None, **options: Any
) -> None:
    if name in NAN_FUNCTIONS:
        name, x = name.removeprefix("nan"), x[x == x]
        if not x.size and name in ("min", "max") and initial is None:
            x = np.full(1, np.nan, x.dtype)
    if initial is not None:
        x = np.append(x.astype(found.dtype), np.array(initial, found.dtype))
    if name.startswith("arg"):
        return reductions.assert_near(found, name, places[getattr(np, name)(x)], 0)
    if name in ("var", "std") and x.size <= options.get("correction", 0):
        return reductions.assert_near(found, name, np.nan, 0)
    return reductions.assert_matches(found, name, x, **options)


def assert_matches_with_gaps(
    found: Host,
    name: str,
    arrays: Sequence[Host],
    axis: AxisArgument = None,
    where: Any = True,
    by: Sequence[Host] | None = None,
    **options: Any,
) -> None:
    """`by` lists the places of each segment."""
    shape, elements = _elements(arrays, axis, where, by)
    if found.shape != shape:
        raise WrongResultError(f"{name}: shape {found.shape} instead of {shape}")
    with warnings.catch_warnings(action="ignore"):
        for result, own in zip(found.ravel(), elements, strict=True):
            _assert_one(np.asarray(result), name, own, **options)
