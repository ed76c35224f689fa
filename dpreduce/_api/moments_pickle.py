"""What a pickle of Moments holds: plain bytes and numbers, which outlast kernels and NumPy.

Format 1 has one count for all results. Format 2 has one for each, among the fields.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._plan.dtypes import working_dtype
from .._plan.plan import MOMENTS_FIELDS

_FIELDS = (*MOMENTS_FIELDS, "weight_exponent")  # Only weighted moments have the last.

# For data that are not all finite, a pickle has these flags in the exponent's place. The kernels
# have the data's sum there.
_PLUS, _MINUS, _NAN = 1 << 12, 1 << 13, 1 << 14


def _with_flags(words: NDArray[Any]) -> NDArray[Any]:
    """From the exponents of a kernel's states to those of a pickle."""
    exponents = words.view(f"i{words.itemsize}")
    flags = np.select([words == math.inf, words == -math.inf], [_PLUS, _MINUS], _NAN)
    is_exponent = (exponents > -_PLUS) & (exponents < _PLUS)
    return np.where(is_exponent, exponents, flags.astype(exponents.dtype))


def _without_flags(words: NDArray[Any]) -> NDArray[Any]:
    flags = words.view(f"i{words.itemsize}")
    sums = np.select([flags == _PLUS, flags == _MINUS], [math.inf, -math.inf], math.nan)
    return np.where(flags < _PLUS, words, sums.astype(words.dtype))


def in_two_parts(count: int, real: np.dtype) -> tuple[int, int]:
    high = int(real.type(count))
    return high, count - high


def stored_states(words: NDArray[Any], count: int | None) -> dict[str, Any]:
    """`words` is shaped (*results, parts, fields). `count` is any that all results share."""
    fields = dict(zip(_FIELDS, np.moveaxis(words, -1, 0), strict=False))
    fields["exponent"] = _with_flags(fields["exponent"])
    stored: dict[str, Any] = {name: field.tobytes() for name, field in fields.items()}
    if count is not None:
        del stored["count_low"]
        stored["count"] = count
    return {"format": 2 if count is None else 1, "shape": words.shape[:-2], **stored}


def restored_states(stored: dict[str, Any]) -> tuple[NDArray[Any], int | None]:
    """The arguments of `stored_states`."""
    if stored["format"] not in (1, 2):
        raise ValueError(f"these moments are in format {stored['format']}; upgrade dpreduce")
    dtype = np.dtype(stored["dtype"])
    real = np.finfo(working_dtype(dtype)).dtype
    shape = (*stored["shape"], 2 if dtype.kind == "c" else 1)
    count = stored["count"] if stored["format"] == 1 else None
    counts = [] if count is None else [np.full(shape, n, real) for n in in_two_parts(count, real)]
    fields = {
        name: np.frombuffer(stored[name], real).reshape(shape)
        for name in _FIELDS[len(counts) :]
        if name in stored or name != "weight_exponent"
    }
    fields["exponent"] = _without_flags(fields["exponent"])
    return np.stack([*counts, *fields.values()], axis=-1), count
