"""A GroupNorm call on dense samples: the host's half of group_norm/problem.hpp."""

import math
from typing import NamedTuple, Self

import numpy as np

from ..device import LANES, Device
from ..plan import MOMENTS_FIELDS, Divisor, HostReal, Launch, Struct


class Epsilon(NamedTuple):
    factor: HostReal
    half_exponent: int

    @classmethod
    def of(cls, eps: float) -> Self:
        half_exponent = (math.frexp(eps)[1] - 1) // 2 if eps else -2000  # Below every variance.
        return cls(HostReal.of(math.ldexp(eps, -2 * half_exponent)), half_exponent)


class Problem(NamedTuple):
    samples: int
    groups: int
    group_channels: int
    positions: int
    channels_last: bool
    x_sample_stride: int
    y_sample_stride: int
    dtype: np.dtype
    weight_dtype: np.dtype | None = None
    bias_dtype: np.dtype | None = None
    with_stats: bool = False
    eps: float = 1e-5
    activation: str | None = None

    @property
    def rows(self) -> int:
        """Groups of all samples."""
        return self.samples * self.groups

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
        return "_".join(filter(None, ("group_norm", *words, self.dtype.name)))

    def shape(self, states: int = 0) -> Struct:
        """If earlier launches have measured the groups, each has left so many `states`."""
        return {
            "groups": Divisor.of(self.groups),
            "group_channels": Divisor.of(self.group_channels),
            "positions": Divisor.of(self.positions),
            "x_sample_stride": self.x_sample_stride,
            "y_sample_stride": self.y_sample_stride,
            "eps": Epsilon.of(self.eps),
            "states": states,
        }


def stays_in_cache(launch: Launch, read_twice: int, tasks: int, device: Device) -> bool:
    """Whether the tasks that run at one time keep their share of these bytes in cache.

    What they write passes through the cache too.
    """
    running = max(1, device.threads * LANES // launch.work_group_size)
    return 2 * read_twice * min(running / tasks, 1) <= device.cache_bytes
