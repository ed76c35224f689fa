"""GroupNorm's fusions, gradients and bfloat16, through `dpreduce.torch` and beside PyTorch."""

import functools
import itertools
import statistics
from collections.abc import Callable
from concurrent.futures import Executor

import dpctl
import dpnp
import torch
from tqdm import tqdm

from dpreduce._diagnose.measure.group_norm import Case
from dpreduce._diagnose.measure.models import MODEL_SHAPES, OTHER_SHAPES
from dpreduce._diagnose.measure.timing import Rounds, Sampler, fastest, ratio, take_turns, waited

from . import pytorch_calls, report, torch_process
from .report import Target
from .settings import Settings

_COMPARED = ("pre_bias", "scale and shift", "backward")


def measure(case: Case, usual: Executor, huge: Executor, rounds: int) -> Rounds:
    """dpreduce runs in the process that has PyTorch's default settings."""

    def sampler(process: Executor, name: str) -> Sampler:
        return lambda: process.submit(pytorch_calls.sample_call, case, name).result()

    usual.submit(pytorch_calls.check, case).result()
    ours = ("plain", *["float16"] * (case.dtype == "bfloat16"), *_COMPARED)
    samplers = {name: sampler(usual, name) for name in ours}
    for name in (*_COMPARED, *["add", "read"] * (case.nbytes >= 64e6)):
        samplers[f"torch {name}, default"] = sampler(usual, f"torch {name}")
        samplers[f"torch {name}, huge pages"] = sampler(huge, f"torch {name}")
    return take_turns(samplers, rounds)


def fixed_costs(queue: dpctl.SyclQueue, rounds: int) -> dict[str, float]:
    """How many microseconds longer the smallest calls take on a tensor than on a dpnp array."""
    array = dpnp.linspace(0, 1, 128, dtype="f4", sycl_queue=queue).reshape(1, 8, 16)
    costs = {}
    for name, call in pytorch_calls.smallest_calls(array).items():
        on_tensor = functools.partial(pytorch_calls.sample_fixed_cost, name)
        times = take_turns({"tensor": on_tensor, "array": waited(queue, call)}, 4 * rounds)
        pairs = zip(times["tensor"], times["array"], strict=True)
        costs[name] = 1e6 * statistics.median(tensor - array for tensor, array in pairs)
    return costs


def speed_up(times: Rounds, name: str) -> float:
    return ratio(fastest(times, f"torch {name}"), times[name])


def over_limit(case: Case, times: Rounds) -> float:
    """The limit adds x and the gradient into a new tensor, and may have to read them again."""
    pairs = zip(fastest(times, "torch add"), fastest(times, "torch read"), strict=True)
    return ratio(times["backward"], [add + read * case.is_read_twice for add, read in pairs])


def targets(results: dict[Case, Rounds], costs: dict[str, float]) -> list[Target]:
    def each(figure: Callable[[Rounds], float], dtype: str) -> dict[str, float]:
        return {str(case): figure(times) for case, times in results.items() if case.dtype == dtype}

    def against(name: str, other: str) -> Callable[[Rounds], float]:
        return lambda times: ratio(times[name], times[other])

    found = []
    for dtype, name in itertools.product(("float32", "bfloat16"), _COMPARED):
        figures = each(functools.partial(speed_up, name=name), dtype)
        bound = 2.5 if name == "backward" else 3
        found.append(Target(f"{dtype}, {name}: PyTorch / dpreduce", bound, figures))
        if name != "backward":
            figures = each(against(name, "plain"), dtype)
            found.append(Target(f"{dtype}, {name} / plain", 1.1, figures, True))
    large = {f"{c} {c.dtype}": over_limit(c, t) for c, t in results.items() if c.nbytes >= 64e6}
    return [
        *found,
        Target("64 MB up: backward / limit", 1.25, large, True),
        Target("bfloat16 / float16", 1, each(against("plain", "float16"), "bfloat16"), True),
        Target("fixed cost of a tensor over an array's, us", 10, costs, True),
    ]


def row(case: Case, times: Rounds) -> report.Row:
    shown = {"plain": times["plain"]}
    for name in _COMPARED:
        shown |= {name: times[name], f"torch {name}": fastest(times, f"torch {name}")}
    milliseconds = {f"{name} ms": 1e3 * statistics.median(own) for name, own in shown.items()}
    return {"case": f"{case} {case.dtype}", **milliseconds}


def run(queue: dpctl.SyclQueue, settings: Settings) -> None:
    kinds = itertools.product(("float32", "bfloat16"), MODEL_SHAPES + OTHER_SHAPES, (False, True))
    cases = [Case(model, channels_last, dtype) for dtype, model, channels_last in kinds]
    cases = [c for c in cases if c.nbytes >= 4e6 and settings.wants(f"{c} {c.dtype}")]
    with (
        torch_process.start(huge_pages=False) as usual,
        torch_process.start(huge_pages=True) as huge,
    ):
        results = {c: measure(c, usual, huge, settings.rounds) for c in tqdm(cases, "PyTorch")}
    device = f"{queue.sycl_device.name}, PyTorch {torch.__version__} on {pytorch_calls.DEVICE}"
    rows = [row(case, times) for case, times in results.items()]
    raw = {f"{case} {case.dtype}": times for case, times in results.items()}
    verdicts = targets(results, fixed_costs(queue, settings.rounds))
    report.write(settings.folder / "pytorch", device, rows, verdicts, raw)
