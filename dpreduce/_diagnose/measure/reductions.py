"""Times a built-in reduction beside dpnp and a plain read."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import dpctl
import dpnp
import numpy as np

import dpreduce as dr

from ..._api.arrays import Array
from ..reference.reductions import Host, WrongResultError
from . import limits
from .timing import Sampler, waited

Spelling = Callable[[Any, Any], Any]
"""Takes an array and the axis."""

SHORT_ROWS = (2, 5, 8, 11, 16)


class Cell(NamedTuple):
    size: int
    dtype: str
    pattern: str
    operation: str

    def __str__(self) -> str:
        return f"{self.operation} {self.dtype} {self.pattern} {self.size:.2g}"

    @property
    def nbytes(self) -> int:
        return self.size * np.dtype(self.dtype).itemsize

    def view(self, flat: Any) -> tuple[Any, int | None]:
        """The array and the axis, from any library's flat array."""
        side, edge = math.isqrt(self.size), round(self.size ** (1 / 3) - 0.499)
        shape, axis = {
            "whole": ((self.size,), None),
            "long rows": ((side, side), 1),
            "columns": ((side, side), 0),
            "short rows": ((self.size // 3, 3), 1),
            **{f"rows of {n}": ((self.size // n, n), 1) for n in SHORT_ROWS},
            "narrow columns": ((self.size // 3, 3), 0),
            "middle axis": ((edge, edge, edge), 1),
            "strided": ((side, side), None),
        }[self.pattern]
        array = flat[: math.prod(shape)].reshape(shape)
        return array[1:, ::2] if self.pattern == "strided" else array, axis


@functools.lru_cache(maxsize=1)
def data(size: int, dtype: str) -> Host:
    """Values near 1, so that products stay finite for a while, with one zero at the far end."""
    noise = np.random.default_rng(0).standard_normal(min(size, 1_000_003))
    values = noise * 30 if np.dtype(dtype).kind == "i" else np.exp(noise / 1000)
    flat = np.resize(values.astype(dtype), size)
    flat[-1] = 0
    return flat


@functools.lru_cache(maxsize=1)
def _copies(queue: dpctl.SyclQueue, size: int, dtype: str) -> tuple[Array, Host]:
    """The data on the device, and in double precision."""
    host = data(size, dtype)
    return dpnp.asarray(host, sycl_queue=queue), host.astype(np.result_type(dtype, np.float64))


def _with_array_api(xp: Any, operation: str) -> Spelling:
    pair = {"minmax": ("min", "max"), "moments": ("mean", "var")}.get(operation)
    if pair:
        return lambda x, axis: tuple(getattr(xp, name)(x, axis=axis) for name in pair)
    return lambda x, axis: getattr(xp, operation)(x, axis=axis)


def with_dpnp(operation: str) -> Spelling:
    return _with_array_api(dpnp, operation)


def _numpy_logsumexp(x: Host, axis: int | None) -> Any:
    x = x if x.dtype.kind == "f" else x.astype(np.float64)
    top = x.max(axis, keepdims=True)
    return np.log(np.exp(x - top).sum(axis)) + top.squeeze(axis)


def with_numpy(operation: str) -> Spelling:
    special: dict[str, Spelling] = {
        "logsumexp": _numpy_logsumexp,
        "reduce_hypot": lambda x, axis: np.linalg.vector_norm(x, axis=axis),
    }
    return special.get(operation) or _with_array_api(np, operation)


def assert_close(title: str, result: Any, expected: Any, rtol: float, atol: float) -> None:
    """Loose, as it only guards a timing: the tests hold the error bounds."""
    if isinstance(result, dr.Moments):
        result = (result.mean, result.var())
    parts = result if isinstance(result, tuple) else (result,)
    found = np.array([dpnp.asnumpy(part) for part in parts])
    if not np.allclose(found, np.asarray(expected).astype(found.dtype), rtol, atol):
        raise WrongResultError(f"{title}: {found} instead of {expected}")


def device_samplers(cell: Cell, queue: dpctl.SyclQueue) -> dict[str, Sampler]:
    """Checks dpreduce's result first."""
    flat, widened = _copies(queue, cell.size, cell.dtype)
    x, axis = cell.view(flat)
    ours = functools.partial(getattr(dr, cell.operation), x, axis)
    tolerance = 1e-2 if cell.operation == "prod" else 2e-3 if cell.dtype == "float16" else 1e-5
    with np.errstate(all="ignore"):
        expected = with_numpy(cell.operation)(*cell.view(widened))
        assert_close(str(cell), ours(), expected, tolerance, 1e-7)
    return {
        "dpreduce": waited(queue, ours),
        "read": waited(queue, limits.launcher("plain_read", flat[: x.size], flat)),
        "dpnp": waited(queue, functools.partial(with_dpnp(cell.operation), x, axis)),
    }
