"""Shows what a call would launch."""

from collections.abc import Callable
from typing import Any, NamedTuple

from ._program import recorded_plans


class KernelLaunch(NamedTuple):
    kernel: str
    work_groups: int
    work_group_size: int
    local_bytes: int
    read_bytes: int
    """From global memory, counting once what a kernel reads twice."""
    written_bytes: int


class Explanation(NamedTuple):
    launches: tuple[KernelLaunch, ...]
    scratch_bytes: int
    """For partial results."""

    def __str__(self) -> str:
        lines = [
            f"{launch.kernel}: {launch.work_groups:,} x {launch.work_group_size} items, "
            f"{launch.local_bytes:,} B local, reads {launch.read_bytes:,} B, "
            f"writes {launch.written_bytes:,} B"
            for launch in self.launches
        ]
        return "\n".join([*lines, f"scratch: {self.scratch_bytes:,} B"])


def explain(function: Callable[..., Any], /, *arguments: Any, **options: Any) -> Explanation:
    """The kernels that `function(*arguments, **options)` would launch, with their grids and bytes.

    `function` is one of dpreduce's, or a Reduction. Its arguments are checked and its kernels are
    built, but none of them runs, so no argument is written.
    """
    with recorded_plans() as plans:
        function(*arguments, **options)
    launches = (
        KernelLaunch(*(getattr(launch, field) for field in KernelLaunch._fields))
        for plan in plans
        for launch in plan.launches
    )
    return Explanation(tuple(launches), sum(plan.scratch_bytes for plan in plans))
