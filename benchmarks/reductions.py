"""The built-in reductions, over operation, dtype, access pattern and size."""

import functools
import itertools
import statistics
from collections.abc import Callable

import dpctl
import dpnp
import numpy as np
import torch
from tqdm import tqdm

import dpreduce as dr
from dpreduce._diagnose.measure import limits
from dpreduce._diagnose.measure.reductions import (
    SHORT_ROWS,
    Cell,
    data,
    device_samplers,
    with_numpy,
)
from dpreduce._diagnose.measure.timing import Rounds, fastest, ratio, sample, take_turns, waited

from . import report
from .report import Target
from .settings import Settings
from .torch_peer import with_torch

AT_MEMORY_SPEED = ("sum", "min", "max", "minmax", "argmin", "argmax", "mean", "var", "moments")
OPERATIONS = (
    *AT_MEMORY_SPEED,
    "std",
    "prod",
    "logsumexp",
    "reduce_hypot",
    "any",
    "all",
    "count_nonzero",
)
WIDE_REALS = ("float32", "float64", "int32", "int64")
STREAMING = ("whole", "long rows", "columns")
PATTERNS = (*STREAMING, "short rows", "narrow columns", "middle axis", "strided")
ROW_SIZES = {f"rows of {size}": size for size in SHORT_ROWS}


def cells() -> list[Cell]:
    """A cross-section of operations, patterns, sizes and dtypes; all of it would take hours."""
    distinct = ("sum", "min", "argmax", "var", "logsumexp", "count_nonzero")
    others = ("float64", "int32", "int64", "float16", "int8", "complex64")
    chosen = {
        *itertools.product((10**3, 10**7), ("float32",), PATTERNS, OPERATIONS),
        *itertools.product((10**5,), ("float32",), PATTERNS, distinct),
        *itertools.product((10**3, 10**7), others, ("whole", "columns"), distinct),
        *itertools.product((10**8,), WIDE_REALS, STREAMING, AT_MEMORY_SPEED),
        *itertools.product((2**28,), ("float32",), ("whole",), ("sum", "var")),
        *itertools.product((10**8,), ("float32",), ROW_SIZES, ("sum", "var", "argmax")),
        (3 * 2**24, "float32", "short rows", "sum"),
    }
    return sorted(Cell(*c) for c in chosen if (c[1], c[3]) != ("complex64", "logsumexp"))


def measure(cell: Cell, queue: dpctl.SyclQueue, rounds: int) -> Rounds:
    samplers = device_samplers(cell, queue)
    host = data(cell.size, cell.dtype)
    in_numpy = functools.partial(with_numpy(cell.operation), *cell.view(host))
    samplers["host numpy"] = functools.partial(sample, in_numpy)
    if cell.dtype != "complex64" or cell.operation in ("sum", "var", "count_nonzero"):
        in_torch = functools.partial(with_torch(cell.operation), *cell.view(torch.from_numpy(host)))
        samplers["host torch"] = functools.partial(sample, in_torch, settle=True)
    with np.errstate(all="ignore"):
        return take_turns(samplers, rounds)


def measure_pairs(queue: dpctl.SyclQueue, rounds: int) -> Rounds:
    """What the targets compare with something other than a peer."""
    floats, ints = (dpnp.asarray(data(10**7, t), sycl_queue=queue) for t in ("float32", "int32"))
    few = ints[: 2**20]
    calls = {
        "float32 min": lambda: dr.min(floats),
        "int32 min": lambda: dr.min(ints),
        "int32 sum": lambda: dr.sum(few),
        "atomic sum": limits.launcher("atomic_sum", few, dpnp.zeros_like(few[:1])),
    }
    return take_turns({name: waited(queue, call) for name, call in calls.items()}, 5 * rounds)


