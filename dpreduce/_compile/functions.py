"""Those of NumPy's functions that are no ufuncs, for traced values. They are built of ufuncs."""

from collections.abc import Callable
from typing import Any

import numpy as np


def _by_parts(function: Callable[[Any], Any], z: Any) -> Any:
    return z.trace.join(function(z.real), function(z.imag))


def _clip(a: Any, a_min: Any = None, a_max: Any = None, **ends: Any) -> Any:
    low, high = ends.pop("min", a_min), ends.pop("max", a_max)
    if ends:
        raise TypeError(f"np.clip of a traced value takes no {', '.join(ends)}")
    if hasattr(a, "dtype") and a.dtype.kind in "iu":
        # A Python integer that lies beyond the dtype's range on its own side clips nothing.
        limits = np.iinfo(a.dtype)
        low = max(low, limits.min) if type(low) is int else low
        high = min(high, limits.max) if type(high) is int else high
    a = a if low is None else np.maximum(a, low)
    return a if high is None else np.minimum(a, high)


def _round(a: Any, decimals: int = 0) -> Any:
    if a.dtype.kind == "c":
        return _by_parts(lambda part: _round(part, decimals), a)
    if a.dtype.kind == "b":
        return np.rint(a)
    if a.dtype.kind == "f":
        scale = 10.0 ** abs(decimals)
        return np.rint(a * scale) / scale if decimals >= 0 else np.rint(a / scale) * scale
    if decimals >= 0:
        return a
    step = 10**-decimals
    steps, rest = divmod(a.astype(f"{a.dtype.kind}8"), step)
    goes_up = rest + (steps & 1) > step // 2  # A tie goes to the even number of steps.
    return ((steps + goes_up) * step).astype(a.dtype)


def _nan_to_num(
    x: Any, copy: bool = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None
) -> Any:
    if x.dtype.kind == "c":
        return _by_parts(lambda part: _nan_to_num(part, copy, nan, posinf, neginf), x)
    if x.dtype.kind != "f":
        return x
    limits, result = np.finfo(x.dtype), x
    for chosen, value in (
        (np.isnan(x), nan),
        (x == np.inf, limits.max if posinf is None else posinf),
        (x == -np.inf, limits.min if neginf is None else neginf),
    ):
        result = np.where(chosen, _full_like(x, value), result)
    return result


def _isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> Any:
    if not hasattr(b, "dtype") or b.dtype.kind in "biu":
        b = b * 1.0  # The difference of integers could wrap around.
    is_close = ((abs(a - b) <= atol + rtol * abs(b)) & np.isfinite(b)) | (a == b)
    return is_close | (np.isnan(a) & np.isnan(b)) if equal_nan else is_close


def _full_like(a: Any, fill_value: Any, dtype: Any = None) -> Any:
    return a.trace.convert(fill_value, a.dtype if dtype is None else a.astype(dtype).dtype)


FUNCTIONS: dict[Any, Callable[..., Any]] = {
    np.clip: _clip,
    np.round: _round,
    np.around: _round,
    np.nan_to_num: _nan_to_num,
    np.isclose: _isclose,
    np.full_like: _full_like,
    np.zeros_like: lambda a, dtype=None: _full_like(a, 0, dtype),
    np.ones_like: lambda a, dtype=None: _full_like(a, 1, dtype),
    np.real: lambda val: val.real,
    np.imag: lambda val: val.imag,
}
