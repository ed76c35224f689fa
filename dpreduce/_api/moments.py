"""Count, mean and variance from one pass, in a form that can be merged and stored."""

import functools
import math
from typing import Any

import dpctl
import dpnp
import numpy as np

from .._plan.axes import AxisArgument, dense_strides
from .._plan.builtins import Request, floating_dtype, statistic
from .._plan.gaps import GapRequest, gap_operator
from .._plan.operator import Operator
from .._plan.plan import MOMENTS_FIELDS
from .._plan.reduction import plan_merge
from .._runtime.compat import tensor
from .._runtime.program import Program
from .arrays import (
    Array,
    Usm,
    allocate,
    as_usm,
    enter_dpctl,
    in_class_of,
    is_tensor,
    tensors,
    to_host,
)
from .built_in import as_correction, has_float64, prepare, reduce, without_nan
from .call import View, checked_axis, reduced_axes
from .call_cache import cached
from .gaps import Mask, Selection, as_mask, gap_call, real_numbers
from .moments_pickle import in_two_parts, restored_states, stored_states
from .segments import Segments
from .vectors import weighted

_FIELDS = len(MOMENTS_FIELDS)  # Weighted moments have one more.


@cached
def _merger(
    name: str,
    dtype: np.dtype,
    correction: float,
    queue: dpctl.SyclQueue,
    sizes: tuple[int, int, int | None, int],
) -> tuple[Operator, Program, int]:
    """`sizes` counts the results, each one's states and elements, and the fields of a state.

    Last comes the number of inputs that the kernel has pointers for.
    """
    results, pieces, count, fields = sizes
    if count is None:
        arrays = (dtype,) * (1 + fields - _FIELDS)
        request = GapRequest(name if name == "moments" else f"moments_{name}", arrays, dtype)
        operator, inputs = gap_operator(request), len(arrays) + 1
    else:
        operator, inputs = statistic(Request(name, dtype, True, correction)), 1
    problem = (operator.kernels, operator.finish, results, pieces, count or 0)
    return operator, Program(queue, functools.partial(plan_merge, *problem, inputs=inputs)), inputs


class Moments:
    """What `dpreduce.moments` returns. Its arrays have the class of the data they came from."""

    def __init__(self, count: int | None, dtype: np.dtype, states: Array) -> None:
        """`states` is shaped (*results, parts, fields). Complex data have two parts.

        Without a `count` for all results, each state has its own, which is exact.
        """
        self._count = count
        self._dtype = dtype
        self._states = states

    @property
    def count(self) -> int | Array:
        """How many elements stand behind each result, or their total weight.

        It is an array if any of the data came with a mask, gaps, weights or segments.
        """
        if self._count is not None:
            return self._count
        if self._states.shape[-1] > _FIELDS:
            return self._finish("weight", 0)
        return reduce("sum", self._states[..., 0, :2], -1, False, None, dtype=np.int64)

    @property
    def mean(self) -> Array:
        return self._finish("mean", 0)

    def var(self, correction: float = 0, *, ddof: float = 0) -> Array:
        return self._finish("var", as_correction(correction, ddof))

    def std(self, correction: float = 0, *, ddof: float = 0) -> Array:
        return self._finish("std", as_correction(correction, ddof))

    def merge(self, other: Moments) -> Moments:
        """The moments of both sets of data together, on this one's queue. Neither changes."""
        if not isinstance(other, Moments):
            raise TypeError(f"other must be a Moments, not {type(other).__name__}")
        if other._dtype != self._dtype:
            raise TypeError(f"other has dtype {other._dtype}, and these moments have {self._dtype}")
        if other._shape != self._shape:
            raise ValueError(
                f"other has shape {other._shape}, and these moments have {self._shape}"
            )
        own = as_usm(self._states, "self")
        count = None if self._count is None or other._count is None else self._count + other._count
        fields = max(own.shape[-1], other._states.shape[-1])
        pairs = allocate((*self._shape, 2, own.shape[-2], fields), own.dtype, own)
        # The first side's sums keep their low parts, so the larger side goes there. Where counts
        # differ from result to result, the kernel sees to that.
        for side, moments in enumerate(sorted((self, other), key=lambda m: -(m._count or 0))):
            states = as_usm(moments._states, "other")
            if is_tensor(own) != is_tensor(states):
                raise TypeError("the moments of tensors and of USM arrays cannot be merged")
            if not is_tensor(own):
                states = tensor.asarray(states, sycl_queue=own.sycl_queue)
            pairs[..., side, :, : states.shape[-1]] = states
            if states.shape[-1] < fields:
                pairs[..., side, :, -1] = 0
            if count is None and moments._count is not None:
                for field, part in enumerate(in_two_parts(moments._count, own.dtype)):
                    pairs[..., side, :, field] = float(part)
        merged = allocate((*own.shape[:-1], fields), own.dtype, own)
        sizes = (math.prod(self._shape) or 1, 2, count, fields)
        _launch(*_merger("moments", self._dtype, 0.0, own.sycl_queue, sizes), pairs, merged)
        return Moments(count, self._dtype, in_class_of(self._states, merged))

    def __repr__(self) -> str:
        counted = (
            "with a count for each result" if self._count is None else f"of {self._count} elements"
        )
        return f"<dpreduce.Moments {counted}, {self._dtype}, shape {self._shape}>"

    @property
    def _shape(self) -> tuple[int, ...]:
        return tuple(self._states.shape[:-2])

    def _finish(self, name: str, correction: float) -> Array:
        states = as_usm(self._states, "self")
        sizes = (math.prod(self._shape) or 1, 1, self._count, states.shape[-1])
        merger = _merger(name, self._dtype, float(correction), states.sycl_queue, sizes)
        result = allocate(self._shape, merger[0].result_dtypes[0], states)
        _launch(*merger, states, result, real_numbers(correction) if self._count is None else b"")
        return in_class_of(self._states, result)

    def __getstate__(self) -> dict[str, Any]:
        usm = as_usm(self._states, "self")
        return {
            **stored_states(to_host(usm), self._count),
            "dtype": self._dtype.name,
            "as_dpnp": isinstance(self._states, dpnp.ndarray),
            "usm_type": "device" if is_tensor(usm) else usm.usm_type,
            **({"torch_device": usm.tensor.device.type} if is_tensor(usm) else {}),
        }

    def __setstate__(self, stored: dict[str, Any]) -> None:
        """Puts the moments on the default device, or on PyTorch's of the same type."""
        words, self._count = restored_states(stored)
        self._dtype = np.dtype(stored["dtype"])
        if device := stored.get("torch_device"):
            self._states = tensors().torch.tensor(words, device=device)
            return
        enter_dpctl()
        library = dpnp if stored["as_dpnp"] else tensor
        self._states = library.asarray(words, dtype=words.dtype, usm_type=stored["usm_type"])


