"""What GroupNorm's forward and backward calls check, and how they find their arrays."""

import math
import numbers
import operator
from typing import Literal

import dpctl
import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from .._plan.dtypes import is_real, working_dtype
from .._plan.group_norm import ACTIVATIONS, Parameter, Problem
from .._plan.group_norm.layout import nearest_layout
from .arrays import Array, Shape, Usm, allocate, as_usm_beside
from .call import View, copy

Activation = Literal["relu", "silu", "gelu"]
type Described = tuple[Shape, Shape, np.dtype]
"""The fields of a View, which are quicker to put in a plain tuple."""

PARAMETERS = ("weight", "bias", "pre_bias")


def integer(value: int, name: str) -> int:
    if isinstance(value, bool) or not isinstance(value, int | numbers.Integral):
        raise TypeError(f"{name} must be an integer, not {value!r}")
    return operator.index(value)


def check_activation(activation: str | None) -> None:
    if not isinstance(activation, str | None) or activation not in ACTIVATIONS:
        raise ValueError(f"activation must be one of {ACTIVATIONS}, not {activation!r}")


def take_parameters(
    queue: dpctl.SyclQueue, *given: Array | None
) -> tuple[list[Usm | None], tuple[Described | None, ...]]:
    """Weight, bias and pre_bias, each with contiguous rows; and what a plan depends on of them."""
    arrays, described = [], []
    for name, array in zip(PARAMETERS, given, strict=True):
        if array is not None:
            array = as_usm_beside(array, name, queue)
            if array.strides[-1:] not in ((1,), ()):
                array = copy(array, allocate(array.shape, array.dtype, array))
        arrays.append(array)
        described.append(None if array is None else (array.shape, array.strides, array.dtype))
    return arrays, tuple(described)


class Checked:
    """The arguments that both passes have."""

    def __init__(
        self,
        x: View,
        parameters: tuple[Described | None, ...],
        activation: str | None,
        channel_axis: int,
    ) -> None:
        if not is_real(x.dtype):
            raise TypeError(f"x must be float16, bfloat16, float32 or float64, not {x.dtype}")
        if len(x.shape) < 2:
            raise ValueError(f"x must have a sample axis and a channel axis, not shape {x.shape}")
        channel_axis = integer(channel_axis, "channel_axis")
        channel_axis = normalize_axis_index(channel_axis, len(x.shape), "channel_axis")
        if channel_axis == 0:
            raise ValueError("channel_axis cannot be the first axis, which holds the samples")
        check_activation(activation)

        self._x, self._activation = x, activation
        self.samples, self.channels = x.shape[0], x.shape[channel_axis]
        self.stats_dtype = working_dtype(x.dtype)
        self.layout = nearest_layout(x.shape, x.strides, channel_axis)
        self._parameters = tuple(
            described and self._parameter(name, View(*described))
            for name, described in zip(PARAMETERS, parameters, strict=True)
        )

    def _parameter(self, name: str, view: View) -> Parameter:
        shapes = (self.channels,), (self.samples, self.channels)
        if view.shape not in shapes:
            raise ValueError(f"{name} must have shape {shapes[0]} or {shapes[1]}, not {view.shape}")
        if view.dtype not in (allowed := {self._x.dtype, self.stats_dtype}):
            names = " or ".join(sorted(map(str, allowed)))
            raise TypeError(f"{name} must be {names} for this x, not {view.dtype}")
        return Parameter(view.dtype, view.strides[0] if len(view.shape) == 2 else None)

    def problem(self, groups: int, x_sample_stride: int, y_sample_stride: int) -> Problem:
        """For an x that is not empty."""
        positions = math.prod(self._x.shape) // (self.samples * self.channels)
        weight, bias, pre_bias = self._parameters
        return Problem(
            self.samples,
            groups,
            self.channels // groups,
            positions,
            self.layout.channels_last,
            x_sample_stride,
            y_sample_stride,
            self._x.dtype,
            weight,
            bias,
            pre_bias,
            activation=self._activation,
        )
