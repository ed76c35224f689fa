"""Weighted means, dot products and norms."""

import math
import numbers
from collections.abc import Sequence

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from .._plan.axes import AxisArgument
from .._plan.builtins import FLOAT32, floating_dtype
from .._plan.dtypes import BFLOAT16
from .._plan.gaps import norm_variant
from .arrays import Array, Usm, as_usm, as_usm_beside, cast_copy
from .built_in import has_float64, reduce
from .call import View, checked_axis
from .gaps import Mask, Selection, gap_call, real_numbers
from .segments import Segments

_MOST_ORDER = 1e6  # The exponent of a float32 to this power still fits 32 bits.


def _common_dtype(a: Usm, b: Usm) -> np.dtype:
    """By NumPy's rules, as far as the device allows. Beside others, bfloat16 is a float32."""
    dtype: np.dtype = a.dtype
    if dtype == b.dtype:
        return dtype
    dtype = np.result_type(*(FLOAT32 if x.dtype == BFLOAT16 else x.dtype for x in (a, b)))
    if dtype.char in "dD" and not has_float64(a.sycl_queue):
        return FLOAT32 if dtype.kind == "f" else np.dtype(np.complex64)
    return dtype


def _loadable(usm: Usm, dtype: np.dtype) -> Usm:
    """Kernels convert real numbers as they load them, but not to complex ones."""
    return cast_copy(usm, dtype) if dtype.kind == "c" and usm.dtype != dtype else usm


def _rearranged(usm: Usm, sources: Sequence[int | None]) -> View:
    """Axis i is the array's axis `sources[i]`, or for None a new one."""
    shape = tuple(1 if axis is None else usm.shape[axis] for axis in sources)
    return View(
        shape, tuple(0 if axis is None else usm.strides[axis] for axis in sources), usm.dtype
    )


def weighted(
    usm: Usm, weights: Array, axis: AxisArgument
) -> tuple[list[Usm], list[View], np.dtype]:
    """Both arrays, how to walk them, and the dtype of their mean."""
    own = as_usm_beside(weights, "weights", usm.sycl_queue)
    if own.dtype.kind == "c":
        raise TypeError(f"weights must be real numbers, not {own.dtype}")
    dtype = _common_dtype(usm, own)
    if usm.dtype.kind in "biu":
        dtype = floating_dtype(usm.dtype, has_float64(usm.sycl_queue))

    axis, view = checked_axis(axis), View.of(own)
    axes = () if axis is None else normalize_axis_tuple(axis, usm.ndim, "axis")
    if own.shape != usm.shape and own.shape == tuple(usm.shape[i] for i in axes):
        view = _rearranged(own, [axes.index(i) if i in axes else None for i in range(usm.ndim)])
    elif own.ndim != usm.ndim or any(
        n not in (1, m) for n, m in zip(own.shape, usm.shape, strict=True)
    ):
        raise ValueError(
            f"weights has shape {own.shape}, which fits neither x's shape {usm.shape} nor its "
            f"sizes along axis {axis}"
        )
    usm = _loadable(usm, dtype)
    return [usm, own], [View.of(usm), view], dtype


def average(
    x: Array,
    axis: AxisArgument = None,
    weights: Array | None = None,
    *,
    keepdims: bool = False,
    out: Array | None = None,
    where: Mask = True,
    by: Segments | None = None,
) -> Array:
    """sum(x * weights) / sum(weights), with no step that overflows; without weights, the mean.

    `weights` has x's shape, with 1 where it is broadcast, or else x's sizes along `axis`.
    """
    if weights is None:
        return reduce("mean", x, axis, keepdims, out, where, by)
    arrays, views, dtype = weighted(as_usm(x, "x"), weights, axis)
    selection = Selection(axis, keepdims, where, by)
    call, inputs = gap_call("average", arrays, dtype, selection, views=views)
    return call.results(inputs, x, out)


def vecdot(
    a: Array,
    b: Array,
    axis: int = -1,
    *,
    keepdims: bool = False,
    out: Array | None = None,
    by: Segments | None = None,
) -> Array:
    """sum(conj(a) * b) along each array's `axis`. The other axes broadcast, and integers wrap."""
    first = as_usm(a, "a")
    second = as_usm_beside(b, "b", first.sycl_queue)
    if not isinstance(axis, numbers.Integral) or isinstance(axis, bool):
        raise TypeError(f"axis must be an integer, not {axis!r}")
    own_axes = [normalize_axis_index(axis, usm.ndim, "axis") for usm in (first, second)]
    if first.shape[own_axes[0]] != second.shape[own_axes[1]]:
        raise ValueError(f"a and b differ along axis {axis}: shapes {first.shape}, {second.shape}")

    dtype, dimensions = _common_dtype(first, second), max(first.ndim, second.ndim)
    arrays, views = [_loadable(usm, dtype) for usm in (first, second)], []
    for usm, own in zip(arrays, own_axes, strict=True):
        sources = [None] * (dimensions - usm.ndim) + [i for i in range(usm.ndim) if i != own]
        sources.insert(axis % dimensions, own)
        views.append(_rearranged(usm, sources))
    call, inputs = gap_call("vecdot", arrays, dtype, Selection(axis, keepdims, by=by), views=views)
    return call.results(inputs, a, out)


def vector_norm(
    x: Array,
    axis: AxisArgument = None,
    ord: float = 2,
    *,
    keepdims: bool = False,
    out: Array | None = None,
    where: Mask = True,
    by: Segments | None = None,
) -> Array:
    """sum(|x| ** ord) ** (1 / ord), with no power that overflows or underflows.

    For an `ord` of 0 it counts the elements that are not zero. For inf and -inf it is the greatest
    and the least magnitude.
    """
    if not isinstance(ord, numbers.Real):
        raise TypeError(f"ord must be a real number, not {ord!r}")
    order = float(ord)
    if order and not math.isinf(order) and not 1 / _MOST_ORDER <= abs(order) <= _MOST_ORDER:
        raise ValueError(f"ord must be 0, infinite, or between 1e-6 and 1e6 in size, not {ord}")
    usm = as_usm(x, "x")
    if order == 2 and usm.dtype.kind != "c":
        return reduce("reduce_hypot", x, axis, keepdims, out, where, by)
    dtype = floating_dtype(usm.dtype, has_float64(usm.sycl_queue))
    selection = Selection(axis, keepdims, where, by)
    call, inputs = gap_call(
        "vector_norm", (usm,), dtype, selection, norm_variant=norm_variant(order)
    )
    return call.results(inputs, x, out, real_numbers(order))
