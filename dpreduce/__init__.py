"""SYCL reductions and GroupNorm for Intel GPUs, on dpnp arrays and PyTorch tensors."""

from ._api.custom import Reduction
from ._api.explain import Explanation, explain
from ._api.group_norm import group_norm
from ._api.group_norm_backward import Gradients, group_norm_backward
from ._api.moments import Moments, moments
from ._api.nan_reductions import nanmax, nanmean, nanmin, nanprod, nanstd, nansum, nanvar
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
from ._api.segments import Segments
from ._api.vectors import average, vecdot, vector_norm
from ._compile.compiler import CompileError
from ._compile.tracing import TracingError
from ._compile.unit import INCLUDE
from ._runtime.cpu_driver import prepare_cpu_driver

__version__ = "0.7.0"
__all__ = [
    "CompileError",
    "Explanation",
    "Gradients",
    "Moments",
    "Reduction",
    "Segments",
    "TracingError",
    "all",
    "any",
    "argmax",
    "argmin",
    "average",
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
    "nanmax",
    "nanmean",
    "nanmin",
    "nanprod",
    "nanstd",
    "nansum",
    "nanvar",
    "prod",
    "reduce_hypot",
    "std",
    "sum",
    "var",
    "vecdot",
    "vector_norm",
]

prepare_cpu_driver()


def get_include() -> str:
    """The folder that holds the <dpreduce/...> C++ headers."""
    return str(INCLUDE)
