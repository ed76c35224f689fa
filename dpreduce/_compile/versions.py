"""From a traced operator to one that the engine can plan and launch.

Its constants are first compiled in, where the compiler can make the most of them. Once one is seen
with a second value, they become arguments of the kernels, so that a loop over it compiles no more.
Those that are worth knowing, such as exponents, stay compiled in until they change themselves.
"""

import functools
import re
from collections.abc import Iterator, Sequence

from .._plan.operator import Finish, Operator
from . import entry_points
from .entry_points import Usage
from .python_operator import NUMBERS, Form, Written
from .tracing import BLANK, Constant
from .unit import Unit

_PREAMBLE = """\
#include <dpreduce/device/entry_points.hpp>
#include <dpreduce/core/numpy.hpp>
#include <dpreduce/operators/masked.hpp>
#include <dpreduce/operators/seeded.hpp>
#include <dpreduce/operators/total.hpp>

namespace traced {{
using dpreduce::select;
using namespace dpreduce::numpy;

{source}

static_assert(sizeof(Operator::State) == {state_bytes});
}}
"""

# Few of the templates in SYCL's headers are used, and the rest then need no parsing.
_OPTIONS = ("-DDPREDUCE_PARTS_OF_SYCL", "-fdelayed-template-parsing")

_MOST_SPARE_ARGUMENTS = 64  # A GPU kernel's arguments have to fit in 2 KB.


def _word(constant: Constant) -> bytes:
    return bytes(constant.scalar.tobytes()).ljust(8, b"\0")


class _Versions:
    """The builds of one form, which differ in which of its constants are arguments."""

    def __init__(self, form: Form, name: str, usage: Usage) -> None:
        self._form, self._name, self._usage = form, name, usage
        self._first: Sequence[Constant] = ()
        self._first_words: list[bytes] = []
        self._arguments: set[int] = set()
        self._operators: dict[tuple[int, ...], Operator] = {}

    def choose(self, constants: Sequence[Constant]) -> tuple[Operator, bytes]:
        words = list(map(_word, constants))
        if not self._operators:
            self._first, self._first_words = constants, words
            cheap = [i for i, constant in enumerate(constants) if not constant.is_worth_knowing]
            self._arguments.update(cheap[:_MOST_SPARE_ARGUMENTS])
        arguments: tuple[int, ...] = ()
        if words != self._first_words:
            self._arguments.update(i for i, was in enumerate(self._first_words) if words[i] != was)
            arguments = tuple(sorted(self._arguments))
        if arguments not in self._operators:
            self._operators[arguments] = self._build(arguments)
        return self._operators[arguments], b"".join(words[i] for i in arguments)

    def _fillings(self, arguments: tuple[int, ...]) -> Iterator[str]:
        for number, constant in enumerate(self._first):
            if number in arguments:
                yield f"numbers[{arguments.index(number)}]"
            else:
                bits = int.from_bytes(_word(constant), "little")
                yield f"{bits:#x} /* {constant.scalar.item()} */"

    def _build(self, arguments: tuple[int, ...]) -> Operator:
        form, fillings, count = self._form, self._fillings(arguments), len(arguments)
        numbers = f"dpreduce::Tile<std::uint64_t, {count}>" if count else "std::tuple<>"
        source = re.sub(re.escape(BLANK), lambda _: next(fillings), form.source)
        source = source.replace(NUMBERS, numbers)

        kernels = entry_points.named_kernels(
            self._name, form.inputs, form.state_bytes, self._usage
        )._replace(
            commutative=form.commutative, indexed=form.indexed, drifts=form.drifts, numbers=count
        )
        outputs = len(form.results)
        unit = Unit(
            source,
            _PREAMBLE.format(source=source, state_bytes=form.state_bytes),
            entry_points.definitions(
                kernels, "traced::Operator", len(form.inputs) + outputs, self._usage
            ),
            _OPTIONS,
            form.state,
        )
        finish = Finish(result_bytes=sum(dtype.itemsize for dtype in form.results))
        kind = tuple if form.is_tuple else None
        return Operator(
            kernels.operation, kernels, finish, form.results, outputs, False, kind, unit
        )


_versions_of = functools.lru_cache(maxsize=1024)(_Versions)


def operator_for(written: Written, name: str, usage: Usage) -> tuple[Operator, bytes]:
    """The operator, and the numbers that its kernels take. One thread calls at a time."""
    return _versions_of(written.form, name, usage).choose(written.constants)
