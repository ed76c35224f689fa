"""Traces an operator that is given as Python functions, and writes its C++ struct."""

import functools
import traceback
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._api.call import make_tuple
from .._plan.dtypes import BFLOAT16
from .fields import Field, check_pin, layout, sum_dtype
from .tracing import Constant, Operand, Trace, Traced, TracingError, cpp_type

NUMBERS = "@numbers"
"""Stands in the C++ for the type of the member that holds the changing numbers."""

_STRUCT = """\
struct State {{
  {members}
}};

template <bool WithinTile>
struct Traced {{
  using Input = dpreduce::Inputs<{inputs}>;
  using State = traced::State;
  static constexpr bool commutative = {commutative};

  [[no_unique_address]] {numbers} numbers;

  Traced<true> within_tile() const {{ return {{numbers}}; }}

{functions}
}};

using Operator = {operator};"""


class PythonOperator(NamedTuple):
    combine: Callable[[Any, Any], Any]
    identity: Any
    map: Callable[..., Any] | None
    finalize: Callable[[Any], Any] | None
    commutative: bool
    indexed: bool


class Form(NamedTuple):
    """All of a traced operator but the values of its constants."""

    source: str
    """With a BLANK for each constant."""
    inputs: tuple[np.dtype, ...]
    state: tuple[np.dtype, ...]
    results: tuple[np.dtype, ...]
    is_tuple: bool
    state_bytes: int
    commutative: bool
    indexed: bool
    drifts: bool


class Written(NamedTuple):
    form: Form
    constants: tuple[Constant, ...]
    result_class: type
    """A kind of tuple, if there are several results."""


def _values(value: Any, made_by: str) -> tuple[Operand, ...]:
    if isinstance(value, list):
        raise TracingError(f"{made_by} gives a list; return a tuple, as in `tuple(...)`")
    return tuple(value) if isinstance(value, tuple) else (value,)


def _describe(value: Any) -> str:
    return f"a tuple of {len(value)}" if isinstance(value, tuple) else "a single number"


def _call(function: Callable[..., Any], *arguments: Any) -> Any:
    """dpnp's own error for a traced value does not say what to do."""
    try:
        return function(*arguments)
    except Exception as error:
        for frame, _ in traceback.walk_tb(error.__traceback__):
            package = frame.f_globals.get("__name__", "").partition(".")[0]
            if package in ("dpnp", "dpctl"):
                raise TracingError(
                    f"the functions of {package} take arrays, and an operator's values are single "
                    "numbers: use NumPy's function of the same name, such as np.where, and pass "
                    "any array as another input"
                ) from error
        raise


def _dtypes(inputs: Sequence[Any]) -> tuple[np.dtype, ...]:
    return tuple(given for given in inputs if isinstance(given, np.dtype))


def _with_bfloat16_as(other: type, inputs: Sequence[Any]) -> list[Any]:
    return [np.dtype(other) if isinstance(x, np.dtype) and x == BFLOAT16 else x for x in inputs]


