"""SYCL reductions and GroupNorm for Intel GPUs, on dpnp arrays and PyTorch tensors."""

from ._api.custom import Reduction
from ._api.explain import Explanation, explain
from ._api.group_norm import group_norm
from ._api.group_norm_backward import Gradients, group_norm_backward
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

__version__ = "0.6.0"
__all__ = [
    "CompileError",
    "Explanation",
    "Gradients",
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
    "group_norm_backward",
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
