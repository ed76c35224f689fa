"""From the C++ of a user's operator to something that the engine can plan and launch."""

from collections.abc import Sequence

import numpy as np

from .. import _spirv
from .._plans.walk import Finish, Kernels
from .._reduce import Operator
from .cache import compile_cached
from .tracing import cpp_type

# The user's source keeps its own line numbers in the compiler's messages.
_UNIT = """\
#include <dpreduce/device/custom.hpp>
#line 1 "<source>"
{source}

#line 1 "<dpreduce>"
namespace dpreduce::custom {{
using Dtypes = For<{element_types}>;
using User = decltype(Dtypes::instance<::{struct}>());
static_assert(Dtypes::fits<User>, "the operator's Input does not match the arrays: {dtypes}");
DPREDUCE_FIRST_KERNELS({operation}, {types}, (Seeded<User>), ({parameters}), ({pointers}))
DPREDUCE_MERGE_KERNEL({operation}, {types}, (Seeded<User>), ({parameters}), ({pointers}))
DPREDUCE_KERNEL(dpreduce_facts, Index, (int* facts), describe<User, {outputs}>(facts))
}}
"""


def build_operator(
    source: str, struct: str, operation: str, dtypes: Sequence[np.dtype], outputs: int
) -> tuple[Operator, bool]:
    """The operator, which has at most `outputs` results, and whether they come as a tuple.

    `struct` and `operation` go into C++ as they are, and so must be identifiers.
    """
    types = "_".join(dtype.name for dtype in dtypes)
    pointers = [f"array{i}" for i in range(len(dtypes) + outputs)]
    unit = _UNIT.format(
        source=source,
        struct=struct,
        element_types=", ".join(map(cpp_type, dtypes)),
        dtypes=", ".join(dtype.name for dtype in dtypes),
        operation=operation,
        types=types,
        parameters=", ".join(f"void* {pointer}" for pointer in pointers),
        pointers=", ".join(pointers),
        outputs=outputs,
    )
    modules = compile_cached(unit)
    state_bytes, commutative, indexed, is_tuple, *codes = _spirv.defaults(modules["dpreduce_facts"])
    kernels = Kernels(operation, types, types, state_bytes, bool(commutative), bool(indexed))
    results = tuple(np.dtype(f"{chr(code // 256)}{code % 256}") for code in codes)
    finish = Finish(result_bytes=sum(dtype.itemsize for dtype in results))
    return Operator(operation, kernels, finish, results, outputs, modules=modules), bool(is_tuple)
