"""A GroupNorm call on dense samples: the host's half of group_norm/problem.hpp."""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from ..device import Device
from ..dtypes import BFLOAT16, name_in_kernels
from ..plan import MOMENTS_FIELDS, Divisor, HostReal, Launch, Struct

ACTIVATIONS = (None, "relu", "silu", "gelu")


def bits(*flags: object) -> int:
    """The first is the lowest."""
    return sum(bool(flag) << number for number, flag in enumerate(flags))


class Epsilon(NamedTuple):
    factor: HostReal
    half_exponent: int

    @classmethod
    def of(cls, eps: float) -> Self:
        half_exponent = (math.frexp(eps)[1] - 1) // 2 if eps else -2000  # Below every variance.
        return cls(HostReal.of(math.ldexp(eps, -2 * half_exponent)), half_exponent)


class Parameter(NamedTuple):
    dtype: np.dtype
    sample_stride: int | None = None
    """None if the samples share one row."""

    @property
    def is_by_sample(self) -> bool:
        return self.sample_stride is not None


class Problem(NamedTuple):
    samples: int
    groups: int
    group_channels: int
    positions: int
    channels_last: bool
    x_sample_stride: int
    y_sample_stride: int
    dtype: np.dtype
    weight: Parameter | None = None
    bias: Parameter | None = None
    pre_bias: Parameter | None = None
    with_stats: bool = False
    eps: float = 1e-5
    activation: str | None = None

    @property
    def rows(self) -> int:
        """Groups of all samples."""
        return self.samples * self.groups

    @property
    def channels(self) -> int:
        return self.groups * self.group_channels

    @property
    def parameters(self) -> tuple[Parameter | None, ...]:
        """In the order of `Optional`."""
        return self.weight, self.bias, self.pre_bias

    @property
    def parameters_by_sample(self) -> bool:
        return any(parameter and parameter.is_by_sample for parameter in self.parameters)

    @property
    def channels_touch(self) -> bool:
        """Whether neighbouring channels' elements are neighbours in memory."""
        return self.channels_last or self.positions == 1

    @property
    def group_size(self) -> int:
        return self.group_channels * self.positions

    @property
    def groups_are_contiguous(self) -> bool:
        return not self.channels_last or self.groups == 1

    @property
    def state_bytes(self) -> int:
        """Of a MomentsState."""
        return len(MOMENTS_FIELDS) * max(self.dtype.itemsize, 4)

    @property
    def input_bytes(self) -> int:
        return self.rows * self.group_size * self.dtype.itemsize

    def is_small(self, device: Device) -> bool:
        """Whether a second launch would cost more than idle threads do."""
        fills = self.rows * self.group_size >= device.tuning.least_share * device.threads
        return not fills or self.input_bytes <= device.tuning.most_unsplit_bytes

    def kernel(self, *words: str | None) -> str:
        return "_".join(filter(None, ("group_norm", *words, name_in_kernels(self.dtype))))

    def switched(self, launch: Launch, **switches: Any) -> Launch:
        """With these switches, and those that tell how the arrays are stored."""
        return launch.switched(
            absent_arrays=bits(*(p is None for p in self.parameters), not self.with_stats),
            half_arrays=bits(*(p and p.dtype.itemsize == 2 for p in self.parameters)),
            parameters_by_sample=self.parameters_by_sample,
            shorts_are_bfloat16=self.dtype == BFLOAT16,
            **switches,
        )

    def shape(self) -> Struct:
        return {
            "groups": Divisor.of(self.groups),
            "group_channels": Divisor.of(self.group_channels),
            "positions": Divisor.of(self.positions),
            "x_sample_stride": self.x_sample_stride,
            "y_sample_stride": self.y_sample_stride,
            "parameter_strides": tuple(
                (p.sample_stride or 0) * p.dtype.itemsize if p else 0 for p in self.parameters
            ),
        }

    def forward_shape(self, states: int = 0) -> Struct:
        """If earlier launches have measured the groups, each has left so many `states`."""
        return self.shape() | {"eps": Epsilon.of(self.eps), "states": states}


def stays_in_cache(sub_groups: int, read_twice: int, tasks: int, device: Device) -> bool:
    """Whether the tasks that run at one time keep their share of these bytes in cache.

    Each takes a work-group of so many `sub_groups`. What they write passes through the cache too.
    """
    running = max(1, device.threads // sub_groups)
    return 2 * read_twice * min(running / tasks, 1) <= device.cache_bytes
