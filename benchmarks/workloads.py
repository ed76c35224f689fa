"""Draws workloads that nobody tuned for, and spells each for every library."""

import functools
import math
import random
from collections.abc import Callable
from typing import Any, NamedTuple

import dpnp
import numpy as np
import torch

import dpreduce as dr
from dpreduce._api.arrays import Shape
from dpreduce._diagnose.measure.group_norm import Case, composed
from dpreduce._diagnose.measure.models import Model
from dpreduce._diagnose.measure.reductions import with_dpnp, with_numpy
from dpreduce._diagnose.reference.reductions import DTYPES, FUNCTIONS, REALS, Host, takes

from .torch_peer import with_torch

MOST_BYTES = 2 * 10**9

# Each operator, and the expression that users of dpnp, NumPy or PyTorch write for it.
OPERATORS: dict[str, tuple[dr.Reduction, Callable[[Any, Any, Any], Any]]] = {
    "l1": (
        dr.Reduction(np.add, 0, map=abs, commutative=True),
        lambda xp, x, axis: abs(x).sum(axis),
    ),
    "spread": (
        dr.Reduction(
            lambda a, b: (np.minimum(a[0], b[0]), np.maximum(a[1], b[1])),
            (np.inf, -np.inf),
            map=lambda x: (x, x),
            finalize=lambda s: s[1] - s[0],
            commutative=True,
        ),
        lambda xp, x, axis: xp.amax(x, axis) - xp.amin(x, axis),
    ),
    "count_above_in_order": (
        dr.Reduction(np.add, 0, map=lambda x: (x > 1).astype(np.int64)),
        lambda xp, x, axis: (x > 1).sum(axis),
    ),
}


class View(NamedTuple):
    shape: Shape
    steps: Shape
    order: Shape
    """The axes as they lie in memory, outermost first."""

    @property
    def whole_shape(self) -> Shape:
        return tuple(self.shape[axis] * abs(self.steps[axis]) for axis in self.order)

    def of(self, flat: Any) -> Any:
        whole, back = flat.reshape(self.whole_shape), np.argsort(self.order).tolist()
        if isinstance(flat, torch.Tensor):  # It has no negative steps, and gets the same elements.
            return whole.permute(back)[tuple(slice(None, None, abs(s)) for s in self.steps)]
        return whole.transpose(back)[tuple(slice(None, None, step) for step in self.steps)]

    def __str__(self) -> str:
        sizes = (f"{n}" if s == 1 else f"{n}:{s}" for n, s in zip(*self[:2], strict=True))
        in_order = list(self.order) == sorted(self.order)
        return "x".join(sizes) + ("" if in_order else " as " + "".join(map(str, self.order)))


class Workload(NamedTuple):
    operation: str
    dtype: str
    view: View
    axis: Any
    """For GroupNorm, the channel axis."""
    groups: int = 0

    @property
    def size(self) -> int:
        return math.prod(self.view.shape)

    def __str__(self) -> str:
        groups = f" groups {self.groups}" if self.groups else ""
        return f"{self.operation} {self.dtype} {self.view} axis {self.axis}{groups}"

    def data(self) -> Host:
        """Flat. No answer is known before the last element, so no library can stop early."""
        size, kind = math.prod(self.view.whole_shape), np.dtype(self.dtype).kind
        if kind == "b" or self.operation == "any":
            return np.full(size, self.operation not in ("any", "max", "argmax"), self.dtype)
        noise = np.random.default_rng(0).standard_normal(min(size, 1_000_003))
        values = 1 + np.abs(noise) * 20 if kind in "iu" else np.exp(noise / 1000)
        return np.resize(values.astype(self.dtype), size)

    def call(self, library: Any, flat: Any) -> Callable[[], Any]:
        """`library` is dpreduce, dpnp, numpy or torch, and `flat` is an array that it takes."""
        x = self.view.of(flat)
        if self.operation == "group_norm":
            return self._group_norm(library, x, flat[: x.shape[self.axis]])
        if self.operation in OPERATORS:
            operator, expression = OPERATORS[self.operation]
            if library is dr:
                return functools.partial(operator, x, axis=self.axis)
            axis = tuple(range(x.ndim)) if self.axis is None else self.axis
            return functools.partial(expression, library, x, axis)
        spell = {dr: dr.__getattribute__, dpnp: with_dpnp, np: with_numpy, torch: with_torch}
        return functools.partial(spell[library](self.operation), x, self.axis)

    def _group_norm(self, library: Any, x: Any, weight: Any) -> Callable[[], Any]:
        parameters = (self.groups, weight, weight)
        if library is dr:
            return functools.partial(dr.group_norm, x, *parameters, channel_axis=self.axis)
        if library is torch:
            return functools.partial(torch.group_norm, x.movedim(self.axis, 1), *parameters)
        case = Case(Model("drawn", x.shape, self.groups), self.axis == -1, self.dtype)
        return functools.partial(composed, library, case, x, weight, weight)


def _draw_view(draw: random.Random, size: float, dimensions: int) -> View:
    shares = [draw.expovariate(1) for _ in range(dimensions)]
    shape: list[int] = []
    for axis, share in enumerate(shares):
        shape.append(max(1, round((size / math.prod(shape)) ** (share / sum(shares[axis:])))))
    order, steps = list(range(dimensions)), [1] * dimensions
    if draw.random() < 0.25:
        draw.shuffle(order)
    if draw.random() < 0.3:
        steps[draw.randrange(dimensions)] = draw.choice([-1, 2, 3])
    return View(tuple(shape), tuple(steps), tuple(order))


def _draw(draw: random.Random, size: float) -> Workload:
    kind = draw.random()
    if kind < 0.25:
        view, axis = _draw_view(draw, size, draw.randint(2, 6)), draw.choice([1, -1])
        channels = view.shape[axis]
        low = [n for n in range(1, math.isqrt(channels) + 1) if channels % n == 0]
        groups = draw.choice(low + [channels // n for n in low])
        return Workload("group_norm", draw.choice(REALS), view, axis, groups)
    view = _draw_view(draw, size, dimensions := draw.randint(1, 8))
    operation, dtype = draw.choice(FUNCTIONS), draw.choice(DTYPES)
    if kind < 0.4:
        operation, dtype = draw.choice(list(OPERATORS)), draw.choice(["int32", *REALS[1:]])
    most = 1 if operation.startswith("arg") else dimensions  # The peers take no more.
    axes = sorted(draw.sample(range(dimensions), draw.randint(1, most)))
    chosen = None if len(axes) == dimensions else axes[0] if len(axes) == 1 else tuple(axes)
    return Workload(operation, dtype, view, chosen)


def draw_workloads(seed: int, count: int, dtypes: list[str]) -> list[Workload]:
    """Sizes are spread evenly over the decades from 1e2 to 1e9 elements."""
    draw = random.Random(seed)
    workloads: list[Workload] = []
    while len(workloads) < count:
        size = 10 ** (2 + 7 * (len(workloads) + draw.random()) / count)
        workload = _draw(draw, size)
        itemsize = np.dtype(workload.dtype).itemsize
        fits = math.prod(workload.view.whole_shape) * itemsize <= MOST_BYTES
        if fits and workload.dtype in dtypes and takes(workload.operation, workload.dtype):
            workloads.append(workload)
    return workloads
