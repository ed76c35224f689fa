"""The Reduction class."""

import functools
import os
import re
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import dpctl
import dpnp
import numpy as np

from .._compile import cpp_operator, python_operator, versions
from .._compile.cpp_operator import CppOperator
from .._compile.entry_points import Usage
from .._compile.python_operator import PythonOperator, Written
from .._compile.snapshot import Snapshot
from .._compile.tracing import Trace
from .._plan.axes import AxisArgument
from .._plan.dtypes import BFLOAT16
from .._plan.operator import Finish, Kernels, Operator
from .._plan.plan import Launch
from .._plan.reduction import plan_reduction
from .._runtime import devices
from .arrays import Array, as_usm, as_usm_beside, in_class_of, scalar_beside
from .call import Call, View, checked_axis, make_tuple
from .call_cache import cached
from .gaps import Mask, as_mask, check_mask
from .segments import Segments, segmented

_NUMBERS = (int, float, complex, np.number, np.bool)
_CPP_NAME = re.compile(r"[A-Za-z_]\w*(::[A-Za-z_]\w*)*", re.ASCII)

_preparing = threading.RLock()  # Threads that share an operator compile it once.


class Reduction:
    """finalize(combine(... combine(combine(identity, map(x[0])), map(x[1])) ..., map(x[n - 1])))

    The functions are traced with NumPy's meaning, and compiled. A call sees the present value of
    whatever they read. A field that `combine` only adds is a sum, as wide and accurate as `sum`.

    Args:
        combine: takes two states and returns one. It must be associative.
        identity: the starting state: a number, a tuple or a named tuple. A NumPy scalar pins the
            dtype of its field.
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
        if not fields or not all(isinstance(field, _NUMBERS) for field in fields):
            raise TypeError(
                f"identity must be a number or a flat tuple of numbers, not {identity!r}"
            )
        self._definition: PythonOperator | CppOperator = PythonOperator(
            combine, identity, map, finalize, bool(commutative), bool(indexed)
        )
        names = (getattr(f, "__name__", "operator") for f in (map, combine, finalize) if f)
        self._name = name or " ".join(str(part) for part in names)
        self._snapshot = Snapshot(self._definition)

    @classmethod
    def from_cpp(
        cls, source: str, name: str, *, include_dirs: Iterable[str | os.PathLike[str]] = ()
    ) -> Self:
        """`source` defines `name`: a struct, or a template over the inputs' element types.

        Its `#include` lines search `include_dirs`.
        """
        if not isinstance(source, str):
            raise TypeError(f"source must be a string of C++, not {type(source).__name__}")
        if not isinstance(name, str) or not _CPP_NAME.fullmatch(name):
            raise ValueError(f"name must be a C++ identifier, not {name!r}")
        if isinstance(include_dirs, str | os.PathLike):
            raise TypeError(f"include_dirs must be a list of folders, not {include_dirs!r}")
        folders = [Path(folder).absolute() for folder in include_dirs]
        for folder in folders:
            if not folder.is_dir():
                raise NotADirectoryError(f"include_dirs has {folder}, which is not a folder")
        reduction = cls.__new__(cls)
        reduction.__setstate__({"_name": name, "cpp": (source, name, tuple(map(str, folders)))})
        return reduction

    def __getstate__(self) -> dict[str, Any]:
        """Plain values, so that a pickle names no class but this one."""
        language = "cpp" if type(self._definition) is CppOperator else "python"
        return {"_name": self._name, language: tuple(self._definition)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._name = state["_name"]
        if "cpp" in state:
            self._definition = CppOperator(*state["cpp"])
        elif "python" in state:
            self._definition = PythonOperator(*state["python"])
        elif isinstance(state["_definition"], str):  # Releases up to 0.3 pickled C++ as its source.
            self._definition = CppOperator(state["_definition"], self._name, ())
        else:
            self._definition = state["_definition"]
        self._snapshot = Snapshot(self._definition)

    def __call__(
        self,
        *inputs: Array,
        axis: AxisArgument = None,
        keepdims: bool = False,
        out: Array | None = None,
        where: Mask = True,
        by: Segments | None = None,
    ) -> Array:
        """Broadcasts and reduces arrays and numbers. Several results, and `out`, are a tuple.

        `where` leaves elements out, and `by` gives a result for each segment of the axis.
        """
        if type(self._definition) is CppOperator:
            inputs = _as_arrays(inputs)
        first, queue = None, None
        arrays: list[Any] = []
        described: list[Any] = []  # Flat, as the cache is fastest with that.
        for given in inputs:
            if type(given) is not dpnp.ndarray and isinstance(given, _NUMBERS):
                described += (None, repr(given), given)  # The text tells 0.0 from -0.0.
                continue
            if arrays:
                usm = as_usm_beside(given, f"array {len(described) // 3}", queue)
            else:
                usm = as_usm(given, "the first array")
                first, queue = given, usm.sycl_queue
            arrays.append(usm)
            described += (usm.shape, usm.strides, usm.dtype)
        if not arrays:
            raise TypeError(
                "one input must be an array on a SYCL device; make it with dpnp.asarray"
            )

        mask = None if where is True else as_mask(where, arrays[0])
        if mask is not None:
            arrays.append(mask)
        mask_view = None if mask is None else View.of(mask)

        snapshot = self._snapshot
        if not snapshot.is_current():
            snapshot = self._snapshot = Snapshot(self._definition)
        prepare = _prepare if snapshot.meaning is None else _prepare_cached
        call, numbers, result_class = prepare(
            snapshot,
            self._name,
            queue,
            checked_axis(axis),
            keepdims,
            mask_view,
            by is not None,
            *described,
        )
        if by is not None:
            call = segmented(call, by)
        results = call.results(arrays, first, out, numbers)
        return (
            results
            if result_class is tuple or out is not None
            else make_tuple(result_class, results)
        )

    def __repr__(self) -> str:
        return f"<dpreduce.Reduction {self._name}>"


Reduction.__module__ = "dpreduce"  # Pickles name the class by its public path.


def _as_arrays(inputs: Sequence[Any]) -> Any:
    """A struct in C++ takes a number as an array, of the dtype that it gets beside the others."""
    numbers = [i for i, given in enumerate(inputs) if isinstance(given, _NUMBERS)]
    if not 0 < len(numbers) < len(inputs):
        return inputs
    arrays = [as_usm(x, f"array {i}") for i, x in enumerate(inputs) if i not in numbers]
    dtypes = [np.dtype(np.float32) if a.dtype == BFLOAT16 else a.dtype for a in arrays]
    trace = Trace(dtypes, _describe(arrays[0].sycl_queue).has_float64)
    converted = list(inputs)
    for i in numbers:
        beside = [] if isinstance(inputs[i], np.generic) else [dtype.type() for dtype in dtypes]
        value = np.array(inputs[i], trace.common_dtype(inputs[i], *beside))[()]
        array = scalar_beside(value, arrays[0])
        converted[i] = in_class_of(next(x for x in inputs if not isinstance(x, _NUMBERS)), array)
    return converted


class _Prepared(NamedTuple):
    call: Call
    numbers: bytes
    result_class: type


@functools.lru_cache(maxsize=1024)
def _trace_of(*_key: Any) -> list[Written]:
    """A place for the trace that goes with a meaning and inputs, empty at first."""
    return []


def _traced(snapshot: Snapshot, inputs: Sequence[Any], has_float64: bool) -> Written:
    described: Iterator[Any] = (
        x if isinstance(x, np.dtype) else (type(x), repr(x), x) for x in inputs
    )
    known = [] if snapshot.meaning is None else _trace_of(snapshot.meaning, has_float64, *described)
    if known:
        return known[0]
    written = python_operator.write(PythonOperator(*snapshot.definition), inputs, has_float64)
    if snapshot.is_current() and Snapshot(snapshot.definition).meaning == snapshot.meaning:
        known.append(written)
    else:
        # Something has changed since the snapshot, or has gained an attribute that it cannot watch.
        snapshot.meaning = None
    return written


def _prepare(
    snapshot: Snapshot,
    name: str,
    queue: dpctl.SyclQueue,
    axis: AxisArgument,
    keepdims: bool,
    mask: View | None,
    is_segmented: bool,
    *flat: Any,
) -> _Prepared:
    """`flat` has three entries for each input: a View's, or None and a number's text and value."""
    definition, inputs = snapshot.definition, flat[2::3]
    views = tuple(View(*flat[i : i + 3]) for i in range(0, len(flat), 3) if flat[i] is not None)
    device, usage = _describe(queue), Usage(mask is not None, is_segmented)
    if mask is not None:
        check_mask(mask, views)
        views += (mask,)

    def planned(kernels: Kernels) -> Iterator[Launch]:
        stand_in = Operator(name, kernels, Finish(), (), 0)
        call = Call(stand_in, queue, views, axis, keepdims)
        if 0 not in call.shape and not is_segmented:
            yield from plan_reduction(call.problem, device).launches

    numbers = b""
    result_class: type = tuple
    with _preparing:
        if isinstance(definition, CppOperator):
            operator = cpp_operator.operator_for(definition, inputs, usage, snapshot, planned)
        else:
            written = _traced(snapshot, inputs, device.has_float64)
            operator, numbers = versions.operator_for(written, name, usage)
            result_class = written.result_class
    return _Prepared(_call(operator, queue, views, axis, keepdims), numbers, result_class)


_prepare_cached = cached(_prepare)
_call = cached(Call)
_describe = cached(lambda queue: devices.describe(queue.sycl_device))
