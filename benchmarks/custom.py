"""Users' operators, beside the built-ins and the peers' expressions."""

import functools
import itertools
import os
import pickle
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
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

from . import report
from .report import Target
from .settings import Settings


def _first_greatest(a: Any, b: Any) -> Any:
    take_b = (b[0] > a[0]) | ((b[0] == a[0]) & (b[1] < a[1]))
    return np.where(take_b, b[0], a[0]), np.where(take_b, b[1], a[1])


LIKE_BUILT_IN = {
    "sum": dr.Reduction(np.add, 0, commutative=True),
    "min": dr.Reduction(np.minimum, np.inf, commutative=True),
    "argmax": dr.Reduction(
        _first_greatest,
        (-np.inf, 0),
        map=lambda i, x: (x, i),
        finalize=lambda s: s[1],
        commutative=True,
        indexed=True,
    ),
}
CHAIN = dr.Reduction(lambda f, g: (f[0] * g[0], f[1] * g[0] + g[1]), (1, 0))
DISTANCE = dr.Reduction(
    np.add, 0, map=lambda x, y: (x - y) ** 2, finalize=np.sqrt, commutative=True
)

_FIRST_CALL = """
import sys, time, dpnp, numpy, dpreduce
x = dpnp.ones(int(sys.argv[2]), dtype="f4", device=sys.argv[1])
x.sycl_queue.wait()
start = time.perf_counter()
float(eval(sys.argv[3])(x))
print(time.perf_counter() - start)
"""
_GREATEST_IN_CPP = """struct Greatest {
  using Input = dpreduce::Inputs<float>;
  using State = float;
  static constexpr bool commutative = true;
  static float identity() { return 0; }
  static float load(float x) { return sycl::fabs(x); }
  static float combine(float a, float b) { return sycl::fmax(a, b); }
  static float finish(float a) { return a; }
};"""

# The size of an array, and the making of an operator for it. The first finds the cache empty.
_NEW_OPERATORS = {
    "first ever": (10**6, "dpreduce.Reduction(numpy.minimum, 0)"),
    "sum of magnitudes": (10**6, "dpreduce.Reduction(numpy.add, 0, map=abs)"),
    "few elements": (6, "dpreduce.Reduction(numpy.add, 0, map=numpy.square)"),
    "in order": (10**6, "dpreduce.Reduction(lambda a, b: a + b - a * b, 0)"),
    "in C++": (10**6, f"dpreduce.Reduction.from_cpp({_GREATEST_IN_CPP!r}, 'Greatest')"),
}


check = functools.partial(assert_close, rtol=1e-4, atol=1e-8)


@functools.lru_cache(maxsize=1)
def data(queue: dpctl.SyclQueue, size: int) -> tuple[Any, Any]:
    host = np.random.default_rng(0).random(size, dtype=np.float32)
    return host, dpnp.asarray(host, sycl_queue=queue)


def beside_built_in(queue: dpctl.SyclQueue, rounds: int, name: str, size: int) -> Rounds:
    host, x = data(queue, size)
    check(name, LIKE_BUILT_IN[name](x), getattr(np, name)(host))
    calls = {"custom": LIKE_BUILT_IN[name], "built-in": getattr(dr, name)}
    return take_turns({n: waited(queue, functools.partial(f, x)) for n, f in calls.items()}, rounds)


