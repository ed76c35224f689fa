"""GroupNorm in NumPy's float64, and how near a result must come."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]

ACTIVATIONS: dict[str | None, Callable[[Any], Any]] = {
    None: lambda y: y,
    "relu": lambda y: np.maximum(y, 0),
    "silu": lambda y: y * (1 + np.tanh(y / 2)) / 2,
    "gelu": lambda y: y * (1 + np.vectorize(math.erf, otypes=[float])(y / math.sqrt(2))) / 2,
}


def group_norm_error(
    y: Floats,
    x: Floats,
    groups: int,
    weight: Floats | None = None,
    bias: Floats | None = None,
    eps: float = 1e-5,
    activation: str | None = None,
) -> float:
    """The worst error of y, as a share of what is promised. x and y are shaped (N, C, ...)."""
    grouped = x.astype(np.float64, order="C").reshape(len(x), groups, -1)
    # Centring twice leaves the reference itself exact, however large the mean.
    for _ in range(2):
        grouped -= grouped.mean(axis=2, keepdims=True)
    grouped /= np.sqrt(np.mean(grouped**2, axis=2, keepdims=True) + eps)
    scaled = grouped.reshape(len(x), x.shape[1], -1)
    if weight is not None:
        scaled *= weight[:, None]
    shift = 0.0 if bias is None else bias.astype(np.float64)[:, None]
    expected = ACTIVATIONS[activation](scaled + shift)

    allowed = (1e-12 if x.dtype == np.float64 else 1e-5) * (1 + np.abs(scaled) + np.abs(shift))
    if x.dtype == np.float16:
        allowed += np.spacing(np.abs(expected).astype(np.float16))
    errors = np.abs(y.reshape(expected.shape) - expected) / allowed
    return float(np.nan_to_num(errors, nan=math.inf).max())
