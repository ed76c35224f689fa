"""Declares a custom operator's kernels: the host's use of device/entry_points.hpp."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._plan.operator import Kernels
from .._plan.plan import ItemLoads

PATTERNS = {"rows": "ByRows", "columns": "ByColumns", "items": "ByItems", "merge": "Merge"}
SEGMENT_PATTERNS = {
    "long_segments": "ByLongSegments",
    "segments": "BySegments",
    "merge_segments": "MergeSegments",
}


class Usage(NamedTuple):
    """Which of an operator's sets of kernels a call needs."""

    is_masked: bool = False
    is_segmented: bool = False


class Entry(NamedTuple):
    kernel: str
    item_loads: ItemLoads | None = None
    """If it is an items kernel that can load in this way alone."""


def named_kernels(name: str, inputs: Sequence[np.dtype], state_bytes: int, usage: Usage) -> Kernels:
    """Any text serves as `name`: only its letters and digits go into the C++."""
    operation = "_".join(["custom", *re.findall("[A-Za-z0-9]+", name)])[:60].rstrip("_")
    types = "_".join([dtype.name for dtype in inputs] + ["masked"] * usage.is_masked)
    return Kernels(operation, types, types, state_bytes, has_mask=usage.is_masked)


def definitions(
    kernels: Kernels, operator: str, arrays: int, usage: Usage, *, are_on_demand: bool = True
) -> dict[Entry, str]:
    """The C++ of each kernel. `operator` is a type; `arrays` counts outputs too, but no mask."""
    named = SEGMENT_PATTERNS if usage.is_segmented else PATTERNS
    macro = "DPREDUCE_SEGMENT_KERNEL" if usage.is_segmented else "DPREDUCE_REDUCTION_KERNEL"
    patterns = {Entry(kernels.name(name)): pattern for name, pattern in named.items()}
    if are_on_demand:
        items = kernels.name("segments" if usage.is_segmented else "items")
        pattern = patterns.pop(Entry(items))
        patterns |= {Entry(items, way): f"Loading<{way.value}>::{pattern}" for way in ItemLoads}
    if usage.is_masked:
        operator = f"dpreduce::Masked<{operator}>"
    pointers = [f"array{i}" for i in range(arrays + usage.is_masked)]
    parameters = ", ".join(f"void* {pointer}" for pointer in pointers)
    rest = f"({operator}), ({parameters}), ({', '.join(pointers)})"
    return {
        entry: f"{macro}({entry.kernel}, {pattern}, {rest})" for entry, pattern in patterns.items()
    }
