"""The Reduction class."""

import functools
import re
import threading
from collections.abc import Callable
from typing import Any, Self

import dpctl
import numpy as np

from .. import _device
from .._arrays import Array, as_usm, as_usm_beside
from .._call_cache import cached
from .._reduce import Axis, Call, Operator, View, checked_axis
from . import python_operator
from .build import build_operator
from .python_operator import PythonOperator

_compiling = threading.RLock()  # Threads that share an operator compile it once.
_MOST_CPP_RESULTS = 8
_CPP_NAME = re.compile(r"[A-Za-z_]\w*(::[A-Za-z_]\w*)*", re.ASCII)


class Reduction:
    """finalize(combine(... combine(combine(identity, map(x[0])), map(x[1])) ..., map(x[n - 1])))

    The functions are traced once for each set of dtypes, with NumPy's meaning, and compiled.

    Args:
        combine: takes two states and returns one. It must be associative.
        identity: the starting state: a number, a tuple or a named tuple.
        map: takes one element of each input and returns a state. By default the elements are it.
        finalize: takes the last state and returns a number or a tuple.
        commutative: whether elements may be combined in any order, which is faster.
        indexed: whether `map` first gets the element's place, in C order within the reduced axes.
        name: what profilers show of it. By default, the names of the functions.
    """

    def __init__(
        self,
        combine: Callable[[Any, Any], Any],
        identity: Any,
        *,
        map: Callable[..., Any] | None = None,
        finalize: Callable[[Any], Any] | None = None,
        commutative: bool = False,
        indexed: bool = False,
        name: str | None = None,
    ) -> None:
        if not isinstance(name, str | None):
            raise TypeError(f"name must be a string, not {name!r}")
        for role, function in (("combine", combine), ("map", map), ("finalize", finalize)):
            if not callable(function) and (function is not None or role == "combine"):
                raise TypeError(f"{role} must be a function, not {function!r}")
        fields = identity if isinstance(identity, tuple) else (identity,)
        if not fields or not all(
            isinstance(f, int | float | complex | np.number | np.bool) for f in fields
        ):
            raise TypeError(
                f"identity must be a number or a flat tuple of numbers, not {identity!r}"
            )
        self._definition: PythonOperator | str = PythonOperator(
            combine, identity, map, finalize, bool(commutative), bool(indexed)
        )
        names = (getattr(f, "__name__", "operator") for f in (map, combine, finalize) if f)
        self._name = name or " ".join(str(part) for part in names)

    @classmethod
    def from_cpp(cls, source: str, name: str) -> Self:
        """`source` defines `name`: a struct, or a template over the inputs' element types."""
        if not isinstance(source, str):
            raise TypeError(f"source must be a string of C++, not {type(source).__name__}")
        if not isinstance(name, str) or not _CPP_NAME.fullmatch(name):
            raise ValueError(f"name must be a C++ identifier, not {name!r}")
        reduction = cls.__new__(cls)
        reduction._definition, reduction._name = source, name
        return reduction

    def __call__(
        self, *arrays: Array, axis: Axis = None, keepdims: bool = False, out: Array | None = None
    ) -> Array:
        """Broadcasts and reduces the arrays. Several results come as a tuple, as does `out`."""
        if not arrays:
            raise TypeError("a Reduction needs at least one array")
        first = as_usm(arrays[0], "array 0")
        queue, inputs = first.sycl_queue, [first]
        views = [first.shape, first.strides, first.dtype]
        for array in arrays[1:]:
            inputs.append(usm := as_usm_beside(array, f"array {len(inputs)}", queue))
            views += (usm.shape, usm.strides, usm.dtype)
        call = _prepare(self, queue, checked_axis(axis), keepdims, *views)
        return call.results(inputs, arrays[0], out)

    def __repr__(self) -> str:
        return f"<dpreduce.Reduction {self._name}>"


@functools.lru_cache(maxsize=1024)
def compile_operator(
    reduction: Reduction, dtypes: tuple[np.dtype, ...], has_float64: bool
) -> Operator:
    definition = reduction._definition
    operation = "_".join(["custom", *re.findall("[A-Za-z0-9]+", reduction._name)])[:60].rstrip("_")
    kind: type
    if isinstance(definition, str):
        source, struct, outputs, kind = definition, reduction._name, _MOST_CPP_RESULTS, tuple
    else:
        source, outputs, kind = python_operator.write(definition, dtypes, has_float64)
        struct = python_operator.NAME
    operator, is_tuple = build_operator(source, struct, operation, dtypes, outputs)
    return operator._replace(tuple_class=kind if is_tuple else None)


@cached
def _prepare(
    reduction: Reduction, queue: dpctl.SyclQueue, axis: Axis, keepdims: bool, *flat: Any
) -> Call:
    views = [View(*flat[i : i + 3]) for i in range(0, len(flat), 3)]
    has_float64 = _device.describe(queue.sycl_device).has_float64
    with _compiling:
        operator = compile_operator(reduction, tuple(view.dtype for view in views), has_float64)
    return Call(operator, queue, views, axis, keepdims)
