"""SYCL reductions and GroupNorm for Intel GPUs, on dpctl and dpnp arrays."""

from ._compiler import CompileError
from ._cpu_driver import prepare_cpu_driver
from ._custom.reduction import Reduction
from ._custom.tracing import TracingError
from ._custom.unit import INCLUDE
from ._explain import Explanation, explain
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

__version__ = "0.4.0"
__all__ = [
    "CompileError",
    "Explanation",
    "Moments",
    "Reduction",
    "TracingError",
    "all",
    "any",
    "argmax",
    "argmin",
    "count_nonzero",
    "explain",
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

prepare_cpu_driver()


def get_include() -> str:
    """The folder that holds the <dpreduce/...> C++ headers."""
    return str(INCLUDE)
