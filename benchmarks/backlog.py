"""Whether time and memory stay flat in a loop that never waits."""

import time
from pathlib import Path

import dpctl
import dpnp

import dpreduce as dr

from . import report
from .report import Target
from .settings import Settings

SHAPES = ((2, 32, 16), (2, 320, 256), (4, 320, 1024))
LAPS, CALLS_PER_LAP = 10, 10_000


def _resident_megabytes() -> float:
    """On the CPU device, that includes the arrays."""
    return int(Path("/proc/self/status").read_text().split("VmRSS:")[1].split()[0]) / 1e3


def run(queue: dpctl.SyclQueue, settings: Settings) -> None:
    rows: list[report.Row] = []
    for shape in (shape for shape in SHAPES if settings.wants(str(shape))):
        x = dpnp.ones(shape, dtype="f4", sycl_queue=queue)
        dr.group_norm(x, 32)
        laps, megabytes = [], []
        for _ in range(LAPS):
            start = time.perf_counter()
            for _ in range(CALLS_PER_LAP):
                dr.group_norm(x, 32)
            laps.append(1e6 * (time.perf_counter() - start) / CALLS_PER_LAP)
            megabytes.append(_resident_megabytes())
        queue.wait()
        early, late = min(laps[: LAPS // 2]), min(laps[LAPS // 2 :])
        rows.append(
            {"group_norm": str(shape), "first half, us": early, "second half, us": late}
            | {"growth": late / early, "growth, MB": megabytes[-1] - megabytes[0]}
        )
    growth = {row["group_norm"]: row["growth"] for row in rows}
    target = Target(
        "best lap of the second half / of the first, with 20% for noise", 1.2, growth, True
    )
    report.write(settings.folder / "backlog", queue.sycl_device.name, rows, [target], None)
