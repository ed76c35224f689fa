"""GroupNorm calls with random arrays, for the tests of its fusions and gradients."""

from typing import NamedTuple

import numpy as np

import dpreduce as dr
from dpreduce._diagnose.reference import group_norm as reference

from .arrays import Guarded, get, put
from .devices import planning_for

NAMES = ("weight", "bias", "pre_bias")


def sample(shape, dtype=np.float32):
    """Each channel and sample has its own mean and spread, so that a mixed-up index shows."""
    rng = np.random.default_rng(shape)
    per_channel = (*shape[:2], *(1,) * (len(shape) - 2))
    x = rng.standard_normal(shape) * rng.uniform(0.5, 2, per_channel)
    return (x + rng.uniform(-3, 3, per_channel)).astype(dtype)


def parameters_for(x, kinds, dtype=None):
    """A letter for each of weight, bias and pre_bias: C for (C,), N for (N, C), and - for none."""
    rng, shapes = np.random.default_rng(1), {"C": x.shape[1:2], "N": x.shape[:2]}
    return [
        rng.normal(size=shapes[kind]).astype(dtype or x.dtype) if kind in shapes else None
        for kind in kinds
    ]


class Call(NamedTuple):
    """Its arrays are on the host, and shaped (N, C, ...). On the device, NaN surrounds them."""

    x: np.ndarray
    groups: int
    parameters: list
    activation: str | None = None
    channels_last: bool = False
    eps: float = 1e-5
    offset: int = 0

    def _put(self, host, queue):
        return Guarded(np.moveaxis(host, 1, self._axis), queue, self.offset, np.nan).array

    def _get(self, array):
        return np.moveaxis(get(array), self._axis, 1)

    @property
    def _axis(self):
        return -1 if self.channels_last else 1

    def _forward(self, queue):
        x = self._put(self.x, queue)
        given = zip(NAMES, self.parameters, strict=True)
        options = {name: None if p is None else put(p, queue) for name, p in given}
        options |= {"activation": self.activation, "channel_axis": self._axis}
        return x, options, dr.group_norm(x, self.groups, eps=self.eps, return_stats=True, **options)

    def forward(self, queue):
        y, mean, rstd = self._forward(queue)[2]
        return self._get(y), get(mean), get(rstd)

    def forward_error(self, queue):
        weight, bias, pre_bias = self.parameters
        arguments = (self.x, self.groups, weight, bias, self.eps, self.activation, pre_bias)
        return reference.group_norm_error(self.forward(queue)[0], *arguments)

    def backward(self, grad, queue):
        with planning_for(None):  # A GPU's forward kernels would take most of the time to build.
            x, options, (_, mean, rstd) = self._forward(queue)
        of_x, *others = dr.group_norm_backward(self._put(grad, queue), x, mean, rstd, **options)
        return [self._get(of_x), *(None if other is None else get(other) for other in others)]

    def assert_gradients_right(self, queue, grad=None):
        if grad is None:
            grad = np.random.default_rng(2).normal(size=self.x.shape).astype(self.x.dtype)
        arguments = (self.x, self.groups, self.parameters, self.eps, self.activation)
        pairs = zip(self.backward(grad, queue), reference.gradients(grad, *arguments), strict=True)
        for name, given, (found, expected) in zip(
            ("x", *NAMES), (self.x, *self.parameters), pairs, strict=True
        ):
            if given is None:
                assert found is None
                continue
            assert (found.shape, found.dtype) == (given.shape, given.dtype)
            if name == "pre_bias" and self.groups == self.x.shape[1]:
                assert not found.any()
            else:
                assert reference.gradient_error(found, expected) < 1, name
