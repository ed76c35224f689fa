"""The host side of the built-in reductions that have a mask, gaps, weights or segments."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import dpctl
import numpy as np

from .._plan.axes import AxisArgument
from .._plan.builtins import BOOL
from .._plan.gaps import GapRequest, element_dtype, gap_operator
from .._plan.plan import HostReal, pack
from .arrays import Array, Usm, as_usm_beside, scalar_beside
from .call import Call, View, checked_axis, common_shape
from .call_cache import cached
from .segments import Segments, segmented

type Mask = Array | bool | None
"""True and None leave nothing out."""

_UNREAD_MASK = View((), (), BOOL)
_INITIAL_BYTES = 16  # Of WithInitial.


class Selection(NamedTuple):
    """Which elements go into which result."""

    axis: AxisArgument
    keepdims: bool
    where: Mask = True
    by: Segments | None = None
    skips_nan: bool = False


def as_mask(where: Mask, beside: Usm) -> Usm | None:
    if where is None or isinstance(where, bool | np.bool):
        return None if where is None or where else scalar_beside(np.False_, beside)
    mask = as_usm_beside(where, "where", beside.sycl_queue)
    if mask.dtype != BOOL:
        raise TypeError(f"where must be an array of booleans, not of {mask.dtype}")
    return mask


def check_mask(mask: View, inputs: Sequence[View]) -> None:
    shape = common_shape([view.shape for view in inputs])
    sizes = zip(reversed(mask.shape), reversed(shape), strict=False)
    if len(mask.shape) > len(shape) or any(own not in (1, size) for own, size in sizes):
        raise ValueError(f"where has shape {mask.shape}, which does not broadcast to {shape}")


def initial_numbers(name: str, initial: Any, dtype: np.dtype) -> bytes:
    """The members of WithInitial. As in NumPy, the value is first cast to the result's dtype."""
    if initial is None:
        return b""
    if not isinstance(initial, int | float | complex | np.number | np.bool):
        raise TypeError(f"initial must be a number, not {type(initial).__name__}")
    try:
        with np.errstate(over="ignore"):
            value = np.array(initial.item() if isinstance(initial, np.generic) else initial, dtype)
    except (OverflowError, TypeError, ValueError) as error:
        raise type(error)(f"initial is {initial}, which {dtype} cannot hold") from None
    return pack(1) + value.astype(element_dtype(name, dtype)).tobytes().ljust(_INITIAL_BYTES, b"\0")


def real_numbers(value: float) -> bytes:
    """For an operator whose one member is a HostReal."""
    return pack(HostReal.of(value)) if value else b""


@cached
def _prepare(
    request: GapRequest,
    queue: dpctl.SyclQueue,
    views: tuple[View, ...],
    mask: View,
    axis: AxisArgument,
    keepdims: bool,
    needs_elements: bool,
) -> Call:
    check_mask(mask, views)
    operator = gap_operator(request)._replace(needs_elements=needs_elements)
    return Call(
        operator, queue, views if operator.kernels.indexed else (*views, mask), axis, keepdims
    )


def gap_call(
    name: str,
    arrays: Sequence[Usm],
    dtype: np.dtype,
    selection: Selection,
    *,
    views: Sequence[View] = (),
    norm_variant: int = 0,
    needs_elements: bool = False,
) -> tuple[Call, Sequence[Usm]]:
    """The call, and all of its inputs. The function takes the arrays' elements for `dtype`.

    `views` say how to walk the arrays, unless that is as they are.
    """
    axis, keepdims, where, by, skips_nan = selection
    first, walked = arrays[0], tuple(views or map(View.of, arrays))
    mask = as_mask(where, first)
    if needs_elements and mask is not None:
        raise ValueError(f"{name} with where= needs initial=, in case the mask leaves no elements")
    inputs = tuple(view.dtype for view in walked)
    call = _prepare(
        GapRequest(name, inputs, dtype, mask is not None, skips_nan, norm_variant),
        first.sycl_queue,
        walked,
        _UNREAD_MASK if mask is None else View.of(mask),
        checked_axis(axis),
        keepdims,
        needs_elements and by is None,
    )
    if not call.operator.kernels.indexed:
        arrays = (*arrays, first if mask is None else mask)
    return call if by is None else segmented(call, by, needs_elements), arrays
