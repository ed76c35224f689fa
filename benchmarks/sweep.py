"""Random workloads, ranked by their ratio to the best peer and to the memory limit."""

import contextlib
import functools
import statistics
import warnings
from typing import Any

import dpctl
import dpnp
import numpy as np
import torch
from tqdm import tqdm

import dpreduce as dr
from dpreduce._diagnose.measure import limits
from dpreduce._diagnose.measure.reductions import assert_close
from dpreduce._diagnose.measure.timing import (
    Rounds,
    Sampler,
    fastest,
    ratio,
    sample,
    take_turns,
    waited,
)
from dpreduce._diagnose.reference.reductions import Host, dtypes_for

from . import report
from .report import Target
from .settings import Settings
from .workloads import Workload, draw_workloads

COUNT = 200
MOST_CHECKED = 3 * 10**7


def check(workload: Workload, result: Any, host: Host) -> None:
    wide = host if host.dtype.kind in "biu" else host.astype(np.result_type(host, np.float64))
    assert_close(str(workload), result, workload.call(np, wide)(), rtol=1e-2, atol=2e-3)


def measure(workload: Workload, queue: dpctl.SyclQueue, rounds: int) -> Rounds:
    host = workload.data()
    flat = dpnp.asarray(host, sycl_queue=queue)
    ours = workload.call(dr, flat)
    if workload.size <= MOST_CHECKED:
        check(workload, ours(), host)
    used = flat[: workload.size]
    if workload.operation == "group_norm":
        limit = limits.launcher("plain_copy", used, dpnp.empty_like(used))
    else:
        limit = limits.launcher("plain_read", used, dpnp.empty_like(flat[:4]))
    samplers: dict[str, Sampler] = {
        "dpreduce": waited(queue, ours),
        "limit": waited(queue, limit),
        "dpnp": waited(queue, workload.call(dpnp, flat)),
        "host numpy": functools.partial(sample, workload.call(np, host)),
    }
    # PyTorch lacks many pairs of operation and dtype, and some operations over several axes.
    with contextlib.suppress(RuntimeError, TypeError, ValueError):
        in_torch = workload.call(torch, torch.from_numpy(host))
        in_torch()
        samplers["host torch"] = functools.partial(sample, in_torch, settle=True)
    return take_turns(samplers, rounds)


def row(workload: Workload, times: Rounds) -> report.Row:
    own = times["dpreduce"]
    return {
        "workload": str(workload),
        "elements": float(workload.size),
        "ms": 1e3 * statistics.median(own),
        **{n: ratio(fastest(times, n), own) for n in ("dpnp", "host", "limit")},
    }


def margin(row: report.Row) -> float:
    """Below one where a target is missed."""
    return float(min(row["dpnp"] / 2, row["host"] if row["elements"] >= 1e7 else np.inf))


def run(queue: dpctl.SyclQueue, settings: Settings) -> None:
    drawn = draw_workloads(settings.seed, COUNT, dtypes_for(queue.sycl_device.has_aspect_fp64))
    rows, raw = [], {}
    with warnings.catch_warnings(action="ignore"):
        for workload in tqdm([w for w in drawn if settings.wants(str(w))], "sweep"):
            raw[str(workload)] = times = measure(workload, queue, settings.rounds)
            rows.append(row(workload, times))
            if margin(rows[-1]) < 1:
                tqdm.write(f"missed: {rows[-1]}")
    rows.sort(key=margin)
    large = [r for r in rows if r["elements"] >= 1e7]
    targets = [
        Target("dpnp / dpreduce", 2, {r["workload"]: r["dpnp"] for r in rows}),
        Target("1e7 up: NumPy or PyTorch / dpreduce", 1, {r["workload"]: r["host"] for r in large}),
    ]
    print(f"Seed {settings.seed}. The last columns are each rival's time over dpreduce's.")
    report.write(settings.folder / "sweep", queue.sycl_device.name, rows, targets, raw)
