"""The built-in reductions that take NaN for an absent element. A complex one is if either part is.

They have the arguments of their namesakes in reductions.py.
"""

from numpy.typing import DTypeLike

from .._plan.axes import AxisArgument
from .arrays import Array
from .built_in import as_correction, reduce
from .gaps import Mask
from .segments import Segments


def nansum(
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
    """`sum` of the elements that are not NaN; 0 if there are none."""
    return reduce(
        "sum", x, axis, keepdims, out, where, by, dtype=dtype, initial=initial, skips_nan=True
    )


def nanprod(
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
    """`prod` of the elements that are not NaN; 1 if there are none."""
    return reduce(
        "prod", x, axis, keepdims, out, where, by, dtype=dtype, initial=initial, skips_nan=True
    )


def nanmin(
    x: Array,
    axis: AxisArgument = None,
    *,
    keepdims: bool = False,
    out: Array | None = None,
    initial: complex | None = None,
    where: Mask = True,
    by: Segments | None = None,
) -> Array:
    """`min` of the elements that are not NaN; NaN if there are none."""
    return reduce("min", x, axis, keepdims, out, where, by, initial=initial, skips_nan=True)


def nanmax(
    x: Array,
    axis: AxisArgument = None,
    *,
    keepdims: bool = False,
    out: Array | None = None,
    initial: complex | None = None,
    where: Mask = True,
    by: Segments | None = None,
) -> Array:
    """`max` of the elements that are not NaN; NaN if there are none."""
    return reduce("max", x, axis, keepdims, out, where, by, initial=initial, skips_nan=True)


def nanmean(
    x: Array,
    axis: AxisArgument = None,
    *,
    dtype: DTypeLike | None = None,
    keepdims: bool = False,
    out: Array | None = None,
    where: Mask = True,
    by: Segments | None = None,
) -> Array:
    """`mean` of the elements that are not NaN; NaN if there are none."""
    return reduce("mean", x, axis, keepdims, out, where, by, dtype=dtype, skips_nan=True)


def nanvar(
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
    """`var` of the elements that are not NaN; NaN if there are none."""
    correction = as_correction(correction, ddof)
    return reduce(
        "var", x, axis, keepdims, out, where, by, dtype=dtype, correction=correction, skips_nan=True
    )


def nanstd(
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
    """`std` of the elements that are not NaN; NaN if there are none."""
    correction = as_correction(correction, ddof)
    return reduce(
        "std", x, axis, keepdims, out, where, by, dtype=dtype, correction=correction, skips_nan=True
    )
