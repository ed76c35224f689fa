"""What each reduction should give, from NumPy in extended precision, and how near it must come."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ..._plan.axes import AxisArgument, Shape

Host = NDArray[Any]

INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
REALS = ["float16", "float32", "float64"]
DTYPES = ["bool", *INTEGERS, *REALS, "complex64", "complex128"]
EXTREMES = ["min", "max", "minmax", "argmin", "argmax"]
FLOATING = ["mean", "var", "std", "logsumexp", "reduce_hypot"]
FUNCTIONS = ["sum", "prod", *EXTREMES, *FLOATING, "any", "all", "count_nonzero"]


def dtypes_for(has_float64: bool) -> list[str]:
    return [d for d in DTYPES if has_float64 or d not in ("float64", "complex128")]


def takes(name: str, dtype: DTypeLike) -> bool:
    return not (name in ("logsumexp", "reduce_hypot") and np.dtype(dtype).kind == "c")


def random_data(name: str, shape: Shape, dtype: Any, seed: int = 0) -> Any:
    """Data on which `name` has an answer that depends on every element, or on where ties are."""
    rng, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if dtype.kind == "c":
        re, im = (random_data(name, shape, np.finfo(dtype).dtype, seed + i) for i in (0, 1))
        return (re + 1j * (im - (name == "prod"))).astype(dtype)
    if name in ("any", "all", "count_nonzero") or dtype.kind == "b":
        rare = rng.random(shape) < rng.choice([0.002, 0.05, 0.4])
        return (rare ^ (name in ("all", "min", "argmin", "prod"))).astype(dtype)
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        values = rng.integers(limits.min, limits.max, shape, dtype, endpoint=True)
        if name.startswith("arg"):
            values >>= limits.bits - 7
        return values | 1 if name == "prod" else values
    values = rng.standard_normal(shape)
    if name == "prod":
        return np.exp(values / 500).astype(dtype)
    return (np.round(values * 4) if name.startswith("arg") else values * 3 + 1).astype(dtype)


def _arg(function: Callable[..., Host], x: Host, axes: Shape, keepdims: bool) -> Host:
    kept = [axis for axis in range(x.ndim) if axis not in axes]
    rows = x.transpose(*kept, *axes)
    places = function(
        rows.reshape(*rows.shape[: len(kept)], np.prod(rows.shape[len(kept) :], dtype=int)), -1
    )
    return np.expand_dims(places, axes) if keepdims else places


def _logsumexp(x: Host, **where: Any) -> Any:
    """The greatest elements are counted apart, so that log1p keeps the digits of the others."""
    top = np.max(x, where["axis"], keepdims=True, initial=-np.inf)
    others = np.sum(np.where(x == top, 0, np.exp(x - top)), **where)
    return top.reshape(np.shape(others)) + np.log1p(np.sum(x == top, **where) - 1 + others)


def expected(
    name: str,
    x: Host,
    axis: AxisArgument = None,
    keepdims: bool = False,
    has_float64: bool = True,
    correction: float = 0,
) -> tuple[Any, np.dtype, Any]:
    """The result, its dtype, and the error allowed."""
    axes = range(x.ndim) if axis is None else np.atleast_1d(axis).astype(int) % max(x.ndim, 1)
    where: dict[str, Any] = {"axis": tuple(sorted(map(int, axes))), "keepdims": keepdims}
    if name in ("argmin", "argmax"):
        return _arg(getattr(np, name), x, where["axis"], keepdims), np.dtype(np.int64), 0
    if name not in FLOATING and not (name in ("sum", "prod") and x.dtype.kind in "fc"):
        result = np.asarray(getattr(np, name)(x, **where))
        return result, result.dtype, 0

    dtype = x.dtype if x.dtype.kind in "fc" else np.dtype("f8" if has_float64 else "f4")
    wide = x.astype(np.clongdouble if x.dtype.kind == "c" else np.longdouble)
    unit = unit_of(dtype)
    if name in ("sum", "mean"):
        function = getattr(np, name)
        result, allowed = function(wide, **where), unit * function(np.abs(wide), **where)
    elif name == "prod":
        result = np.prod(wide, **where)
        allowed = unit * np.abs(result)
    elif name == "logsumexp":
        result = _logsumexp(wide, **where)
        greatest = np.max(wide, initial=-np.inf, **where)
        allowed = unit * (np.minimum(3 * np.abs(greatest), 1) + np.abs(result)) + 1e-28 * x.size
    elif name == "reduce_hypot":
        result = np.sqrt(np.sum(wide**2, **where))
        allowed = unit * result
    else:
        wide = x.astype(dtype).astype(wide.dtype)  # Integers are cast first.
        result = getattr(np, name)(
            wide - np.mean(wide, where["axis"], keepdims=True), ddof=correction, **where
        )
        dtype, allowed = np.finfo(dtype).dtype, 10 * unit * result
    return result, dtype, with_rounding(allowed, result, dtype)


def unit_of(dtype: np.dtype) -> float:
    """The error allowed in a sum, over the sum of its terms' magnitudes."""
    return 1e-6 if np.finfo(dtype).bits <= 32 else 2e-15


def with_rounding(allowed: Any, result: Any, dtype: np.dtype) -> Any:
    """A result just past the dtype's range has no last place, but keeps its allowed error."""
    last_place = np.nan_to_num(np.spacing(np.abs(result).astype(np.finfo(dtype).dtype)), posinf=0)
    return np.nan_to_num(allowed + last_place / 2 + np.finfo(dtype).smallest_subnormal)


class WrongResultError(AssertionError):
    """A result is further from NumPy's than is promised."""


def assert_near(found: Host, name: str, result: Any, allowed: Any) -> None:
    rounded = np.asarray(result).astype(found.dtype)
    right = (found == rounded) | ((found != found) & (rounded != rounded))
    if found.dtype.kind in "fc":
        right |= np.abs(found - result) <= allowed
    if not right.all():
        raise WrongResultError(f"{name}: {found[~right][:5]} instead of {rounded[~right][:5]}")


def assert_matches(found: Host, name: str, x: Host, *arguments: Any, **options: Any) -> None:
    with warnings.catch_warnings(action="ignore"):
        result, dtype, allowed = expected(name, x, *arguments, **options)
        if (found.shape, found.dtype) != (np.shape(result), dtype):
            raise WrongResultError(
                f"{name}: {found.dtype} {found.shape} instead of {dtype} {np.shape(result)}"
            )
        assert_near(found, name, result, allowed)
