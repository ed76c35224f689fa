"""The built-in reductions.

Each takes an array with any strides, reduces the given axes (all, by default), and returns at once
with an array of x's class, queue and USM type. `out` must have the result's shape and dtype; it may
overlap x. NaN propagates. `where` is a mask that broadcasts to x, and `initial` one more element
for each result. With `by`, the one reduced axis gets a result for each segment.
"""

from numpy.typing import DTypeLike

from .._plan.axes import AxisArgument
from .arrays import Array
from .built_in import as_correction, reduce
from .gaps import Mask
from .segments import Segments


def sum(
    x: Array,
    axis: AxisArgument = None,
    *,
    dtype: DTypeLike | None = None,
    keepdims: bool = False,
    out: Array | None = None,
    initial: complex | None = None,
    where: Mask = True,
    by: Segments | None = None,
) -> Array:
    """The sum, of elements cast to `dtype`. Integers give 64 bits by default, and wrap."""
    return reduce("sum", x, axis, keepdims, out, where, by, dtype=dtype, initial=initial)


def prod(
    x: Array,
    axis: AxisArgument = None,
    *,
    dtype: DTypeLike | None = None,
    keepdims: bool = False,
    out: Array | None = None,
    initial: complex | None = None,
    where: Mask = True,
    by: Segments | None = None,
) -> Array:
    """The product, of elements cast to `dtype`. Integers give 64 bits by default, and wrap."""
    return reduce("prod", x, axis, keepdims, out, where, by, dtype=dtype, initial=initial)


def minmax(
    x: Array,
    axis: AxisArgument = None,
    *,
    keepdims: bool = False,
    initial: complex | None = None,
    where: Mask = True,
    by: Segments | None = None,
) -> tuple[Array, Array]:
    """The least and the greatest element. With none of the last three options, in one pass."""
    if initial is None and where is True and by is None:
        least, greatest = reduce("minmax", x, axis, keepdims, None)
    else:
        arguments = (x, axis, keepdims, None, where, by)
        least, greatest = (reduce(name, *arguments, initial=initial) for name in ("min", "max"))
    return least, greatest


def min(
    x: Array,
    axis: AxisArgument = None,
    *,
    keepdims: bool = False,
    out: Array | None = None,
    initial: complex | None = None,
    where: Mask = True,
    by: Segments | None = None,
) -> Array:
    """The least element. Complex numbers are ordered by real part, then by imaginary part."""
    return reduce("min", x, axis, keepdims, out, where, by, initial=initial)


def max(
    x: Array,
    axis: AxisArgument = None,
    *,
    keepdims: bool = False,
    out: Array | None = None,
    initial: complex | None = None,
    where: Mask = True,
    by: Segments | None = None,
) -> Array:
    """The greatest element. Complex numbers are ordered by real part, then by imaginary part."""
    return reduce("max", x, axis, keepdims, out, where, by, initial=initial)


def argmin(
    x: Array,
    axis: AxisArgument = None,
    *,
    keepdims: bool = False,
    out: Array | None = None,
    by: Segments | None = None,
) -> Array:
    """Where the first least element or NaN is, counted in C order through the reduced axes."""
    return reduce("argmin", x, axis, keepdims, out, by=by)


def argmax(
    x: Array,
    axis: AxisArgument = None,
    *,
    keepdims: bool = False,
    out: Array | None = None,
    by: Segments | None = None,
) -> Array:
    """Where the first greatest element or NaN is, counted in C order through the reduced axes."""
    return reduce("argmax", x, axis, keepdims, out, by=by)


def mean(
    x: Array,
    axis: AxisArgument = None,
    *,
    dtype: DTypeLike | None = None,
    keepdims: bool = False,
    out: Array | None = None,
    where: Mask = True,
    by: Segments | None = None,
) -> Array:
    """The arithmetic mean, of elements cast to `dtype`; NaN for no elements."""
    return reduce("mean", x, axis, keepdims, out, where, by, dtype=dtype)


def var(
    x: Array,
    axis: AxisArgument = None,
    *,
    dtype: DTypeLike | None = None,
    correction: float = 0,
    ddof: float = 0,
    keepdims: bool = False,
    out: Array | None = None,
    where: Mask = True,
    by: Segments | None = None,
) -> Array:
    """The sum of squared deviations over (count - correction); NaN unless that is positive."""
    correction = as_correction(correction, ddof)
    return reduce("var", x, axis, keepdims, out, where, by, dtype=dtype, correction=correction)


def std(
    x: Array,
    axis: AxisArgument = None,
    *,
    dtype: DTypeLike | None = None,
    correction: float = 0,
    ddof: float = 0,
    keepdims: bool = False,
    out: Array | None = None,
    where: Mask = True,
    by: Segments | None = None,
) -> Array:
    """The square root of `var`, also where the variance itself would overflow."""
    correction = as_correction(correction, ddof)
    return reduce("std", x, axis, keepdims, out, where, by, dtype=dtype, correction=correction)


def any(
    x: Array,
    axis: AxisArgument = None,
    *,
    keepdims: bool = False,
    out: Array | None = None,
    where: Mask = True,
    by: Segments | None = None,
) -> Array:
    """Whether any element is not zero."""
    return reduce("any", x, axis, keepdims, out, where, by)


def all(
    x: Array,
    axis: AxisArgument = None,
    *,
    keepdims: bool = False,
    out: Array | None = None,
    where: Mask = True,
    by: Segments | None = None,
) -> Array:
    """Whether no element is zero."""
    return reduce("all", x, axis, keepdims, out, where, by)


def count_nonzero(
    x: Array,
    axis: AxisArgument = None,
    *,
    keepdims: bool = False,
    out: Array | None = None,
    where: Mask = True,
    by: Segments | None = None,
) -> Array:
    """How many elements are not zero."""
    return reduce("count_nonzero", x, axis, keepdims, out, where, by)


def logsumexp(
    x: Array,
    axis: AxisArgument = None,
    *,
    keepdims: bool = False,
    out: Array | None = None,
    where: Mask = True,
    by: Segments | None = None,
) -> Array:
    """log(sum(exp(x))), without overflow."""
    return reduce("logsumexp", x, axis, keepdims, out, where, by)


def reduce_hypot(
    x: Array,
    axis: AxisArgument = None,
    *,
    keepdims: bool = False,
    out: Array | None = None,
    where: Mask = True,
    by: Segments | None = None,
) -> Array:
    """sqrt(sum(x * x)), without overflow or underflow."""
    return reduce("reduce_hypot", x, axis, keepdims, out, where, by)
