"""Count, mean and variance from one pass, in a form that can be merged and stored."""

import functools
import math
from typing import Any

import dpctl
import dpnp
import numpy as np
from numpy.typing import NDArray

from .._plan.axes import AxisArgument, dense_strides
from .._plan.builtins import Request, floating_dtype, statistic
from .._plan.dtypes import working_dtype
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
from .call import checked_axis
from .call_cache import cached
from .reductions import as_correction, prepare

_PICKLE_FORMAT = 1
_PICKLED_FIELDS = MOMENTS_FIELDS[2:]  # The count is stored once, as an integer.

# For data that are not all finite, a pickle has these flags in the exponent's place. The kernels
# have the data's sum there.
_PLUS, _MINUS, _NAN = 1 << 12, 1 << 13, 1 << 14


@cached
def _merger(
    name: str,
    dtype: np.dtype,
    correction: float,
    queue: dpctl.SyclQueue,
    sizes: tuple[int, int, int],
) -> tuple[Operator, Program]:
    """`sizes` counts the results, the states of each, and the elements behind each."""
    operator = statistic(Request(name, dtype, True, correction))
    return operator, Program(
        queue, functools.partial(plan_merge, operator.kernels, operator.finish, *sizes)
    )


def _with_flags(words: NDArray[Any]) -> NDArray[Any]:
    """From the exponents of a kernel's states to those of a pickle."""
    exponents = words.view(f"i{words.itemsize}")
    flags = np.select([words == math.inf, words == -math.inf], [_PLUS, _MINUS], _NAN)
    is_exponent = (exponents > -_PLUS) & (exponents < _PLUS)
    return np.where(is_exponent, exponents, flags.astype(exponents.dtype))


def _without_flags(words: NDArray[Any]) -> NDArray[Any]:
    flags = words.view(f"i{words.itemsize}")
    sums = np.select([flags == _PLUS, flags == _MINUS], [math.inf, -math.inf], math.nan)
    return np.where(flags < _PLUS, words, sums.astype(words.dtype))


def _allocate_states(shape: tuple[int, ...], operator: Operator, beside: Usm) -> Usm:
    """Complex data have two states for each result: the real parts', and the imaginary parts'."""
    real = np.finfo(operator.result_dtypes[0]).dtype
    parts = operator.kernels.state_bytes // (len(MOMENTS_FIELDS) * real.itemsize)
    return allocate((*shape, parts, len(MOMENTS_FIELDS)), real, beside)


class Moments:
    """What `dpreduce.moments` returns. Its arrays have the class of the data they came from."""

    def __init__(self, count: int, dtype: np.dtype, states: Array) -> None:
        self._count = count
        self._dtype = dtype
        self._states = states

    @property
    def count(self) -> int:
        """How many elements stand behind each result."""
        return self._count

    @property
    def mean(self) -> Array:
        return self._finish("mean", 0)

    def var(self, correction: float = 0) -> Array:
        return self._finish("var", correction)

    def std(self, correction: float = 0) -> Array:
        return self._finish("std", correction)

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
        pairs = allocate((*self._shape, 2, *own.shape[-2:]), own.dtype, own)
        # The first side's sums keep their low parts, so the larger side goes there.
        for side, moments in enumerate(sorted((self, other), key=lambda m: -m.count)):
            states = as_usm(moments._states, "other")
            if is_tensor(own) != is_tensor(states):
                raise TypeError("the moments of tensors and of USM arrays cannot be merged")
            if not is_tensor(own):
                states = tensor.asarray(states, sycl_queue=own.sycl_queue)
            pairs[..., side, :, :] = states
        merged = allocate(own.shape, own.dtype, own)
        count = self.count + other.count
        if merged.size:
            sizes = (math.prod(self._shape), 2, count)
            _launch(_merger("moments", self._dtype, 0.0, own.sycl_queue, sizes)[1], pairs, merged)
        return Moments(count, self._dtype, in_class_of(self._states, merged))

    def __repr__(self) -> str:
        return f"<dpreduce.Moments of {self.count} elements, {self._dtype}, shape {self._shape}>"

    @property
    def _shape(self) -> tuple[int, ...]:
        return tuple(self._states.shape[:-2])

    def _finish(self, name: str, correction: float) -> Array:
        states = as_usm(self._states, "self")
        sizes = (math.prod(self._shape) or 1, 1, self.count)
        operator, program = _merger(
            name, self._dtype, as_correction(correction), states.sycl_queue, sizes
        )
        result = allocate(self._shape, operator.result_dtypes[0], states)
        if result.size:
            _launch(program, states, result)
        return in_class_of(self._states, result)

    def __getstate__(self) -> dict[str, Any]:
        """Plain bytes and numbers, so that a pickle outlasts changes to kernels and to NumPy."""
        usm = as_usm(self._states, "self")
        words = to_host(usm)
        fields = dict(zip(MOMENTS_FIELDS, np.moveaxis(words, -1, 0), strict=True))
        fields["exponent"] = _with_flags(fields["exponent"])
        return {
            "format": _PICKLE_FORMAT,
            "count": self.count,
            "dtype": self._dtype.name,
            "shape": self._shape,
            "as_dpnp": isinstance(self._states, dpnp.ndarray),
            "usm_type": "device" if is_tensor(usm) else usm.usm_type,
            **({"torch_device": usm.tensor.device.type} if is_tensor(usm) else {}),
            **{name: fields[name].tobytes() for name in _PICKLED_FIELDS},
        }

    def __setstate__(self, stored: dict[str, Any]) -> None:
        """Puts the moments on the default device, or on PyTorch's of the same type."""
        if stored["format"] != _PICKLE_FORMAT:
            raise ValueError(f"these moments are in format {stored['format']}; upgrade dpreduce")
        self._count, self._dtype = stored["count"], np.dtype(stored["dtype"])
        real = np.finfo(working_dtype(self._dtype)).dtype
        shape = (*stored["shape"], 2 if self._dtype.kind == "c" else 1)
        fields = [np.frombuffer(stored[name], real).reshape(shape) for name in _PICKLED_FIELDS]
        fields[-1] = _without_flags(fields[-1])
        high = int(real.type(self._count))
        counts = [np.full(shape, part, real) for part in (high, self._count - high)]
        words = np.stack([*counts, *fields], axis=-1)
        if device := stored.get("torch_device"):
            self._states = tensors().torch.tensor(words, device=device)
            return
        enter_dpctl()
        library = dpnp if stored["as_dpnp"] else tensor
        self._states = library.asarray(words, dtype=real, usm_type=stored["usm_type"])


def _launch(program: Program, states: Usm, result: Usm) -> None:
    program.run((0, result._pointer, 0), (states, result), scratch=states)


def moments(x: Array, axis: AxisArgument = None, *, keepdims: bool = False) -> Moments:
    """The count, mean and variance along `axis`, from one pass over x."""
    usm, axis = as_usm(x, "x"), checked_axis(axis)
    call = prepare(
        "moments", usm.sycl_queue, usm.shape, usm.strides, usm.dtype, axis, keepdims, None
    )
    states = _allocate_states(call.shape, call.operator, usm)
    call.run((usm,), (states,), dense_strides(call.shape, range(len(call.shape))))
    dtype = floating_dtype(usm.dtype, states.itemsize == 8)
    return Moments(call.count, dtype, in_class_of(x, states))


Moments.__module__ = "dpreduce"  # Pickles name the class by its public path.
