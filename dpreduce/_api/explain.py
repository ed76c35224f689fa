"""Shows what a call would launch."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._runtime.program import recorded_programs


class KernelLaunch(NamedTuple):
    kernel: str
    work_groups: int
    work_group_size: int
    local_bytes: int
    read_bytes: int
    """From global memory. A second pass counts unless it comes from registers or the cache."""
    written_bytes: int


class Explanation(NamedTuple):
    launches: tuple[KernelLaunch, ...]
    scratch_bytes: int
    """For partial results."""
    state_dtypes: tuple[np.dtype, ...] = ()
    """Those of a traced operator's fields, as `combine` and `finalize` see them."""
    source: str = ""
    """The C++ of a Reduction."""

    def __str__(self) -> str:
        lines = [
            f"{launch.kernel}: {launch.work_groups:,} x {launch.work_group_size} items, "
            f"{launch.local_bytes:,} B local, reads {launch.read_bytes:,} B, "
            f"writes {launch.written_bytes:,} B"
            for launch in self.launches
        ]
        lines.append(f"scratch: {self.scratch_bytes:,} B")
        if self.state_dtypes:
            lines.append(f"state: {', '.join(dtype.name for dtype in self.state_dtypes)}")
        return "\n".join([*lines, "", self.source]).rstrip()


def explain(function: Callable[..., Any], /, *arguments: Any, **options: Any) -> Explanation:
    """The kernels that `function(*arguments, **options)` would launch, with their grids and bytes.

    `function` is one of dpreduce's, or a Reduction. Its arguments are checked and its kernels are
    built, but none of them runs, so no argument is written.
    """
    with recorded_programs() as programs:
        function(*arguments, **options)
    launches = (
        KernelLaunch(*(getattr(launch, field) for field in KernelLaunch._fields))
        for program in programs
        for launch in program.plan.launches
    )
    found = Explanation(tuple(launches), sum(program.plan.scratch_bytes for program in programs))
    code = next((program.code for program in programs if program.code), None)
    return found._replace(state_dtypes=code.state_dtypes, source=code.source) if code else found
