"""Turns a comparison with a constant into a range of the other side's own dtype, which is exact."""

import math
from typing import Any

import numpy as np


def _neighbours(number: int | float, dtype: np.dtype, is_strict: bool) -> tuple[Any, Any]:
    """The nearest values up to `number` and from it on, as Python's numbers, which compare exactly.

    Either is None if the dtype has none. If `is_strict`, they differ from `number`.
    """
    least: Any
    if dtype.kind == "f":
        least, greatest = -math.inf, math.inf
        with np.errstate(over="ignore"):
            nearest = dtype.type(number)
            near = [float(np.nextafter(nearest, dtype.type(end))) for end in (least, greatest)]
        near.append(float(nearest))
    else:
        least, greatest = np.iinfo(dtype).min, np.iinfo(dtype).max
        whole = int(min(max(number, least), greatest))
        near = [whole - 1, whole, whole + 1]
    near = [n for n in near if least <= n <= greatest and not (is_strict and n == number)]
    below = max((n for n in near if n <= number), default=None)
    return below, min((n for n in near if n >= number), default=None)


def bounds(comparison: str, dtype: np.dtype, constant: Any) -> tuple[Any, Any]:
    """The least and greatest x of `dtype` for which `comparison(x, constant)` holds.

    Those of `not_equal` are those of `equal`. If there is no such x, the least is the greater.
    """
    number = constant.item() if isinstance(constant, np.generic) else constant
    low = high = None
    if number == number:
        is_real = dtype.kind == "f"
        ends = (-math.inf, math.inf) if is_real else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        below, above = _neighbours(number, dtype, comparison in ("less", "greater"))
        low = ends[0] if comparison.startswith("less") else above
        high = ends[1] if comparison.startswith("greater") else below
    if low is None or high is None:
        low, high = 1, 0
    return dtype.type(low), dtype.type(high)