def ordered(queue: dpctl.SyclQueue, rounds: int) -> Rounds:
    # Factors below one would soon give denormal products, and time the processor's slow path.
    random = np.random.default_rng(0)
    factors, offsets = random.choice(np.array([-1, 1], np.float32), (2, 10**8 // 2))
    both = dpnp.asarray(np.stack([factors, offsets]), sycl_queue=queue)
    later = np.cumprod(factors[:0:-1])[::-1]
    check("ordered", CHAIN(*both)[1], (offsets[:-1] * later).sum(dtype=np.float64) + offsets[-1])
    calls: dict[str, Callable[[], object]] = {
        "custom": functools.partial(CHAIN, *both),
        "read": limits.launcher("plain_read", both, both),
    }
    return take_turns({name: waited(queue, call) for name, call in calls.items()}, rounds)


def beside_expression(
    queue: dpctl.SyclQueue,
    rounds: int,
    ours: dr.Reduction,
    expression: Callable[[Any, Any, Any], Any],
    shapes: tuple[tuple[int, ...], tuple[int, ...]],
) -> Rounds:
    random = np.random.default_rng(0)
    hosts = [random.random(shape, dtype=np.float32) for shape in shapes]
    arrays = [dpnp.asarray(host, sycl_queue=queue) for host in hosts]
    check(repr(ours), ours(*arrays, axis=-1), expression(np, *hosts))
    samplers: dict[str, Sampler] = {
        "custom": waited(queue, functools.partial(ours, *arrays, axis=-1)),
        "dpnp": waited(queue, functools.partial(expression, dpnp, *arrays)),
        "host numpy": functools.partial(sample, functools.partial(expression, np, *hosts)),
        "host torch": functools.partial(
            sample, functools.partial(expression, torch, *map(torch.from_numpy, hosts)), settle=True
        ),
    }
    return take_turns(samplers, rounds)


def first_calls(queue: dpctl.SyclQueue) -> list[dict[str, float]]:
    """Seconds to each operator's first result in a new process: compiled, then from the cache."""
    with tempfile.TemporaryDirectory() as cache:
        command = [sys.executable, "-c", _FIRST_CALL, queue.sycl_device.filter_string]
        environment = os.environ | {"XDG_CACHE_HOME": cache}
        return [
            {
                name: float(subprocess.check_output([*command, str(size), code], env=environment))
                for name, (size, code) in _NEW_OPERATORS.items()
            }
            for _ in range(2)
        ]


def _weighted_mean() -> dr.Reduction:
    return dr.Reduction(
        lambda a, b: (a[0] + b[0], a[1] + b[1]),
        (0, 0),
        map=lambda x, w: (x * w, w),
        finalize=lambda s: s[0] / s[1],
    )


def later_calls(queue: dpctl.SyclQueue) -> dict[str, float]:
    """Milliseconds to the result of an operator that is equal to an earlier one, or nearly so."""
    _, x = data(queue, 1000)
    pickled = pickle.dumps(dr.Reduction(np.add, 0, map=abs))
    numbers, settings = itertools.count(), {"scale": 2}
    scaled = dr.Reduction(np.add, 0, map=np.multiply)
    looks_up = dr.Reduction(np.add, 0, map=lambda x: x * settings["scale"])
    calls: dict[str, Callable[[], object]] = {
        "made again": lambda: _weighted_mean()(x, x),
        "unpickled": lambda: pickle.loads(pickled)(x),
        "a new number": lambda: scaled(x, next(numbers)),
        "reads a dictionary": lambda: looks_up(x),
    }
    for call in [*calls.values()] * 2:
        call()
    return {name: 1e3 * waited(queue, call)() for name, call in calls.items()}


def distance(xp: Any, x: Any, y: Any) -> Any:
    return xp.sqrt(((x - y) ** 2).sum(-1))


def weighted_mean(xp: Any, x: Any, w: Any) -> Any:
    return (x * w).sum(-1) / w.sum(-1)


def run(queue: dpctl.SyclQueue, settings: Settings) -> None:
    cases: dict[str, tuple[Any, ...]] = {
        f"{name} {size:.0e}": (beside_built_in, name, size)
        for size in (10**3, 10**7, 10**8)
        for name in LIKE_BUILT_IN
    }
    cases["ordered 1e+08"] = (ordered,)
    for width in (3, 100, 10**4):
        cases[f"distance, rows of {width}"] = (
            beside_expression,
            DISTANCE,
            distance,
            ((10**7 // width, width), (width,)),
        )
    cases["weighted mean"] = (
        beside_expression,
        _weighted_mean(),
        weighted_mean,
        ((10**7,), (10**7,)),
    )
    chosen = [(name, case) for name, case in cases.items() if settings.wants(name)]
    results = {
        name: measure(queue, 3 * settings.rounds, *rest)
        for name, (measure, *rest) in tqdm(chosen, "custom")
    }
    compiled, cached = first_calls(queue)
    first_ever = {"first ever": compiled.pop("first ever")}

    def over(rival: str) -> dict[str, float]:
        having = {case: t for case, t in results.items() if any(n.startswith(rival) for n in t)}
        return {
            case: ratio(fastest(times, rival), times["custom"]) for case, times in having.items()
        }

    slowdowns = {case: 1 / figure for case, figure in over("built-in").items()}
    targets = [
        Target(
            "custom / built-in", 1.05, {c: s for c, s in slowdowns.items() if "e+03" not in c}, True
        ),
        Target(
            "fixed cost: custom / built-in",
            1.2,
            {c: s for c, s in slowdowns.items() if "e+03" in c},
            True,
        ),
        Target("ordered: share of read bandwidth", 0.5, over("read")),
        Target("dpnp expression / custom", 10, over("dpnp")),
        Target("NumPy or PyTorch / custom", 2, over("host")),
        Target("first call on a machine, seconds", 5, first_ever, True),
        Target("first call of a new operator, seconds", 2, compiled, True),
        Target("first call from the cache, seconds", 0.2, cached, True),
        Target("an equal operator, milliseconds", 0.3, later_calls(queue), True),
    ]
    rows = [
        {"case": case} | {f"{name} ms": 1e3 * statistics.median(r) for name, r in times.items()}
        for case, times in results.items()
    ]
    report.write(settings.folder / "custom", queue.sycl_device.name, rows, targets, results)
