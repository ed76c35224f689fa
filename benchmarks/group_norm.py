"""GroupNorm on the shapes of real models."""

import functools
import itertools
import math
import statistics
from collections.abc import Callable
from concurrent.futures import Executor
from typing import Any, NamedTuple

import dpctl
import dpnp
import numpy as np
import torch
from tqdm import tqdm

import dpreduce as dr
from dpreduce._diagnose.measure import limits
from dpreduce._diagnose.measure.group_norm import Case, OnDevice, error
from dpreduce._diagnose.measure.models import MODEL_SHAPES, OTHER_SHAPES
from dpreduce._diagnose.measure.timing import Rounds, Sampler, fastest, ratio, take_turns, waited
from dpreduce._runtime import memory
from dpreduce._runtime.backlog import keeper

from . import report, torch_peer, torch_process
from .report import Target
from .settings import Settings


class Result(NamedTuple):
    case: Case
    times: Rounds
    errors: dict[str, float]
    scratch_bytes: int

    def speed_up(self, own: str, *rivals: str) -> float:
        return ratio(fastest(self.times, *rivals), self.times[own])


def measure(
    case: Case, queue: dpctl.SyclQueue, torches: dict[str, tuple[Executor, str]], rounds: int
) -> Result:
    arrays = OnDevice(case, queue)
    ours = arrays.ours
    errors = {
        "fresh": arrays.checked_error(),
        "silu": arrays.checked_error(activation="silu"),
        "dpnp": error(case, dpnp.asnumpy(arrays.dpnp()[-1:]), None),
    }

    def on_new_pages() -> object:
        keeper.catch_up(queue)
        memory.pool.free_beyond(0)
        return ours()

    def in_torch(process: Executor, *work: Any) -> Sampler:
        return lambda: process.submit(torch_peer.sample_torch, case, *work).result()

    samplers = arrays.samplers() | {
        "fresh": waited(queue, ours),
        "cold": waited(queue, on_new_pages),
        "silu": waited(queue, lambda: ours(activation="silu")),
    }
    if case.dtype == "float32":
        halves = [
            array.astype(np.float16) for array in (arrays.x, arrays.weight, arrays.bias, arrays.out)
        ]
        half = (halves[0], case.model.groups, halves[1], halves[2], case.model.eps)
        samplers["half"] = waited(
            queue, lambda: dr.group_norm(*half, channel_axis=case.axis, out=halves[3])
        )
    if case.channels_last and case.nbytes < 16e6:
        x, out = (array.reshape(case.model.shape) for array in (arrays.x, arrays.out))
        first = (x, case.model.groups, arrays.weight, arrays.bias, case.model.eps)
        samplers["as first"] = waited(queue, lambda: dr.group_norm(*first, out=out))
    for name, (process, device) in torches.items():
        errors[name] = process.submit(torch_peer.torch_error, case, device).result()
        samplers[name] = in_torch(process, device, None)
        samplers[f"silu {name}"] = in_torch(process, device, "silu")
        if (device == "cpu") == queue.sycl_device.is_cpu:
            samplers[f"copy {name}"] = in_torch(process, device, "copy")
    return Result(case, take_turns(samplers, rounds), errors, dr.explain(ours).scratch_bytes)


def fixed_cost(queue: dpctl.SyclQueue, rounds: int) -> Rounds:
    """Each call is followed by a wait, as everywhere."""
    x = dpnp.linspace(0, 1, 1000, dtype=np.float32, sycl_queue=queue)
    tiny = x[:128].reshape(1, 8, 16)
    calls = {
        "group_norm": lambda: dr.group_norm(tiny, 1),
        "dpnp.sum": lambda: dpnp.sum(x),
        "bare launch": limits.launcher("plain_read", tiny, x),
    }
    return take_turns({name: waited(queue, call) for name, call in calls.items()}, 4 * rounds)


