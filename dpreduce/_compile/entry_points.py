"""Declares a custom operator's kernels: the host's use of device/entry_points.hpp."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._plan.operator import Kernels
from .._plan.plan import ItemLoads

_PATTERNS = {"rows": "ByRows", "columns": "ByColumns", "items": "ByItems", "merge": "Merge"}


class Entry(NamedTuple):
    kernel: str
    item_loads: ItemLoads | None = None
    """If it is an items kernel that can load in this way alone."""


def named_kernels(name: str, inputs: Sequence[np.dtype], state_bytes: int) -> Kernels:
    """Any text serves as `name`: only its letters and digits go into the C++."""
    operation = "_".join(["custom", *re.findall("[A-Za-z0-9]+", name)])[:60].rstrip("_")
    types = "_".join(dtype.name for dtype in inputs)
    return Kernels(operation, types, types, state_bytes)


def definitions(
    kernels: Kernels, operator: str, arrays: int, *, are_on_demand: bool = True
) -> dict[Entry, str]:
    """The C++ of each kernel. `operator` is a type; `arrays` counts outputs too."""
    patterns = {Entry(kernels.name(name)): pattern for name, pattern in _PATTERNS.items()}
    if are_on_demand:
        items = kernels.name("items")
        del patterns[Entry(items)]
        patterns |= {Entry(items, way): f"Loading<{way.value}>::ByItems" for way in ItemLoads}
    pointers = [f"array{i}" for i in range(arrays)]
    parameters = ", ".join(f"void* {pointer}" for pointer in pointers)
    rest = f"({operator}), ({parameters}), ({', '.join(pointers)})"
    return {
        entry: f"DPREDUCE_REDUCTION_KERNEL({entry.kernel}, {pattern}, {rest})"
        for entry, pattern in patterns.items()
    }
