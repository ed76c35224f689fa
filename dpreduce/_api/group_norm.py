"""GroupNorm forward."""

import functools
import math
import numbers
import operator
from typing import Literal

import dpctl
import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from .._plan.group_norm import Problem, plan_group_norm
from .._plan.group_norm.layout import nearest_layout
from .._runtime.compat import tensor
from .._runtime.program import Program
from .arrays import (
    Array,
    Shape,
    Usm,
    allocate,
    as_output,
    as_usm,
    as_usm_beside,
    byte_span,
    in_class_of,
    spans_meet,
)
from .call import copy
from .call_cache import cached

Activation = Literal["relu", "silu", "gelu"]
_ACTIVATIONS = (None, "relu", "silu", "gelu")


def _integer(value: int, name: str) -> int:
    if isinstance(value, bool) or not isinstance(value, int | numbers.Integral):
        raise TypeError(f"{name} must be an integer, not {value!r}")
    return operator.index(value)


def _check_options(eps: float, activation: str | None) -> None:
    if not isinstance(eps, int | float | numbers.Real):
        raise TypeError(f"eps must be a real number, not {eps!r}")
    if not 0 <= eps < math.inf:
        raise ValueError(f"eps must be finite and not negative, not {eps}")
    if not isinstance(activation, str | None) or activation not in _ACTIVATIONS:
        raise ValueError(f"activation must be one of {_ACTIVATIONS}, not {activation!r}")


def _check_parameter(
    name: str, shape: Shape, dtype: np.dtype, channels: int, allowed: set[np.dtype]
) -> None:
    if shape != (channels,):
        raise ValueError(f"{name} must have shape ({channels},), not {shape}")
    if dtype not in allowed:
        raise TypeError(
            f"{name} must be {' or '.join(sorted(map(str, allowed)))} for this x, not {dtype}"
        )


