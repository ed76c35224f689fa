"""SYCL reductions and GroupNorm for Intel GPUs, on dpctl and dpnp arrays."""

from pathlib import Path

from ._compat import register_cpu_driver
from ._group_norm import group_norm
from ._moments import Moments, moments
from ._reductions import (
    all,
    any,
    argmax,
    argmin,
    count_nonzero,
    logsumexp,
    max,
    mean,
    min,
    minmax,
    prod,
    reduce_hypot,
    std,
    sum,
    var,
)

__all__ = [
    "Moments",
    "all",
    "any",
    "argmax",
    "argmin",
    "count_nonzero",
    "get_include",
    "group_norm",
    "logsumexp",
    "max",
    "mean",
    "min",
    "minmax",
    "moments",
    "prod",
    "reduce_hypot",
    "std",
    "sum",
    "var",
]

register_cpu_driver()


def get_include() -> str:
    """The folder that holds the <dpreduce/...> C++ headers."""
    return str(Path(__file__).parent / "include")
