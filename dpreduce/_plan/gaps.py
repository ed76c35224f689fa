"""Which kernels of sycl_src/kernels/gaps.cpp serve a call with gaps, weights or segments."""

import math
from typing import NamedTuple

import numpy as np

from .builtins import BOOL, COUNTS, FLOAT32, INT64, STATISTICS, UINT64, check_real, result_format
from .dtypes import working_dtype
from .operator import Finish, Kernels, Operator
from .plan import MOMENTS_FIELDS, Storage

_NORMS = (-math.inf, math.inf, 0, 1, 2)  # The enum of norm.hpp, whose last member takes the rest.
NORM_VARIANTS = range(len(_NORMS) + 1)

# The dtypes that have kernels of their own, beside those that convert.
_OWN_DTYPES = {
    **dict.fromkeys(("masked_sum", "masked_mean", "masked_moments"), ("float32", "float64")),
    **dict.fromkeys(("masked_extreme", "vecdot", "average"), ("float32",)),
}


class GapRequest(NamedTuple):
    name: str
    inputs: tuple[np.dtype, ...]
    """Those of the arrays, but for the mask."""
    dtype: np.dtype
    """What the function takes their elements for."""
    has_mask: bool = False
    skips_nan: bool = False
    norm_variant: int = 0


class _Family(NamedTuple):
    operation: str
    state_bytes: int
    computed: np.dtype
    """What the kernels' `finish` returns."""
    result: np.dtype
    variant: int = 0
    numbers: int = 0


def norm_variant(order: float) -> int:
    return _NORMS.index(order) if order in _NORMS else len(_NORMS)


def element_dtype(name: str, dtype: np.dtype) -> np.dtype:
    """What the kernels convert elements to, which the function takes for `dtype`."""
    if dtype.kind not in "biu":
        return working_dtype(dtype)
    if name in COUNTS:
        return FLOAT32
    return UINT64 if dtype == UINT64 and name.endswith(("min", "max")) else INT64


def converts(source: np.dtype, target: np.dtype) -> bool:
    """Whether kernels that load `source` get the values that a cast to `target` would give."""
    if source == target or "c" in (source.kind, target.kind):
        return source == target
    if source.kind in "biu":
        return target.kind in "iu" or (target.kind == "f" and target.itemsize >= 4)
    return target.kind == "f" and target.itemsize > source.itemsize


def _real(dtype: np.dtype) -> np.dtype:
    return np.finfo(dtype).dtype if dtype.kind == "c" else dtype


def _family(request: GapRequest, element: np.dtype) -> _Family:
    name, dtype, size = request.name, request.dtype, element.itemsize
    is_integer = element.kind in "iu"
    match name:
        case "sum" | "prod":
            state = size if is_integer else 2 * size + 8 * (name == "prod")
            return _Family(f"masked_{name}", state, element, dtype, numbers=3)
        case "min" | "max":
            return _Family("masked_extreme", size, element, dtype, int(name == "max"), 3)
        case "argmin" | "argmax":
            return _Family("arg_extreme", max(size, 8) + 8, INT64, INT64, int(name == "argmax"))
        case "count_nonzero" | "any" | "all":
            result = INT64 if name == "count_nonzero" else BOOL
            return _Family("masked_count_nonzero", 8, INT64, result, COUNTS.index(name))
        case "mean":
            return _Family("masked_mean", 4 * size + 2 * _real(element).itemsize, element, dtype)
        case "logsumexp":
            return _Family("masked_logsumexp", 3 * size, element, dtype)
        case "vecdot":
            return _Family(
                name, size if is_integer else 3 * size, element, dtype, int(dtype == BOOL)
            )
        case "average":
            return _Family(name, 6 * size, element, dtype)
        case "vector_norm":
            real = _real(element)
            return _Family(name, 3 * real.itemsize, real, _real(dtype), request.norm_variant, 2)
    return _statistic(request, element)


def _statistic(request: GapRequest, element: np.dtype) -> _Family:
    """Also for "moments", which keeps the states, and for the "moments_mean" of those."""
    name, is_weighted = request.name.removeprefix("moments_"), len(request.inputs) == 2
    results = {"moments": element, "mean": request.dtype, "weight": _real(element)}
    return _Family(
        "weighted_moments" if is_weighted else "masked_moments",
        (len(MOMENTS_FIELDS) + is_weighted) * element.itemsize,
        element,
        results.get(name, _real(request.dtype)),
        STATISTICS.index("var" if name == "moments" else name),
        2,
    )


def gap_operator(request: GapRequest) -> Operator:
    """All but argmin and argmax take a mask as their last input, even if they do not read it."""
    check_real(request.name, request.dtype)
    element = element_dtype(request.name, request.dtype)
    family = _family(request, element)
    is_own = element.name in _OWN_DTYPES.get(family.operation, ()) and {*request.inputs} == {
        element
    }
    kernels = Kernels(
        family.operation,
        element.name if is_own else f"as_{element.name}",
        element.name,
        family.state_bytes,
        indexed=family.operation == "arg_extreme",
        numbers=family.numbers,
        # Complex arrays are read as they are.
        storages=tuple(
            Storage[(BOOL if d.kind == "c" else d).name.upper()] for d in request.inputs
        ),
        has_mask=request.has_mask,
        skips_nan=request.skips_nan,
    )
    keeps_states = request.name == "moments"
    finish = Finish(
        family.variant,
        format=result_format(family.computed, family.result),
        keeps_states=keeps_states,
        result_bytes=family.state_bytes if keeps_states else family.result.itemsize,
    )
    return Operator(request.name, kernels, finish, (family.result,), 1)