class _Call:
    """Everything about a call that does not depend on where its arrays are: checked and planned."""

    def __init__(
        self,
        queue: dpctl.SyclQueue,
        shape: Shape,
        strides: Shape,
        dtype: np.dtype,
        weight: tuple[Shape, np.dtype] | None,
        bias: tuple[Shape, np.dtype] | None,
        out_strides: Shape | None,
        num_groups: int,
        eps: float,
        activation: str | None,
        channel_axis: int,
        with_stats: bool,
    ) -> None:
        if dtype.kind != "f":
            raise TypeError(f"x must be float16, float32 or float64, not {dtype}")
        if len(shape) < 2:
            raise ValueError(f"x must have a sample axis and a channel axis, not shape {shape}")
        channel_axis = _integer(channel_axis, "channel_axis")
        channel_axis = normalize_axis_index(channel_axis, len(shape), "channel_axis")
        if channel_axis == 0:
            raise ValueError("channel_axis cannot be the first axis, which holds the samples")
        samples, channels = shape[0], shape[channel_axis]
        num_groups = _integer(num_groups, "num_groups")
        if num_groups < 1 or channels % num_groups:
            raise ValueError(
                f"num_groups must be positive and divide the {channels} channels, not {num_groups}"
            )
        _check_options(eps, activation)
        self._stats_dtype = np.promote_types(dtype, np.float32)
        for name, parameter in (("weight", weight), ("bias", bias)):
            if parameter is not None:
                _check_parameter(name, *parameter, channels, {dtype, self._stats_dtype})

        self._shape, self._dtype, self._with_stats = shape, dtype, with_stats
        self._stats_shape = (samples, num_groups)
        self._program: Program | None = None
        if 0 in shape:
            return

        # Arrays that the kernels cannot take go through a dense copy, which is normalised in place.
        layout = nearest_layout(shape, strides, channel_axis)
        self._dense_strides = layout.strides
        self._reads_x = layout.fits(shape, strides)
        self._writes_out = out_strides is not None and layout.fits(shape, out_strides)
        y_strides = out_strides if out_strides and self._writes_out else layout.strides
        self._same_strides = self._reads_x and (samples == 1 or strides[0] == y_strides[0])
        self._x_span = byte_span(shape, strides, dtype.itemsize)
        self._y_span = byte_span(shape, y_strides, dtype.itemsize)
        problem = Problem(
            samples,
            num_groups,
            channels // num_groups,
            math.prod(shape) // (samples * channels),
            layout.channels_last,
            strides[0] if self._reads_x else y_strides[0],
            y_strides[0],
            dtype,
            weight and weight[1],
            bias and bias[1],
            with_stats,
            float(eps),
            activation,
        )
        self._program = Program(queue, functools.partial(plan_group_norm, problem))

    def run(
        self, x: Usm, weight: Usm | None, bias: Usm | None, out: Usm | None
    ) -> tuple[Usm, Usm, Usm]:
        mean = rstd = None
        if self._with_stats:
            mean = allocate(self._stats_shape, self._stats_dtype, x)
            rstd = allocate(self._stats_shape, self._stats_dtype, x)
        if self._program is None:
            if mean is not None and rstd is not None:
                mean[...] = rstd[...] = math.nan
            return allocate(self._shape, self._dtype, x), mean, rstd

        if out is not None and self._writes_out:
            y = out
            in_place = self._same_strides and x._pointer == y._pointer
            if not in_place and spans_meet(x._pointer, self._x_span, y._pointer, self._y_span):
                x = self._moved_aside(x)
        else:
            y = allocate(self._shape, self._dtype, x, self._dense_strides)
        weight, bias = self._readable(weight, y), self._readable(bias, y)
        if not self._reads_x:
            x = copy(x, y)
        arrays = (x, y, weight, bias, mean, rstd)
        self._program.run(tuple([0 if a is None else a._pointer for a in arrays]), arrays)
        if out is not None and y is not out:
            copy(y, out)
        return y, mean, rstd

    def _moved_aside(self, x: Usm) -> Usm:
        """A copy of x with x's own strides, which the plan counts on."""
        low, high = (offset // x.itemsize for offset in self._x_span)
        memory = allocate((high - low,), self._dtype, x)
        return copy(x, tensor.usm_ndarray(self._shape, self._dtype, x.strides, memory, -low))

    def _readable(self, parameter: Usm | None, y: Usm) -> Usm | None:
        """The kernels need weight and bias contiguous, and unchanged while y is written."""
        if parameter is None or (
            parameter.flags.c_contiguous
            and not spans_meet(parameter._pointer, (0, parameter.nbytes), y._pointer, self._y_span)
        ):
            return parameter
        return copy(parameter, allocate(parameter.shape, parameter.dtype, y))


_prepare = cached(_Call)


def group_norm(
    x: Array,
    num_groups: int,
    weight: Array | None = None,
    bias: Array | None = None,
    eps: float = 1e-5,
    *,
    activation: Activation | None = None,
    channel_axis: int = 1,
    out: Array | None = None,
    return_stats: bool = False,
) -> Array:
    """activation((x - mean) / sqrt(variance + eps) * weight + bias), by sample and channel group.

    Args:
        x: float16, float32 or float64, shaped (N, C, ...), with any strides.
        num_groups: how many groups of neighbouring channels there are; it divides C.
        weight, bias: shaped (C,), of x's dtype. With float16 data they may be float32.
        eps: added to the variance; zero or more.
        activation: "relu", "silu" or "gelu" (the erf form), applied in the same pass.
        channel_axis: where C is; -1 for arrays shaped (N, ..., C).
        out: receives the result, and may be x.
        return_stats: whether to return (y, mean, rstd), the last two shaped (N, num_groups).

    The result has x's class, queue, USM type and layout. The call does not wait for the device.
    """
    source = as_usm(x, "x")
    queue, shape, dtype = source.sycl_queue, source.shape, source.dtype
    if weight is not None:
        weight = as_usm_beside(weight, "weight", queue)
    if bias is not None:
        bias = as_usm_beside(bias, "bias", queue)
    target = None if out is None else as_output(out, shape, dtype, queue)
    call = _prepare(
        queue,
        shape,
        source.strides,
        dtype,
        None if weight is None else (weight.shape, weight.dtype),
        None if bias is None else (bias.shape, bias.dtype),
        None if target is None else target.strides,
        num_groups,
        eps,
        activation,
        channel_axis,
        bool(return_stats),
    )
    y, mean, rstd = call.run(source, weight, bias, target)
    y = in_class_of(x, y) if out is None else out
    return (y, in_class_of(x, mean), in_class_of(x, rstd)) if return_stats else y