def targets(results: list[Result], fixed: Rounds) -> list[Target]:
    def over(
        dtype: str, low: float, high: float, figure: Callable[[Result], float]
    ) -> dict[str, float]:
        chosen = (r for r in results if r.case.dtype == dtype and low <= r.case.nbytes < high)
        return {str(result.case): figure(result) for result in chosen}

    def plain(result: Result) -> float:
        return result.speed_up("fresh", "torch")

    def fused(result: Result) -> float:
        return result.speed_up("silu", "silu torch")

    last_over_first = {
        f"{r.case.model.shape} {r.case.dtype}": ratio(r.times["out"], r.times["as first"])
        for r in results
        if "as first" in r.times
    }
    large = functools.partial(over, "float32", 64e6, math.inf)
    small, every = (functools.partial(over, "float32", *s) for s in ((0, 4e6), (0, math.inf)))
    halves = functools.partial(over, "float16", 0, math.inf)
    cost = {"128 elements": ratio(fixed["group_norm"], fixed["dpnp.sum"])}
    return [
        Target(
            "64 MB up: out= / limit",
            1.15,
            large(lambda r: ratio(r.times["out"], r.case.limit(r.times))),
            True,
        ),
        Target(
            "64 MB up: PyTorch / fresh", 3, large(lambda r: r.speed_up("fresh", "torch default"))
        ),
        Target(
            "64 MB up: PyTorch, huge pages / fresh",
            1.25,
            large(lambda r: r.speed_up("fresh", "torch huge")),
        ),
        Target("64 MB up: dpnp / fresh", 50, large(lambda r: r.speed_up("fresh", "dpnp"))),
        *(
            target
            for dtype in ("float32", "float16")
            for target in (
                Target(
                    f"{dtype}, 4 to 64 MB: PyTorch / fresh", 1.25, over(dtype, 4e6, 64e6, plain)
                ),
                Target(
                    f"{dtype}, 4 MB up, SiLU: PyTorch / fresh", 2, over(dtype, 4e6, math.inf, fused)
                ),
            )
        ),
        Target("below 16 MB: channels-last / channels-first", 1.25, last_over_first, True),
        Target("below 4 MB: dpnp / fresh", 20, small(lambda r: r.speed_up("fresh", "dpnp"))),
        Target("fixed cost / dpnp.sum of 1000", 0.5, cost, True),
        Target(
            "scratch / (1% of input, or 1 MB)",
            1,
            every(lambda r: r.scratch_bytes / max(r.case.nbytes / 100, 1e6)),
            True,
        ),
        Target("float32 / float16", 1, every(lambda r: ratio(r.times["out"], r.times["half"]))),
        Target("float16: PyTorch / fresh", 1, halves(plain)),
    ]


def row(result: Result) -> report.Row:
    rounds = {"limit": result.case.limit(result.times), **result.times}
    shown = ("out", "fresh", "cold", "limit", "torch", "dpnp")
    return {
        "case": f"{result.case} {result.case.dtype}",
        "MB": result.case.nbytes / 1e6,
        **{f"{n} ms": 1e3 * statistics.median(r) for n, r in rounds.items() if n.startswith(shown)},
        "SiLU ms": 1e3 * statistics.median(rounds["silu"]),
        "torch SiLU ms": 1e3 * statistics.median(fastest(rounds, "silu torch")),
        "error": result.errors["fresh"],
        "torch error": result.errors["torch default"],
    }


def run(queue: dpctl.SyclQueue, settings: Settings) -> None:
    kinds = itertools.product(("float32", "float16"), MODEL_SHAPES + OTHER_SHAPES, (False, True))
    cases = [Case(model, channels_last, dtype) for dtype, model, channels_last in kinds]
    cases = [case for case in cases if settings.wants(f"{case} {case.dtype}")]
    with (
        torch_process.start(huge_pages=False) as usual,
        torch_process.start(huge_pages=True) as huge,
    ):
        torches: dict[str, tuple[Executor, str]] = {
            "torch default": (usual, "cpu"),
            "torch huge pages": (huge, "cpu"),
        }
        if torch.xpu.is_available():
            torches["torch xpu"] = (usual, "xpu")
        results = [
            measure(case, queue, torches, settings.rounds) for case in tqdm(cases, "GroupNorm")
        ]
    fixed = fixed_cost(queue, settings.rounds)

    raw = {f"{r.case} {r.case.dtype}": {"seconds": r.times, "errors": r.errors} for r in results}
    device = queue.sycl_device.name
    rows = [row(result) for result in results]
    report.write(
        settings.folder / "group_norm",
        device,
        rows,
        targets(results, fixed),
        raw | {"fixed cost": fixed},
    )
    contenders = {
        "dpreduce": "fresh",
        "PyTorch, best setting": "torch",
        "dpnp": "dpnp",
        "copy": "copy",
    }
    bars = {
        str(r.case): {
            n: 2e-9 * r.case.nbytes / statistics.median(fastest(r.times, p))
            for n, p in contenders.items()
        }
        for r in results
        if r.case.dtype == results[0].case.dtype and r.case.model in MODEL_SHAPES
    }
    title = f"GroupNorm, {results[0].case.dtype}, on {device}"
    report.chart(settings.folder / "group_norm.png", title, "GB/s read and written", bars)
