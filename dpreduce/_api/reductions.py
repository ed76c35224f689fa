"""The built-in reductions.

Each takes an array with any strides, reduces the given axes (all, by default), and returns at once
with an array of x's class, queue and USM type. `out` must have the result's shape and dtype; it may
overlap x. NaN propagates.
"""

import math
import numbers

import dpctl
import numpy as np
from numpy.typing import DTypeLike

from .._plan.axes import AxisArgument, dense_strides, outermost_first
from .._plan.builtins import BOOL, BUILTINS, Request, totals_directly
from .._plan.dtypes import BFLOAT16
from .._runtime import devices
from .arrays import Array, Shape, Usm, allocate, as_dtype, as_usm, in_class_of, is_tensor
from .call import Call, View, checked_axis
from .call_cache import cached

_WITHOUT_GRADIENT = frozenset(("argmin", "argmax", "any", "all", "count_nonzero"))


@cached
def prepare(
    name: str,
    queue: dpctl.SyclQueue,
    shape: Shape,
    strides: Shape,
    dtype: np.dtype,
    axis: AxisArgument,
    keepdims: bool,
    option: np.dtype | float | None,
) -> Call:
    request = Request(name, dtype, devices.describe(queue.sycl_device).has_float64, option)
    return Call(BUILTINS[name](request), queue, [View(shape, strides, dtype)], axis, keepdims)


def _reduce(
    name: str,
    x: Array,
    axis: AxisArgument,
    keepdims: bool,
    out: Array | None,
    option: np.dtype | float | None = None,
) -> Array:
    usm, axis = as_usm(x, "x", name in _WITHOUT_GRADIENT), checked_axis(axis)
    call = prepare(name, usm.sycl_queue, usm.shape, usm.strides, usm.dtype, axis, keepdims, option)
    return call.results((usm,), x, out)


def _cast(usm: Usm, dtype: np.dtype) -> Usm:
    """A dense copy, with its axes in the same order in memory."""
    order = sorted(range(usm.ndim), key=lambda axis: outermost_first(usm.strides[axis]))
    cast = allocate(usm.shape, dtype, usm, dense_strides(usm.shape, order))
    cast[...] = usm
    return cast


def _total(
    name: str,
    x: Array,
    axis: AxisArgument,
    dtype: DTypeLike | None,
    keepdims: bool,
    out: Array | None,
) -> Array:
    if dtype is None:
        return _reduce(name, x, axis, keepdims, out)
    usm, dtype = as_usm(x, "x"), as_dtype(dtype)
    if dtype == BFLOAT16:
        if not is_tensor(usm):
            raise TypeError("dtype can be bfloat16 only for PyTorch's tensors: dpctl lacks it")
    elif dtype.kind not in "biufc" or dtype.char in "gG" or not dtype.isnative:
        raise TypeError(f"dtype must be one that devices have, not {dtype}")
    if dtype.char in "dD" and not devices.describe(usm.sycl_queue.sycl_device).has_float64:
        raise ValueError(f"dtype cannot be {dtype} on a device without float64")
    if dtype == BOOL:
        return _reduce("any" if name == "sum" else "all", x, axis, keepdims, out)
    if not totals_directly(usm.dtype, dtype):
        x = in_class_of(x, _cast(usm, dtype))
    return _reduce(name, x, axis, keepdims, out, dtype)


def as_correction(correction: float) -> float:
    if not isinstance(correction, int | float | numbers.Real):
        raise TypeError(f"correction must be a real number, not {correction!r}")
    if not math.isfinite(correction):
        raise ValueError(f"correction must be finite, not {correction}")
    return float(correction)


def sum(
    x: Array,
    axis: AxisArgument = None,
    *,
    dtype: DTypeLike | None = None,
    keepdims: bool = False,
    out: Array | None = None,
) -> Array:
    """The sum, of elements cast to `dtype`. Integers give 64 bits by default, and wrap."""
    return _total("sum", x, axis, dtype, keepdims, out)


def prod(
    x: Array,
    axis: AxisArgument = None,
    *,
    dtype: DTypeLike | None = None,
    keepdims: bool = False,
    out: Array | None = None,
) -> Array:
    """The product, of elements cast to `dtype`. Integers give 64 bits by default, and wrap."""
    return _total("prod", x, axis, dtype, keepdims, out)


def minmax(x: Array, axis: AxisArgument = None, *, keepdims: bool = False) -> tuple[Array, Array]:
    """The least and the greatest element, in one pass."""
    least, greatest = _reduce("minmax", x, axis, keepdims, None)
    return least, greatest


def min(
    x: Array, axis: AxisArgument = None, *, keepdims: bool = False, out: Array | None = None
) -> Array:
    """The least element. Complex numbers are ordered by real part, then by imaginary part."""
    return _reduce("min", x, axis, keepdims, out)


def max(
    x: Array, axis: AxisArgument = None, *, keepdims: bool = False, out: Array | None = None
) -> Array:
    """The greatest element. Complex numbers are ordered by real part, then by imaginary part."""
    return _reduce("max", x, axis, keepdims, out)


def argmin(
    x: Array, axis: AxisArgument = None, *, keepdims: bool = False, out: Array | None = None
) -> Array:
    """Where the first least element or NaN is, counted in C order through the reduced axes."""
    return _reduce("argmin", x, axis, keepdims, out)


def argmax(
    x: Array, axis: AxisArgument = None, *, keepdims: bool = False, out: Array | None = None
) -> Array:
    """Where the first greatest element or NaN is, counted in C order through the reduced axes."""
    return _reduce("argmax", x, axis, keepdims, out)


def mean(
    x: Array, axis: AxisArgument = None, *, keepdims: bool = False, out: Array | None = None
) -> Array:
    """The arithmetic mean; NaN for no elements."""
    return _reduce("mean", x, axis, keepdims, out)


def var(
    x: Array,
    axis: AxisArgument = None,
    *,
    correction: float = 0,
    keepdims: bool = False,
    out: Array | None = None,
) -> Array:
    """The sum of squared deviations over (count - correction); NaN unless that is positive."""
    return _reduce("var", x, axis, keepdims, out, as_correction(correction))


def std(
    x: Array,
    axis: AxisArgument = None,
    *,
    correction: float = 0,
    keepdims: bool = False,
    out: Array | None = None,
) -> Array:
    """The square root of `var`, also where the variance itself would overflow."""
    return _reduce("std", x, axis, keepdims, out, as_correction(correction))


def any(
    x: Array, axis: AxisArgument = None, *, keepdims: bool = False, out: Array | None = None
) -> Array:
    """Whether any element is not zero."""
    return _reduce("any", x, axis, keepdims, out)


def all(
    x: Array, axis: AxisArgument = None, *, keepdims: bool = False, out: Array | None = None
) -> Array:
    """Whether no element is zero."""
    return _reduce("all", x, axis, keepdims, out)


def count_nonzero(
    x: Array, axis: AxisArgument = None, *, keepdims: bool = False, out: Array | None = None
) -> Array:
    """How many elements are not zero."""
    return _reduce("count_nonzero", x, axis, keepdims, out)


def logsumexp(
    x: Array, axis: AxisArgument = None, *, keepdims: bool = False, out: Array | None = None
) -> Array:
    """log(sum(exp(x))), without overflow."""
    return _reduce("logsumexp", x, axis, keepdims, out)


def reduce_hypot(
    x: Array, axis: AxisArgument = None, *, keepdims: bool = False, out: Array | None = None
) -> Array:
    """sqrt(sum(x * x)), without overflow or underflow."""
    return _reduce("reduce_hypot", x, axis, keepdims, out)
