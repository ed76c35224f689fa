"""Which reductions are timed, on what data, and how each library spells them."""

import functools
import itertools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import dpnp
import numpy as np
import torch
from numpy.typing import NDArray

import dpreduce as dr

AT_MEMORY_SPEED = ("sum", "min", "max", "minmax", "argmin", "argmax", "mean", "var", "moments")
OPERATIONS = (
    *AT_MEMORY_SPEED,
    "std",
    "prod",
    "logsumexp",
    "reduce_hypot",
    "any",
    "all",
    "count_nonzero",
)
WIDE_REALS = ("float32", "float64", "int32", "int64")
STREAMING = ("whole", "long rows", "columns")
PATTERNS = (*STREAMING, "short rows", "narrow columns", "middle axis", "strided")


class Cell(NamedTuple):
    size: int
    dtype: str
    pattern: str
    operation: str

    def __str__(self) -> str:
        return f"{self.operation} {self.dtype} {self.pattern} {self.size:.2g}"

    def view(self, flat: Any) -> tuple[Any, int | None]:
        """The array and the axis, from any library's flat array."""
        side, edge = math.isqrt(self.size), round(self.size ** (1 / 3) - 0.499)
        shape, axis = {
            "whole": ((self.size,), None),
            "long rows": ((side, side), 1),
            "columns": ((side, side), 0),
            "short rows": ((self.size // 3, 3), 1),
            "narrow columns": ((self.size // 3, 3), 0),
            "middle axis": ((edge, edge, edge), 1),
            "strided": ((side, side), None),
        }[self.pattern]
        array = flat[: math.prod(shape)].reshape(shape)
        return array[1:, ::2] if self.pattern == "strided" else array, axis


def cells() -> list[Cell]:
    """A cross-section of operations, patterns, sizes and dtypes; all of it would take hours."""
    distinct = ("sum", "min", "argmax", "var", "logsumexp", "count_nonzero")
    others = ("float64", "int32", "int64", "float16", "int8", "complex64")
    chosen = {
        *itertools.product((10**3, 10**7), ("float32",), PATTERNS, OPERATIONS),
        *itertools.product((10**5,), ("float32",), PATTERNS, distinct),
        *itertools.product((10**3, 10**7), others, ("whole", "columns"), distinct),
        *itertools.product((10**8,), WIDE_REALS, STREAMING, AT_MEMORY_SPEED),
        *itertools.product((2**28,), ("float32",), ("whole",), ("sum", "var")),
        (3 * 2**24, "float32", "short rows", "sum"),
    }
    return sorted(Cell(*c) for c in chosen if (c[1], c[3]) != ("complex64", "logsumexp"))


@functools.lru_cache(maxsize=1)
def data(size: int, dtype: str) -> NDArray[Any]:
    """Values near 1, so that products stay finite for a while, with one zero at the far end."""
    noise = np.random.default_rng(0).standard_normal(1_000_003)
    values = noise * 30 if np.dtype(dtype).kind == "i" else np.exp(noise / 1000)
    flat = np.resize(values.astype(dtype), size)
    flat[-1] = 0
    return flat


Spelling = Callable[[Any, Any], Any]


def with_dpreduce(operation: str) -> Spelling:
    return getattr(dr, operation)  # type: ignore[no-any-return]


def _with_array_api(xp: Any, operation: str) -> Spelling:
    pair = {"minmax": ("min", "max"), "moments": ("mean", "var")}.get(operation)
    if pair:
        return lambda x, axis: tuple(getattr(xp, name)(x, axis=axis) for name in pair)
    return lambda x, axis: getattr(xp, operation)(x, axis=axis)


def with_dpnp(operation: str) -> Spelling:
    return _with_array_api(dpnp, operation)


def _numpy_logsumexp(x: NDArray[Any], axis: int | None) -> Any:
    top = x.max(axis, keepdims=True)
    return np.log(np.exp(x - top).sum(axis)) + top.squeeze(axis)


def with_numpy(operation: str) -> Spelling:
    special: dict[str, Spelling] = {
        "logsumexp": _numpy_logsumexp,
        "reduce_hypot": lambda x, axis: np.linalg.norm(x, axis=axis),
    }
    return special.get(operation) or _with_array_api(np, operation)


def with_torch(operation: str) -> Spelling:
    def floating(x: Any) -> Any:
        return x if x.is_floating_point() or x.is_complex() else x.double()

    special: dict[str, Spelling] = {
        "min": lambda x, axis: x.amin(() if axis is None else axis),
        "max": lambda x, axis: x.amax(() if axis is None else axis),
        "minmax": lambda x, axis: torch.aminmax(x, dim=axis),
        "mean": lambda x, axis: floating(x).mean(axis),
        "var": lambda x, axis: floating(x).var(axis, correction=0),
        "std": lambda x, axis: floating(x).std(axis, correction=0),
        "moments": lambda x, axis: torch.var_mean(floating(x), axis, correction=0),
        "logsumexp": lambda x, axis: x.logsumexp(tuple(range(x.ndim)) if axis is None else axis),
        "reduce_hypot": lambda x, axis: torch.linalg.vector_norm(floating(x), dim=axis),
    }
    return special.get(operation) or (
        lambda x, axis: getattr(torch, operation)(*((x,) if axis is None else (x, axis)))
    )
