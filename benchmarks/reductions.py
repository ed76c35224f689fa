"""The built-in reductions, over operation, dtype, access pattern and size."""

import functools
import statistics
from collections.abc import Callable
from pathlib import Path
from typing import Any

import dpctl
import dpnp
import numpy as np
import torch
from tqdm import tqdm

import dpreduce as dr
from dpreduce._arrays import Array

from . import limits, report
from . import reduction_cells as spelled
from .reduction_cells import AT_MEMORY_SPEED, STREAMING, WIDE_REALS, Cell
from .report import Target
from .timing import Rounds, Sampler, fastest, ratio, sample, take_turns, waited


@functools.lru_cache(maxsize=1)
def on_device(queue: dpctl.SyclQueue, size: int, dtype: str) -> Array:
    return dpnp.asarray(spelled.data(size, dtype), sycl_queue=queue)


@functools.lru_cache(maxsize=1)
def widened(size: int, dtype: str) -> Any:
    return spelled.data(size, dtype).astype(np.result_type(dtype, np.float64))


def check(cell: Cell, result: Any) -> None:
    if isinstance(result, dr.Moments):
        result = (result.mean, result.var())
    found = np.array(
        [dpnp.asnumpy(part) for part in result]
        if isinstance(result, tuple)
        else dpnp.asnumpy(result)
    )
    with np.errstate(all="ignore"):
        expected = np.asarray(
            spelled.with_numpy(cell.operation)(*cell.view(widened(cell.size, cell.dtype)))
        )
        expected = expected.astype(found.dtype)
    tolerance = 1e-2 if cell.operation == "prod" else 2e-3 if cell.dtype == "float16" else 1e-5
    if not np.allclose(found, expected, rtol=tolerance, atol=1e-7):
        raise SystemExit(f"wrong result for {cell}: {found} instead of {expected}")


def measure(cell: Cell, queue: dpctl.SyclQueue, rounds: int) -> Rounds:
    host, flat = spelled.data(cell.size, cell.dtype), on_device(queue, cell.size, cell.dtype)

    def call(spelling: Callable[[str], spelled.Spelling], flat: Any) -> Callable[[], Any]:
        return functools.partial(spelling(cell.operation), *cell.view(flat))

    ours = call(spelled.with_dpreduce, flat)
    check(cell, ours())
    samplers: dict[str, Sampler] = {
        "dpreduce": waited(queue, ours),
        "read": waited(queue, limits.launcher("plain_read", flat[: cell.view(host)[0].size], flat)),
        "dpnp": waited(queue, call(spelled.with_dpnp, flat)),
        "host numpy": functools.partial(sample, call(spelled.with_numpy, host)),
    }
    if cell.dtype != "complex64" or cell.operation in ("sum", "var", "count_nonzero"):
        in_torch = call(spelled.with_torch, torch.from_numpy(host))
        samplers["host torch"] = functools.partial(sample, in_torch, settle=True)
    with np.errstate(all="ignore"):
        return take_turns(samplers, rounds)


def measure_pairs(queue: dpctl.SyclQueue, rounds: int) -> Rounds:
    """What the targets compare with something other than a peer."""
    floats, ints = (
        dpnp.asarray(spelled.data(10**7, t), sycl_queue=queue) for t in ("float32", "int32")
    )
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


def run(queue: dpctl.SyclQueue, folder: Path, rounds: int, wanted: Callable[[str], bool]) -> None:
    usable = (
        c for c in spelled.cells() if c.dtype != "float64" or queue.sycl_device.has_aspect_fp64
    )
    cells = [cell for cell in usable if wanted(str(cell))]
    results = {cell: measure(cell, queue, rounds) for cell in tqdm(cells, "reductions")}
    pairs = measure_pairs(queue, rounds)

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
    report.write(folder / "reductions", queue.sycl_device.name, rows, targets(results, pairs), raw)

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
        report.chart(folder / "reductions.png", title, "GB/s", bars)
