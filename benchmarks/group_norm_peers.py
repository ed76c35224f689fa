"""The data of a GroupNorm case, and the peers' ways to compute it."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import dpnp
import numpy as np
import torch

from dpreduce._arrays import Array
from dpreduce._reference import Floats, group_norm_error

from .shapes import Model
from .timing import sample


class Case(NamedTuple):
    model: Model
    channels_last: bool
    dtype: str

    def __str__(self) -> str:
        return f"{self.model.shape} {'last' if self.channels_last else 'first'}"

    @property
    def axis(self) -> int:
        return -1 if self.channels_last else 1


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


def with_dpnp(case: Case, x: Array, weight: Array, bias: Array) -> Array:
    groups = case.model.groups
    if case.channels_last:
        grouped, axes = x.reshape(len(x), -1, groups, len(weight) // groups), (1, 3)
        per_channel = [groups, -1]
    else:
        grouped, axes = x.reshape(len(x), groups, len(weight) // groups, -1), (2, 3)
        per_channel = [groups, -1, 1]
    y = grouped - grouped.mean(axes, keepdims=True)
    y *= dpnp.rsqrt(dpnp.square(y).mean(axes, keepdims=True) + case.model.eps)
    y *= weight.reshape(per_channel)
    y += bias.reshape(per_channel)
    return y.reshape(x.shape)


@functools.lru_cache(maxsize=1)
def _torch_calls(case: Case, device: str) -> dict[str | None, Callable[[], Any]]:
    x, weight, bias = (torch.from_numpy(array).to(device, copy=True) for array in data(case))
    x = x.movedim(case.axis, 1)
    copy = x.clone()

    def plain() -> Any:
        return torch.nn.functional.group_norm(x, case.model.groups, weight, bias, case.model.eps)

    return {
        None: plain,
        "silu": lambda: torch.nn.functional.silu(plain(), inplace=True),
        "copy": lambda: copy.copy_(x),
    }


def sample_torch(case: Case, device: str, work: str | None) -> float:
    call, wait = _torch_calls(case, device)[work], getattr(torch, device).synchronize
    return sample(lambda: (call(), wait()), settle=True)


def torch_error(case: Case, device: str) -> float:
    return error(case, _torch_calls(case, device)[None]().movedim(1, case.axis).cpu().numpy(), None)
