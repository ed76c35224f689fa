"""From a user's C++ struct to an operator that the engine can plan and launch."""

import functools
import re
from collections.abc import Callable, Hashable, Iterable
from typing import NamedTuple

import numpy as np

from .._plan.dtypes import BFLOAT16
from .._plan.operator import Finish, Kernels, Operator
from .._plan.plan import Launch
from . import entry_points, spirv
from .compiler import CompileError
from .entry_points import Entry, Usage
from .tracing import cpp_type
from .unit import Unit

_MOST_RESULTS = 8
_FACTS = Entry("dpreduce_facts")
_OWN_HEADER = re.compile(r"#\s*include(?!\s*<(dpreduce/|sycl/|\w+>))")
_SYCL_EXTENSION = re.compile(r"\bext\b")  # Reading them all takes the compiler a second.

_PREAMBLE = """\
#include <dpreduce/device/custom.hpp>
#line 1
{source}

namespace dpreduce::custom {{
using Dtypes = For<{element_types}>;
using User = decltype(Dtypes::instance<::{struct}>());
static_assert(Dtypes::check<User>());
}}
"""


class CppOperator(NamedTuple):
    source: str
    struct: str
    """It goes into the C++ as it is, and so must be an identifier."""
    include_dirs: tuple[str, ...]

    @property
    def has_own_headers(self) -> bool:
        return bool(self.include_dirs or _OWN_HEADER.search(self.source))


@functools.lru_cache(maxsize=1024)
def _unit(
    definition: CppOperator, inputs: tuple[np.dtype, ...], usage: Usage, _owner: Hashable
) -> tuple[Unit, Kernels]:
    source, struct, include_dirs = definition
    # Until the compiler has told the facts, these are those of a typical operator.
    kernels = entry_points.named_kernels(struct, inputs, 16, usage)._replace(drifts=True)
    user = "dpreduce::custom::User"
    arrays = len(inputs) + _MOST_RESULTS
    describe = f"dpreduce::custom::describe<{user}, {_MOST_RESULTS}>(facts)"
    on_demand = not definition.has_own_headers
    seeded = f"dpreduce::Seeded<{user}>"
    definitions = entry_points.definitions(kernels, seeded, arrays, usage, are_on_demand=on_demand)
    definitions[_FACTS] = f"DPREDUCE_KERNEL({_FACTS.kernel}, long, (int* facts), {describe})"
    types = ", ".join(map(cpp_type, inputs))
    preamble = _PREAMBLE.format(source=source, struct=struct, element_types=types)
    options = [f"-I{path}" for path in include_dirs]
    if on_demand and not _SYCL_EXTENSION.search(source):
        options.append("-DDPREDUCE_PARTS_OF_SYCL")
    return Unit(source, preamble, definitions, options), kernels


def _at_users_lines(messages: str) -> str:
    """The compiler heeds #line only where it quotes the source."""
    return re.sub(r"\brtc_0\.cpp:(\d+)", lambda place: f"<source>:{int(place[1]) - 2}", messages)


def operator_for(
    definition: CppOperator,
    inputs: tuple[np.dtype, ...],
    usage: Usage,
    owner: Hashable,
    planned: Callable[[Kernels], Iterable[Launch]],
) -> Operator:
    """`planned` gives the launches that the call would make, given facts about the operator.

    A user's header may change at any time, and all kernels must agree on the state. So an operator
    that has one gets all its kernels at once, and its `owner` shares them with no later Reduction.
    """
    has_own_headers = definition.has_own_headers
    unit, kernels = _unit(definition, inputs, usage, owner if has_own_headers else None)
    try:
        if has_own_headers:
            facts = unit.compiled(list(unit.kernels))[-1]
        else:
            (facts,) = unit.compiled([_FACTS], along=map(unit.entry_of, planned(kernels)))
    except CompileError as error:
        first = next((line for line in str(error).splitlines() if "error: " in line), "")
        if fault := re.search("contract: (.*)", first):
            dtypes = ", ".join(dtype.name for dtype in inputs)
            broken = fault[1].format(*re.findall(r"evaluates to '(\d+)", str(error)))
            raise CompileError(f"{definition.struct}, for {dtypes}, {broken}") from None
        raise CompileError(_at_users_lines(str(error))) from None

    state_bytes, commutative, indexed, is_tuple, *codes = spirv.defaults(facts)
    kernels = kernels._replace(
        state_bytes=state_bytes, commutative=bool(commutative), indexed=bool(indexed)
    )
    names = (f"{chr(code // 256)}{code % 256}" for code in codes)
    results = tuple(BFLOAT16 if name == "V2" else np.dtype(name) for name in names)
    finish = Finish(result_bytes=sum(dtype.itemsize for dtype in results))
    kind = tuple if is_tuple else None
    return Operator(kernels.operation, kernels, finish, results, _MOST_RESULTS, False, kind, unit)
