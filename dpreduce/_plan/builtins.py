"""Which of the kernels in sycl_src/kernels serves each function and dtype."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .dtypes import BFLOAT16, is_real, name_in_kernels, working_dtype
from .operator import Finish, Kernels, Operator
from .plan import MOMENTS_FIELDS, Format

BOOL, INT64, UINT64 = np.dtype(bool), np.dtype(np.int64), np.dtype(np.uint64)
FLOAT32, FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)

# The enums of statistics.hpp and count_nonzero.hpp.
STATISTICS = ("mean", "var", "std", "reduce_hypot", "weight")
COUNTS = ("count_nonzero", "any", "all")


class Request(NamedTuple):
    name: str
    dtype: np.dtype
    has_float64: bool
    option: np.dtype | float | None = None
    """The `dtype=` of a sum or product, or the `correction=` of a variance."""


def _working(dtype: np.dtype) -> np.dtype:
    """What the kernels take booleans for, and compute 16-bit floats in."""
    return np.dtype(np.uint8) if dtype == BOOL else working_dtype(dtype)


def result_format(computed: np.dtype, result: np.dtype) -> Format:
    if result.itemsize == computed.itemsize:
        return Format.AS_COMPUTED
    if computed.kind == "c":
        return Format.REAL_PART
    return Format[result.name.upper() if is_real(result) else f"LOW_{8 * result.itemsize}_BITS"]


def _operator(
    request: Request,
    kernels: Kernels,
    computed: np.dtype,
    results: tuple[np.dtype, ...],
    finish: Finish = Finish(),  # noqa: B008
) -> Operator:
    """`computed` is what the kernel's `finish` returns, before it is narrowed to the results."""
    stored = kernels.state_bytes if finish.keeps_states else sum(r.itemsize for r in results)
    finish = finish._replace(format=result_format(computed, results[0]), result_bytes=stored)
    kernels = kernels._replace(
        takes_booleans=request.dtype == BOOL, takes_bfloat16=request.dtype == BFLOAT16
    )
    return Operator(request.name, kernels, finish, results, 2)


def total_dtype(dtype: np.dtype) -> np.dtype:
    """What a sum or product of `dtype` is, unless told otherwise."""
    return {"b": INT64, "i": INT64, "u": UINT64}.get(dtype.kind, dtype)


def totals_directly(dtype: np.dtype, result: np.dtype) -> bool:
    """Whether a kernel gives what casting to `result` and then adding or multiplying would."""
    if dtype.kind in "biu":
        return result.kind in "iu"
    return result in (dtype, _working(dtype)) or (dtype, result) == (FLOAT32, FLOAT64)


def _total(request: Request) -> Operator:
    dtype = request.dtype
    result = request.option if isinstance(request.option, np.dtype) else total_dtype(dtype)
    computed = INT64 if result.kind in "iu" else _working(result)
    types = "int64" if dtype == UINT64 else name_in_kernels(dtype)
    if (dtype, result) == (FLOAT32, FLOAT64):
        types = "float32_in_float64"
    state_bytes = computed.itemsize
    if computed.kind in "fc":  # Two parts, and for a product its exponent.
        state_bytes = 2 * computed.itemsize + INT64.itemsize * (request.name == "prod")
    kernels = Kernels(request.name, types, computed.name, state_bytes)
    return _operator(request, kernels, computed, (result,))


def _extreme(request: Request) -> Operator:
    value = _working(request.dtype)
    names = (request.name, name_in_kernels(request.dtype), value.name)
    if request.name.startswith("arg"):
        kernels = Kernels(*names, max(value.itemsize, 8) + 8, indexed=True)
        operator = _operator(request, kernels, INT64, (INT64,))
    else:
        count = 2 if request.name == "minmax" else 1
        kernels = Kernels(*names, count * value.itemsize)
        operator = _operator(request, kernels, value, count * (request.dtype,))
        operator = operator._replace(tuple_class=tuple if count > 1 else None)
    return operator._replace(needs_elements=True)


def _count(request: Request) -> Operator:
    dtype = request.dtype
    types = f"int{8 * dtype.itemsize}" if dtype.kind in "biu" else name_in_kernels(dtype)
    result = INT64 if request.name == "count_nonzero" else BOOL
    kernels = Kernels("count_nonzero", types, "int64", 8)
    return _operator(request, kernels, INT64, (result,), Finish(COUNTS.index(request.name)))


def floating_dtype(dtype: np.dtype, has_float64: bool) -> np.dtype:
    return dtype if dtype.kind not in "biu" else FLOAT64 if has_float64 else FLOAT32


def check_real(name: str, dtype: np.dtype) -> None:
    if dtype.kind == "c" and name in ("logsumexp", "reduce_hypot"):
        raise TypeError(f"{name} takes real numbers, and x is {dtype}")


def _floating_kernels(
    request: Request, operation: str, fields: int
) -> tuple[Kernels, np.dtype, np.dtype]:
    """The kernels, the dtype that they compute in, and that of the result."""
    check_real(request.name, request.dtype)
    result = floating_dtype(request.dtype, request.has_float64)
    computed = _working(result)
    types = name_in_kernels(request.dtype) + f"_in_{result}" * (result != request.dtype)
    return Kernels(operation, types, computed.name, fields * computed.itemsize), computed, result


def statistic(request: Request) -> Operator:
    """For the moments, and for all that can be finished from them, their mean included."""
    kernels, computed, result = _floating_kernels(request, "moments", len(MOMENTS_FIELDS))
    if request.name == "moments":
        return _operator(
            request,
            kernels,
            computed,
            (computed,),
            Finish(STATISTICS.index("var"), keeps_states=True),
        )
    if request.name != "mean" and result.kind == "c":
        result = np.finfo(result).dtype
    correction = request.option if isinstance(request.option, float) else 0
    finish = Finish(STATISTICS.index(request.name), correction)
    return _operator(request, kernels, computed, (result,), finish)


def _floating(request: Request, fields: int) -> Operator:
    kernels, computed, result = _floating_kernels(request, request.name, fields)
    return _operator(request, kernels, computed, (result,))


def copy_operator(itemsize: int) -> Operator:
    kernels = Kernels("copy", f"{8 * itemsize}bit", "", itemsize)
    return Operator("copy", kernels, Finish(result_bytes=itemsize), (np.dtype(f"V{itemsize}"),), 1)


BUILTINS: dict[str, Callable[[Request], Operator]] = {
    **dict.fromkeys(("sum", "prod"), _total),
    **dict.fromkeys(("min", "max", "minmax", "argmin", "argmax"), _extreme),
    **dict.fromkeys(COUNTS, _count),
    **dict.fromkeys(("var", "std", "reduce_hypot", "moments"), statistic),
    "mean": functools.partial(_floating, fields=4),
    "logsumexp": functools.partial(_floating, fields=3),
}
