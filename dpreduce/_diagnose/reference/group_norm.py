"""GroupNorm and its gradients in NumPy's float64, and how near a result must come.

Arrays of x's shape are (N, C, ...), and parameters (C,) or (N, C).
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]


def _sigmoid(y: Any) -> Any:
    return (1 + np.tanh(y / 2)) / 2


def _normal_below(y: Any) -> Any:
    return (1 + np.vectorize(math.erf, otypes=[float])(y / math.sqrt(2))) / 2


ACTIVATIONS: dict[str | None, Callable[[Any], Any]] = {
    None: lambda y: y,
    "relu": lambda y: np.maximum(y, 0),
    "silu": lambda y: y * _sigmoid(y),
    "gelu": lambda y: y * _normal_below(y),
}

_SLOPES: dict[str | None, Callable[[Any], Any]] = {
    None: np.ones_like,
    "relu": lambda y: y > 0,
    "silu": lambda y: _sigmoid(y) * (1 + y * _sigmoid(-y)),
    "gelu": lambda y: _normal_below(y) + y * np.exp(-y * y / 2) / math.sqrt(2 * math.pi),
}


def _per_channel(parameter: Floats | None, otherwise: float) -> Any:
    return otherwise if parameter is None else parameter.astype(np.float64)[..., None]


def _normalised(x: Floats, groups: int, pre_bias: Floats | None, eps: float) -> tuple[Any, Any]:
    """Shaped (N, C, positions); and rstd, shaped (N, groups, 1)."""
    values = x.astype(np.float64, order="C").reshape(*x.shape[:2], -1)
    values += _per_channel(pre_bias, 0)
    grouped = values.reshape(len(x), groups, -1)
    # Centring twice leaves the reference itself exact, however large the mean.
    for _ in range(2):
        grouped -= grouped.mean(axis=2, keepdims=True)
    root = np.sqrt(np.mean(grouped**2, axis=2, keepdims=True) + eps)
    grouped /= root
    return values, 1 / root


def _last_place(values: Any, dtype: np.dtype) -> Any:
    """What rounding to a 16-bit dtype may add."""
    return np.spacing(np.abs(values).astype(dtype)).astype(float) if dtype.itemsize == 2 else 0


def _worst(found: Floats, expected: Any, allowed: Any) -> float:
    errors = np.abs(found.astype(np.float64).reshape(expected.shape) - expected)
    shares = errors / (allowed + _last_place(expected, found.dtype))
    return float(np.nan_to_num(shares, nan=math.inf).max())


def group_norm_error(
    y: Floats,
    x: Floats,
    groups: int,
    weight: Floats | None = None,
    bias: Floats | None = None,
    eps: float = 1e-5,
    activation: str | None = None,
    pre_bias: Floats | None = None,
) -> float:
    """The worst error of y, as a share of what is promised."""
    scaled, shift = _normalised(x, groups, pre_bias, eps)[0], _per_channel(bias, 0)
    scaled *= _per_channel(weight, 1)
    allowed = (1e-12 if x.dtype == np.float64 else 1e-5) * (1 + np.abs(scaled) + np.abs(shift))
    return _worst(y, ACTIVATIONS[activation](scaled + shift), allowed)


def gradients(
    grad: Floats,
    x: Floats,
    groups: int,
    parameters: Sequence[Floats | None],
    eps: float = 1e-5,
    activation: str | None = None,
) -> list[Any]:
    """Those of x and of the `parameters`, which are weight, bias and pre_bias."""
    weight, bias = _per_channel(parameters[0], 1), _per_channel(parameters[1], 0)
    normalised, rstd = _normalised(x, groups, parameters[2], eps)
    inner = grad.astype(np.float64).reshape(normalised.shape)
    inner = inner * _SLOPES[activation](normalised * weight + bias)

    weighted, n = (a.reshape(len(x), groups, -1) for a in (inner * weight, normalised))
    along = (weighted * n).mean(2, keepdims=True)
    of_x = (rstd * (weighted - weighted.mean(2, keepdims=True) - n * along)).reshape(inner.shape)
    terms = zip(parameters, (inner * normalised, inner, of_x), strict=True)
    sums = (None if p is None else t.sum(2 if p.ndim == 2 else (0, 2)) for p, t in terms)
    return [of_x.reshape(x.shape), *sums]


def gradient_error(found: Floats, expected: Any) -> float:
    """The worst error of one gradient, as a share of what is promised."""
    unit = 1e-12 if found.dtype == np.float64 else 1e-5
    return _worst(found, expected, unit * np.abs(expected).max())
