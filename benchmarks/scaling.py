"""How time and scratch memory grow from 1e8 to 1e9 elements, and what the import costs."""

import functools
import statistics
import subprocess
import sys
from collections.abc import Callable
from typing import Any

import dpctl
import dpnp

import dpreduce as dr
from dpreduce._diagnose.measure.reductions import data
from dpreduce._diagnose.measure.timing import ratio, take_turns, waited

from . import report
from .report import Target
from .settings import Settings

CALLS: dict[str, Callable[[Any], object]] = {
    "var, whole": dr.var,
    "argmax, long rows": lambda x: dr.argmax(x.reshape(-1, 10**4), 1),
    "sum, short rows": lambda x: dr.sum(x.reshape(-1, 20), 1),
    "sum, columns": lambda x: dr.sum(x.reshape(-1, 10**4), 0),
    "group_norm, first": lambda x: dr.group_norm(y := x.reshape(1, 100, -1), 1, out=y),
    "group_norm, last": lambda x: dr.group_norm(
        y := x.reshape(1, -1, 100), 4, channel_axis=2, out=y
    ),
}

_IMPORT = (
    "import time, dpnp; t = time.perf_counter(); import dpreduce; print(time.perf_counter() - t)"
)


def run(queue: dpctl.SyclQueue, settings: Settings) -> None:
    large = dpnp.asarray(data(10**9, "float32"), sycl_queue=queue)
    arrays = {"1e8": large[: 10**8], "1e9": large}
    rows: list[report.Row] = []
    for name in filter(settings.wants, CALLS):
        calls = {size: functools.partial(CALLS[name], x) for size, x in arrays.items()}
        times = take_turns({size: waited(queue, c) for size, c in calls.items()}, settings.rounds)
        rows.append(
            {"work": name, "growth": ratio(times["1e9"], times["1e8"])}
            | {f"{size} ms": 1e3 * statistics.median(times[size]) for size in calls}
            | {f"{size} scratch": dr.explain(call).scratch_bytes for size, call in calls.items()}
        )
    imports = [float(subprocess.check_output([sys.executable, "-c", _IMPORT])) for _ in range(5)]
    targets = [
        Target("1e9 / 1e8, with 20% for noise", 12, {r["work"]: r["growth"] for r in rows}, True),
        Target("import after dpnp, ms", 50, {"import": 1e3 * statistics.median(imports)}, True),
    ]
    report.write(settings.folder / "scaling", queue.sycl_device.name, rows, targets, imports)
