"""Writes the C++ struct for an operator that is given as Python functions."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._reduce import make_tuple
from .tracing import Operand, Trace, Traced, TracingError, cpp_type

NAME = "TracedOperator"
Dtypes = tuple[np.dtype, ...]


class PythonOperator(NamedTuple):
    combine: Callable[[Any, Any], Any]
    identity: Any
    map: Callable[..., Any] | None
    finalize: Callable[[Any], Any] | None
    commutative: bool
    indexed: bool


class Written(NamedTuple):
    source: str
    result_count: int
    result_class: type
    """A kind of tuple, if there are several results."""


def _fields(value: Any) -> tuple[Operand, ...]:
    return tuple(value) if isinstance(value, tuple) else (value,)


def _describe(value: Any) -> str:
    return f"a tuple of {len(value)}" if isinstance(value, tuple) else "a single number"


def _starting_value(value: Any, dtype: np.dtype) -> Any:
    """Infinities stand for an integer's limits, so that one identity serves every dtype."""
    if dtype.kind not in "biu":
        if np.iscomplexobj(value) and dtype.kind == "f":
            raise ValueError(f"identity {value!r} does not fit the state's dtype, {dtype}")
        return value
    low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    whole = {math.inf: high, -math.inf: low}.get(value, value)
    if np.iscomplexobj(whole) or not low <= whole <= high or whole != int(whole):
        raise ValueError(
            f"identity {value!r} does not fit the state's dtype, {dtype}; "
            "widen the state with .astype in `map`"
        )
    return np.array(int(whole), dtype)[()]


class _Writer:
    def __init__(self, operator: PythonOperator, inputs: Dtypes, has_float64: bool) -> None:
        self.operator, self.inputs = operator, inputs
        self.new_trace = functools.partial(Trace, inputs, has_float64)
        self.arguments = (np.dtype(np.int64),) * operator.indexed + inputs
        self.state_class = type(operator.identity)

    def state(self, trace: Trace, name: str, dtypes: Dtypes) -> Any:
        fields = [Traced(trace, f"{name}.f{i}", dtype) for i, dtype in enumerate(dtypes)]
        is_tuple = issubclass(self.state_class, tuple)
        return make_tuple(self.state_class, fields) if is_tuple else fields[0]

    def as_state(self, value: Any, made_by: str) -> tuple[Operand, ...]:
        identity = self.operator.identity
        if _describe(value) != _describe(identity):
            raise TracingError(
                f"{made_by} gives {_describe(value)}, but identity is {_describe(identity)}; "
                "a state must keep one shape"
            )
        if hasattr(value, "_fields") and self.state_class is tuple:
            self.state_class = type(value)
        return _fields(value)

    def load(self) -> tuple[Trace, tuple[Operand, ...]]:
        trace = self.new_trace()
        elements = tuple(Traced(trace, f"x{i}", dtype) for i, dtype in enumerate(self.arguments))
        if self.operator.map is not None:
            return trace, self.as_state(self.operator.map(*elements), "map")
        value = elements if len(elements) > 1 else elements[0]
        return trace, self.as_state(value, "the input, with no map,")

    def combine(self, dtypes: Dtypes) -> tuple[Trace, tuple[Operand, ...]]:
        trace = self.new_trace()
        combined = self.operator.combine(*(self.state(trace, name, dtypes) for name in "ab"))
        return trace, self.as_state(combined, "combine")

    def state_dtypes(self) -> Dtypes:
        """Those that `map` gives, widened until `combine` gives nothing wider."""
        trace, fields = self.load()
        dtypes, previous = tuple(trace.common_dtype(field) for field in fields), None
        while dtypes != previous:
            trace, fields = self.combine(dtypes)
            pairs = zip(dtypes, fields, strict=True)
            dtypes, previous = tuple(trace.common_dtype(d.type(), f) for d, f in pairs), dtypes
        return dtypes

    def write(self) -> Written:
        dtypes = self.state_dtypes()
        starts = zip(_fields(self.operator.identity), dtypes, strict=True)
        identity = [_starting_value(value, dtype) for value, dtype in starts]

        trace = self.new_trace()
        result = self.state(trace, "a", dtypes)
        if self.operator.finalize is not None:
            result = self.operator.finalize(result)
        result_dtypes = tuple(trace.common_dtype(field) for field in _fields(result))
        if not result_dtypes:
            raise TracingError("finalize gives an empty tuple")
        result_type = ", ".join(map(cpp_type, result_dtypes))
        if isinstance(result, tuple):
            result_type = f"std::tuple<{result_type}>"

        inputs = ["dpreduce::Position"] * self.operator.indexed + list(map(cpp_type, self.inputs))
        parameters = ", ".join(f"{cpp_type(d)} x{i}" for i, d in enumerate(self.arguments))
        members = [
            f"using Input = dpreduce::Inputs<{', '.join(inputs)}>;",
            _state_struct(dtypes),
            f"static constexpr bool commutative = {int(self.operator.commutative)};",
            _function("State identity()", self.new_trace(), identity, dtypes),
            _function(f"State load({parameters})", *self.load(), dtypes),
            _function("State combine(State a, State b)", *self.combine(dtypes), dtypes),
            _function(f"{result_type} finish(State a)", trace, _fields(result), result_dtypes),
        ]
        head = [
            "#include <dpreduce/numpy.hpp>",
            "using dpreduce::select;",
            "using namespace dpreduce::numpy;",
        ]
        source = "\n".join([*head, f"struct {NAME} {{", *members, "};"])
        return Written(
            source, len(result_dtypes), type(result) if isinstance(result, tuple) else tuple
        )


def _state_struct(dtypes: Dtypes) -> str:
    """With zeros for padding: the compiler keeps unnamed padding in private memory."""
    members, end = [], 0
    boundaries = [*(dtype.alignment for dtype in dtypes), max(dtype.alignment for dtype in dtypes)]
    for number, boundary in enumerate(boundaries):
        while end % boundary:
            size = end & -end
            members.append(f"std::uint{8 * size}_t gap{end} = 0;")
            end += size
        if number < len(dtypes):
            members.append(f"{cpp_type(dtypes[number])} f{number};")
            end += dtypes[number].itemsize
    return f"struct State {{ {' '.join(members)} }};"


def _function(signature: str, trace: Trace, results: Sequence[Operand], dtypes: Dtypes) -> str:
    names = [
        trace.convert(result, dtype).name for result, dtype in zip(results, dtypes, strict=True)
    ]
    if signature.startswith("State "):
        names = [f".f{number} = {name}" for number, name in enumerate(names)]
    return (
        "\n  ".join(
            [f"static {signature} {{", *trace.statements, f"return {{{', '.join(names)}}};"]
        )
        + "\n}"
    )


def write(operator: PythonOperator, inputs: Dtypes, has_float64: bool) -> Written:
    return _Writer(operator, inputs, has_float64).write()