def targets(results: dict[Cell, Rounds], pairs: Rounds) -> list[Target]:
    def over(rival: str, applies: Callable[[Cell], bool]) -> dict[str, float]:
        chosen = {cell: times for cell, times in results.items() if applies(cell)}
        return {str(cell): ratio(fastest(t, rival), t["dpreduce"]) for cell, t in chosen.items()}

    def streams(cell: Cell) -> bool:
        kind = cell.operation in AT_MEMORY_SPEED and cell.dtype in WIDE_REALS
        return kind and cell.size == 10**8 and cell.pattern in STREAMING

    def compound(cell: Cell) -> bool:
        return cell.size >= 10**7 and cell.operation in (
            "var",
            "moments",
            "minmax",
            "logsumexp",
            "reduce_hypot",
        )

    def in_cache(cell: Cell) -> bool:
        return cell[:3] == (10**7, "float32", "whole") and cell.operation in ("sum", "min", "max")

    # A float32 row of n elements takes 4n bytes, and its result 4, or 8 for a position.
    short_rows = {
        str(cell): ratio(times["read"], times["dpreduce"])
        * (1 + (1 + (cell.operation == "argmax")) / ROW_SIZES[cell.pattern])
        for cell, times in results.items()
        if cell.pattern in ROW_SIZES
    }
    large = over("dpnp", lambda cell: cell.size >= 10**7).values()
    hosts, reads = over("host", compound), over("read", compound)
    return [
        Target("every cell: dpnp / dpreduce", 2, over("dpnp", lambda _: True)),
        Target(
            "1e7 up: geometric mean of that",
            10,
            {"all": statistics.geometric_mean(large)} if large else {},
        ),
        Target("1e8: share of read bandwidth", 0.85, over("read", streams)),
        Target(
            "1e8, columns: that share",
            0.9,
            over("read", lambda c: streams(c) and c.pattern == "columns"),
        ),
        Target("short rows: that share, counting the results", 0.7, short_rows),
        Target("sum, min and max of 1e7: PyTorch / dpreduce", 1, over("host torch", in_cache)),
        Target(
            "1e7 up: best of (host peer / 2) and (read / 0.85), over dpreduce",
            1,
            {c: max(hosts[c] / 2, reads[c] / 0.85) for c in hosts},
        ),
        Target(
            "min of 1e7: float32 / int32",
            1.05,
            {"1e7": ratio(pairs["float32 min"], pairs["int32 min"])},
            True,
        ),
        Target(
            "sum of 2^20: atomic / dpreduce",
            35,
            {"2^20": ratio(pairs["atomic sum"], pairs["int32 sum"])},
        ),
    ]


def run(queue: dpctl.SyclQueue, settings: Settings) -> None:
    usable = (c for c in cells() if c.dtype != "float64" or queue.sycl_device.has_aspect_fp64)
    chosen = [cell for cell in usable if settings.wants(str(cell))]
    results = {cell: measure(cell, queue, settings.rounds) for cell in tqdm(chosen, "reductions")}
    pairs = measure_pairs(queue, settings.rounds)

    rows: list[report.Row] = [
        {"cell": str(cell), "ms": 1e3 * statistics.median(times["dpreduce"])}
        | {
            f"{n} / dpreduce": ratio(r, times["dpreduce"])
            for n, r in times.items()
            if n != "dpreduce"
        }
        for cell, times in results.items()
    ]
    rows.sort(key=lambda row: row["dpnp / dpreduce"])
    raw = {str(cell): times for cell, times in results.items()} | {"pairs": pairs}
    report.write(
        settings.folder / "reductions", queue.sycl_device.name, rows, targets(results, pairs), raw
    )

    contenders = {
        "dpreduce": "dpreduce",
        "NumPy or PyTorch": "host",
        "dpnp": "dpnp",
        "plain read": "read",
    }
    bars = {
        f"{c.operation}, {c.pattern}": {
            n: 4e-9 * c.size / statistics.median(fastest(t, p)) for n, p in contenders.items()
        }
        for c, t in results.items()
        if (c.size, c.dtype) == (10**8, "float32") and c.pattern != "long rows"
    }
    if bars:
        title = f"Reductions of 1e8 float32 on {queue.sycl_device.name}"
        report.chart(settings.folder / "reductions.png", title, "GB/s", bars)
