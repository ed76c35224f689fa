"""Times contenders in turns, so that a machine whose speed drifts treats them alike."""

import statistics
import time
from collections.abc import Callable, Mapping

import dpctl

Sampler = Callable[[], float]
Rounds = dict[str, list[float]]

_SAMPLE_SECONDS = 0.01
_SLOW_SECONDS = 0.1
_SETTLE_SECONDS = 0.015


def sample(run: Callable[[], object], settle: bool = False) -> float:
    """The median time of back-to-back calls, after one that warms the caches.

    `settle` is for PyTorch, whose threads spin for a while after their last task.
    """
    times: list[float] = []
    total = 0.0
    while len(times) < 2 or total - times[0] < _SAMPLE_SECONDS:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
        total += times[-1]
    time.sleep(_SETTLE_SECONDS * settle)
    return statistics.median(times[1:])


def waited(queue: dpctl.SyclQueue, call: Callable[[], object]) -> Sampler:
    """Times `call` until the device has finished."""
    return lambda: sample(lambda: (call(), queue.wait()))


def take_turns(samplers: Mapping[str, Sampler], rounds: int) -> Rounds:
    """Each contender's time in each round. A slow one runs once, and its time stands for all."""
    times: Rounds = {name: [] for name in samplers}
    for _ in range(rounds):
        for name, sampler in samplers.items():
            own = times[name]
            own.append(own[0] if own and own[0] > _SLOW_SECONDS else sampler())
    return times


def fastest(times: Rounds, *prefixes: str) -> list[float]:
    """The rounds of the best contender whose name starts with one of `prefixes`."""
    rivals = (rounds for name, rounds in times.items() if name.startswith(prefixes))
    return min(rivals, key=statistics.median)


def ratio(numerator: list[float], denominator: list[float]) -> float:
    return statistics.median(a / b for a, b in zip(numerator, denominator, strict=True))
