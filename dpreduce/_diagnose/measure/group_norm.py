"""Times GroupNorm beside dpnp and a copy."""

import functools
import math
from typing import Any, NamedTuple

import dpctl
import dpnp
import numpy as np

import dpreduce as dr

from ..._api.arrays import Array
from ..reference.group_norm import Floats, group_norm_error
from ..reference.reductions import WrongResultError
from . import limits
from .models import Model
from .timing import Rounds, Sampler, fastest, waited


class Case(NamedTuple):
    model: Model
    channels_last: bool
    dtype: str

    def __str__(self) -> str:
        return f"{self.model.shape} {'last' if self.channels_last else 'first'}"

    @property
    def axis(self) -> int:
        return -1 if self.channels_last else 1

    @property
    def nbytes(self) -> int:
        return math.prod(self.model.shape) * np.dtype(self.dtype).itemsize

    @property
    def is_read_twice(self) -> bool:
        """Whether the data cannot stay in cache for two passes."""
        groups = 1 if self.channels_last else self.model.groups
        return self.nbytes / self.model.shape[0] / groups > 8e6

    def limit(self, times: Rounds) -> list[float]:
        """The fastest copy, plus one read where the data are read twice."""
        pairs = zip(fastest(times, "copy"), times["read"], strict=True)
        return [copy + read * self.is_read_twice for copy, read in pairs]


@functools.lru_cache(maxsize=1)
def data(case: Case) -> tuple[Floats, Floats, Floats]:
    """x, contiguous and with its channels on `case.axis`; weight; bias."""
    samples, channels, *positions = case.model.shape
    shape = (samples, *positions, channels) if case.channels_last else case.model.shape
    values = np.random.default_rng(0).standard_normal(1_000_003).astype(case.dtype)
    return np.resize(values, shape), values[:channels], values[-channels:]


def error(case: Case, y: Floats, activation: str | None) -> float:
    """Of the last sample, as a share of what dpreduce promises."""
    x, weight, bias = data(case)
    x, y = (np.moveaxis(array[-1:], case.axis, 1) for array in (x, y))
    return group_norm_error(y, x, case.model.groups, weight, bias, case.model.eps, activation)


def composed(xp: Any, case: Case, x: Array, weight: Array, bias: Array) -> Array:
    """GroupNorm from the operations of dpnp or NumPy."""
    groups = case.model.groups
    if case.channels_last:
        grouped, axes = x.reshape(len(x), -1, groups, len(weight) // groups), (1, 3)
        per_channel = [groups, -1]
    else:
        grouped, axes = x.reshape(len(x), groups, len(weight) // groups, -1), (2, 3)
        per_channel = [groups, -1, 1]
    y = grouped - grouped.mean(axes, keepdims=True)
    y *= (xp.square(y).mean(axes, keepdims=True) + case.model.eps) ** -0.5
    y *= weight.reshape(per_channel)
    y += bias.reshape(per_channel)
    return y.reshape(x.shape)


class OnDevice:
    """A case's arrays, and the calls that are timed on them."""

    def __init__(self, case: Case, queue: dpctl.SyclQueue) -> None:
        self.case, self.queue = case, queue
        self.x, self.weight, self.bias = (dpnp.asarray(a, sycl_queue=queue) for a in data(case))
        self.out = self.x.copy()
        arguments = (self.x, case.model.groups, self.weight, self.bias, case.model.eps)
        self.ours = functools.partial(dr.group_norm, *arguments, channel_axis=case.axis)
        self.dpnp = functools.partial(composed, dpnp, case, self.x, self.weight, self.bias)

    def checked_error(self, **options: Any) -> float:
        y = dpnp.asnumpy(self.ours(**options)[-1:])
        share = error(self.case, y, options.get("activation"))
        if share > 1:
            raise WrongResultError(f"{self.case}: {share:.3g} times the allowed error")
        return share

    def samplers(self) -> dict[str, Sampler]:
        """Checks dpreduce's result first."""
        x, out, queue = self.x, self.out, self.queue
        self.checked_error(out=out)
        memories = (out.get_array().usm_data, x.get_array().usm_data)
        return {
            "out": waited(queue, lambda: self.ours(out=out)),
            "copy kernel": waited(queue, limits.launcher("plain_copy", x, out)),
            "copy memcpy": waited(queue, lambda: queue.memcpy(*memories, x.nbytes)),
            "read": waited(queue, limits.launcher("plain_read", x, out)),
            "dpnp": waited(queue, self.dpnp),
        }
