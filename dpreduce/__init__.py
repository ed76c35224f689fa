"""SYCL reductions and GroupNorm for Intel GPUs, on dpctl and dpnp arrays."""

from ._api.custom import Reduction
from ._api.explain import Explanation, explain
from ._api.group_norm import group_norm
from ._api.moments import Moments, moments
from ._api.reductions import (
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
from ._compile.compiler import CompileError
from ._compile.tracing import TracingError
from ._compile.unit import INCLUDE
from ._runtime.cpu_driver import prepare_cpu_driver

__version__ = "0.5.1"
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