class _Writer:
    def __init__(
        self,
        operator: PythonOperator,
        inputs: Sequence[Any],
        has_float64: bool,
        rounded_results: Collection[int] = (),
    ) -> None:
        """The float32 results with these numbers are rounded to bfloat16."""
        self.operator, self.rounded_results = operator, rounded_results
        self.arrays = _dtypes(inputs)
        seen = _with_bfloat16_as(np.float32, inputs)
        self.arguments = [np.dtype(np.int64)] * operator.indexed + seen
        self.new_trace = functools.partial(Trace, _dtypes(seen), has_float64)
        self.state_class = type(operator.identity)
        self.starts = _values(operator.identity, "identity")
        self.functions: list[str] = []
        self.constants: list[Constant] = []

    def state(self, trace: Trace, name: str, fields: Sequence[Field]) -> Any:
        values = [Traced(trace, f.read(f"{name}.f{i}"), f.dtype) for i, f in enumerate(fields)]
        is_tuple = issubclass(self.state_class, tuple)
        return make_tuple(self.state_class, values) if is_tuple else values[0]

    def as_state(self, value: Any, made_by: str) -> tuple[Operand, ...]:
        values, identity = _values(value, made_by), self.operator.identity
        if _describe(value) != _describe(identity):
            is_joined = made_by == "combine" and len(values) == 2 * len(self.starts) > 2
            raise TracingError(
                f"{made_by} gives {_describe(value)}, but identity is {_describe(identity)}; "
                "a state must keep one shape"
                + "; to add tuples, write `tuple(map(np.add, a, b))`"
                * is_joined
            )
        if hasattr(value, "_fields") and self.state_class is tuple:
            self.state_class = type(value)
        return values

    def load(self) -> tuple[Trace, tuple[Operand, ...]]:
        trace = self.new_trace()
        elements = tuple(
            Traced(trace, f"x{i}", given) if isinstance(given, np.dtype) else given
            for i, given in enumerate(self.arguments)
        )
        if self.operator.map is not None:
            return trace, self.as_state(_call(self.operator.map, *elements), "map")
        value = elements if len(elements) > 1 else elements[0]
        return trace, self.as_state(value, "the input, with no map,")

    def combine(self, fields: Sequence[Field]) -> tuple[Trace, tuple[Operand, ...], list[str]]:
        """Also the ufunc, if any, that is all that happens to each field."""
        trace = self.new_trace()
        a, b = (self.state(trace, name, fields) for name in "ab")
        values = self.as_state(_call(self.operator.combine, a, b), "combine")
        origins = (value.origin if isinstance(value, Traced) else () for value in values)
        sides = zip(origins, _values(a, "a"), _values(b, "b"), strict=True)
        return (
            trace,
            values,
            [made[0] if made[1:] == (p.name, q.name) else "" for made, p, q in sides],
        )

    def dtype_for(self, number: int, trace: Trace, *values: Operand) -> np.dtype:
        dtype, start = trace.common_dtype(*values), self.starts[number]
        if not isinstance(start, np.generic):
            return dtype
        check_pin(start.dtype, dtype)
        return trace.settle(start.dtype)

    def widen(self, fields: list[Field]) -> tuple[list[Field], Trace, tuple[Operand, ...]]:
        """The fields, widened until `combine` gives nothing wider; and the trace of that."""
        while True:
            trace, values, ufuncs = self.combine(fields)
            wider = []
            for i, (field, value, ufunc) in enumerate(zip(fields, values, ufuncs, strict=True)):
                dtype = self.dtype_for(i, trace, field.dtype.type(), value)
                if ufunc == "add" and not isinstance(self.starts[i], np.generic):
                    wider.append(Field(sum_dtype(dtype), field.term, ufunc))
                else:
                    wider.append(Field(dtype, dtype, ufunc))
            if wider == fields:
                return fields, trace, values
            fields = wider

    def define(self, signature: str, trace: Trace, results: Sequence[str]) -> None:
        lines = [f"  {signature} const {{", *trace.statements, f"return {{{', '.join(results)}}};"]
        self.functions.append("\n    ".join(lines) + "\n  }")
        self.constants += trace.constants

    def define_state(self, signature: str, trace: Trace, members: Sequence[str]) -> None:
        self.define(f"State {signature}", trace, [f".f{i} = {m}" for i, m in enumerate(members)])

    def define_constant(self, name: str, fields: Sequence[Field], values: Sequence[Any]) -> None:
        trace = self.new_trace()
        members = [f.write(trace, f.fitted(value)) for f, value in zip(fields, values, strict=True)]
        trace.mark_worth_knowing(0)
        self.define_state(f"{name}()", trace, members)

    def define_finish(self, fields: Sequence[Field], start: str) -> tuple[Any, list[np.dtype]]:
        trace = self.new_trace()
        trace.statements.append(f"const State a = {start};")
        result = self.state(trace, "a", fields)
        if self.operator.finalize is None:
            # As in the built-in sum, a sum of float16 is rounded at the end.
            dtypes = [f.term if f.is_total and f.term == np.float16 else f.dtype for f in fields]
        else:
            result = _call(self.operator.finalize, result)
            dtypes = [trace.common_dtype(value) for value in _values(result, "finalize")]
        if not dtypes:
            raise TracingError("finalize gives an empty tuple")
        stored = [
            BFLOAT16 if i in self.rounded_results and dtype == np.float32 else dtype
            for i, dtype in enumerate(dtypes)
        ]
        kinds = ", ".join(map(cpp_type, stored))
        pairs = zip(_values(result, "finalize"), dtypes, strict=True)
        self.define(
            f"{f'std::tuple<{kinds}>' if isinstance(result, tuple) else kinds} finish(State last)",
            trace,
            [trace.convert(value, dtype).name for value, dtype in pairs],
        )
        return result, stored

    def write(self) -> Written:
        loading, loaded = self.load()
        terms = [self.dtype_for(i, loading, value) for i, value in enumerate(loaded)]
        fields, combining, combined = self.widen([Field(term, term) for term in terms])

        # With a neutral value to pad with, states need no mark for being empty.
        neutral = [field.neutral for field in fields]
        is_simple = None not in neutral
        if is_simple:
            self.define_constant("identity", fields, neutral)
        self.define_constant("start" if is_simple else "identity", fields, self.starts)

        arrays = [(i, d) for i, d in enumerate(self.arguments) if isinstance(d, np.dtype)]
        self.define_state(
            f"load({', '.join(f'{cpp_type(dtype)} x{i}' for i, dtype in arrays)})",
            loading,
            [field.write(loading, value) for field, value in zip(fields, loaded, strict=True)],
        )
        pairs = list(zip(fields, combined, strict=True))
        self.define_state(
            "combine(State a, State b)",
            combining,
            [
                f"a.f{i}.plus<WithinTile>(b.f{i})" if f.is_total else f.write(combining, value)
                for i, (f, value) in enumerate(pairs)
            ],
        )
        result, results = self.define_finish(
            fields, "combine(start(), last)" if is_simple else "last"
        )

        members, size, alignment = layout(fields)
        commutative, indexed = self.operator.commutative or is_simple, self.operator.indexed
        source = _STRUCT.format(
            members="\n  ".join(members),
            inputs=", ".join(["dpreduce::Position"] * indexed + list(map(cpp_type, self.arrays))),
            commutative=str(commutative).lower(),
            numbers=NUMBERS,
            functions="\n\n".join(self.functions),
            operator="Traced<false>" if is_simple else "dpreduce::Seeded<Traced<false>>",
        )
        form = Form(
            source,
            self.arrays,
            tuple(field.dtype for field in fields),
            tuple(results),
            isinstance(result, tuple),
            size if is_simple else size + alignment,
            commutative,
            indexed,
            any(isinstance(v, Traced) and v.is_rounded and not f.is_total for f, v in pairs),
        )
        return Written(form, tuple(self.constants), type(result) if form.is_tuple else tuple)


def write(operator: PythonOperator, inputs: Sequence[Any], has_float64: bool) -> Written:
    """Each input is an array's dtype, or a number.

    NumPy's rules do not cover bfloat16, so the functions see it as float32. A result is rounded
    back to it where it would be a float16, had the arrays been that.
    """
    rounded = []
    if BFLOAT16 in _dtypes(inputs) and np.dtype(np.float16) not in _dtypes(inputs):
        halves = _Writer(operator, _with_bfloat16_as(np.float16, inputs), has_float64).write()
        rounded = [i for i, dtype in enumerate(halves.form.results) if dtype == np.float16]
    return _Writer(operator, inputs, has_float64, rounded).write()
