"""What the built-in reductions of one array share: their options, and the choice of kernels.

A call with no mask, gaps, segments or initial value goes to the plain kernels.
"""

import math
import numbers
from typing import Any

import dpctl
import numpy as np
from numpy.typing import DTypeLike

from .._plan.axes import AxisArgument
from .._plan.builtins import BOOL, BUILTINS, Request, floating_dtype, total_dtype, totals_directly
from .._plan.dtypes import BFLOAT16, is_real
from .._plan.gaps import converts
from .._runtime import devices
from .arrays import Array, Shape, Usm, as_dtype, as_usm, cast_copy, in_class_of, is_tensor
from .call import Call, View, checked_axis
from .call_cache import cached
from .gaps import Mask, Selection, as_mask, check_mask, gap_call, initial_numbers, real_numbers
from .segments import Segments

_WITHOUT_GRADIENT = frozenset(("argmin", "argmax", "any", "all", "count_nonzero"))
_FLOATING = frozenset(("mean", "var", "std", "logsumexp", "reduce_hypot"))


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
    request = Request(name, dtype, has_float64(queue), option)
    return Call(BUILTINS[name](request), queue, [View(shape, strides, dtype)], axis, keepdims)


@cached
def has_float64(queue: dpctl.SyclQueue) -> bool:
    return devices.describe(queue.sycl_device).has_float64


def reduce(
    name: str,
    x: Array,
    axis: AxisArgument,
    keepdims: bool,
    out: Array | None,
    where: Mask = True,
    by: Segments | None = None,
    *,
    dtype: DTypeLike | None = None,
    initial: Any = None,
    correction: float | None = None,
    skips_nan: bool = False,
) -> Array:
    usm, axis = as_usm(x, "x", name in _WITHOUT_GRADIENT), checked_axis(axis)
    if where is True and by is None and initial is None and dtype is None and not skips_nan:
        queue = usm.sycl_queue
        call = prepare(name, queue, usm.shape, usm.strides, usm.dtype, axis, keepdims, correction)
        return call.results((usm,), x, out)

    skips_nan &= usm.dtype.kind not in "biu"
    is_whole = where is True and by is None and initial is None and not skips_nan
    usual = _usual_dtype(name, usm)
    wanted = usual if dtype is None else _checked_dtype(name, dtype, usm)
    if wanted == BOOL and name in ("sum", "prod"):
        if initial is None:
            logical = "any" if name == "sum" else "all"
            return reduce(logical, x, axis, keepdims, out, where, by, skips_nan=skips_nan)
        name = "max" if name == "sum" else "min"

    is_total = name in ("sum", "prod")
    is_direct = totals_directly if is_total and is_whole else converts
    if wanted != usual and not is_direct(usm.dtype, wanted):
        keeps_nan = wanted.kind == "c" or (is_real(wanted) and is_real(usm.dtype))
        if skips_nan and not keeps_nan:
            where, skips_nan = without_nan(x, usm, where), False
        usm = cast_copy(usm, wanted)
        usual = _usual_dtype(name, usm)
    if is_whole and (wanted == usual or is_total):
        option = wanted if is_total else correction
        call = prepare(name, usm.sycl_queue, *View.of(usm), axis, keepdims, option)
        return call.results((usm,), x, out)

    own_numbers = initial_numbers(name, initial, wanted) or real_numbers(correction or 0)
    call, inputs = gap_call(
        name,
        (usm,),
        wanted,
        Selection(axis, keepdims, where, by, skips_nan),
        needs_elements=name.endswith(("min", "max")) and initial is None,
    )
    return call.results(inputs, x, out, own_numbers)


def _usual_dtype(name: str, usm: Usm) -> np.dtype:
    """What the function takes the elements for, unless it is told."""
    if name in _FLOATING:
        return floating_dtype(usm.dtype, has_float64(usm.sycl_queue))
    dtype: np.dtype = usm.dtype
    return total_dtype(dtype) if name in ("sum", "prod") else dtype


def _checked_dtype(name: str, given: DTypeLike, usm: Usm) -> np.dtype:
    dtype = as_dtype(given)
    if dtype == BFLOAT16:
        if not is_tensor(usm):
            raise TypeError("dtype can be bfloat16 only for PyTorch's tensors: dpctl lacks it")
    elif dtype.kind not in "biufc" or dtype.char in "gG" or not dtype.isnative:
        raise TypeError(f"dtype must be one that devices have, not {dtype}")
    if dtype.char in "dD" and not has_float64(usm.sycl_queue):
        raise ValueError(f"dtype cannot be {dtype} on a device without float64")
    if name in _FLOATING and dtype.kind != "c" and (usm.dtype.kind == "c" or not is_real(dtype)):
        kind = "complex" if usm.dtype.kind == "c" else "floating"
        raise TypeError(f"dtype must be {kind} for the {name} of {usm.dtype}, not {dtype}")
    return dtype


def without_nan(x: Array, usm: Usm, where: Mask) -> Array:
    """A new mask, for where the kernels cannot see NaN by themselves."""
    same, mask = in_class_of(x, usm), as_mask(where, usm)
    if mask is None:
        return same == same
    check_mask(View.of(mask), [View.of(usm)])
    return (same == same) & in_class_of(x, mask)


def as_correction(correction: float, ddof: float = 0) -> float:
    """`ddof` is NumPy's name for the same thing."""
    if type(correction) is not int or type(ddof) is not int:
        for name, value in (("correction", correction), ("ddof", ddof)):
            if not isinstance(value, int | float | numbers.Real):
                raise TypeError(f"{name} must be a real number, not {value!r}")
            if not math.isfinite(value):
                raise ValueError(f"{name} must be finite, not {value}")
    if correction and ddof:
        raise ValueError("correction and ddof are two names for one argument; give only one")
    return float(correction or ddof)