def _launch(
    operator: Operator,
    program: Program,
    inputs: int,
    states: Usm,
    result: Usm,
    numbers: bytes = b"",
) -> None:
    if result.size:
        pointers = (*[0] * inputs, result._pointer, *[0] * (operator.output_pointers - 1))
        program.run(pointers, (states, result), numbers, scratch=states)


def _of_weighted_complex(
    x: Array, arrays: list[Usm], views: list[View], selection: Selection
) -> Moments:
    """The two parts are one more kept axis: a state of both would not fit a GPU's registers."""
    (usm, _), (data, weights) = arrays, views
    real = np.finfo(usm.dtype).dtype
    parts = View((*data.shape, 2), (*(2 * stride for stride in data.strides), 1), real)
    views = [parts, View((*weights.shape, 1), (*weights.strides, 0), weights.dtype)]
    mask = as_mask(
        without_nan(x, usm, selection.where) if selection.skips_nan else selection.where, usm
    )
    selection = selection._replace(
        axis=reduced_axes(selection.axis, usm.ndim),
        where=None if mask is None else in_class_of(x, mask)[..., None],
        skips_nan=False,
    )
    call, inputs = gap_call("moments", arrays, real, selection, views=views)
    states = allocate((*call.shape, _FIELDS + 1), real, usm)
    call.run(inputs, (states,), dense_strides(call.shape, range(len(call.shape))))
    return Moments(None, usm.dtype, in_class_of(x, states))


def moments(
    x: Array,
    axis: AxisArgument = None,
    where: Mask = None,
    weights: Array | None = None,
    skipna: bool = False,
    *,
    keepdims: bool = False,
    by: Segments | None = None,
) -> Moments:
    """The count, mean and variance along `axis`, from one pass over x.

    `where` leaves elements out, and `skipna` those that are NaN. `weights` is shaped as for
    `average`, and says how often each element counts.
    """
    usm, axis = as_usm(x, "x"), checked_axis(axis)
    dtype, selection = (
        floating_dtype(usm.dtype, has_float64(usm.sycl_queue)),
        Selection(axis, keepdims, where, by, bool(skipna)),
    )
    if weights is not None:
        arrays, views, dtype = weighted(usm, weights, axis)
        if dtype.kind == "c":
            return _of_weighted_complex(in_class_of(x, arrays[0]), arrays, views, selection)
        call, inputs = gap_call("moments", arrays, dtype, selection, views=views)
    elif where is not None or by is not None or skipna:
        call, inputs = gap_call("moments", (usm,), dtype, selection)
    else:
        plain = ("moments", usm.sycl_queue, usm.shape, usm.strides, usm.dtype, axis, keepdims, None)
        call, inputs = prepare(*plain), (usm,)
    real, fields = np.finfo(call.operator.result_dtypes[0]).dtype, _FIELDS + (weights is not None)
    states = allocate((*call.shape, 2 if dtype.kind == "c" else 1, fields), real, usm)
    call.run(inputs, (states,), dense_strides(call.shape, range(len(call.shape))))
    return Moments(call.count if len(inputs) == 1 else None, dtype, in_class_of(x, states))


Moments.__module__ = "dpreduce"  # Pickles name the class by its public path.
