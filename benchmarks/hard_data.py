"""Whether any kind of data makes a call much slower than it is on normal deviates."""

import functools
import itertools
import statistics
from collections.abc import Callable

import dpctl
import dpnp
import numpy as np
from tqdm import tqdm

import dpreduce as dr
from dpreduce._api.arrays import Array
from dpreduce._diagnose.compare import check_reduction
from dpreduce._diagnose.measure.reductions import Cell
from dpreduce._diagnose.measure.timing import ratio, take_turns, waited
from dpreduce._diagnose.reference.group_norm import group_norm_error
from dpreduce._diagnose.reference.reductions import Host, WrongResultError

from . import report
from .report import Target
from .settings import Settings

IN_CACHE, IN_MEMORY = 1_024_000, 102_400_000
PATTERNS = ("whole", "long rows", "columns", "short rows")
STATISTICS = ("mean", "var", "std", "reduce_hypot")

# A sample's shape, its groups, and the channel axis.
GROUP_NORMS = {
    "group_norm first": ((32, 1000), 8, 1),
    "group_norm last": ((1000, 32), 8, -1),
    "group_norm small": ((16, 2), 4, 1),
}


def _softmax(logits: Host) -> Host:
    rows = np.exp(logits.reshape(-1, 1000))
    return np.ravel(rows / rows.sum(axis=1, keepdims=True))


# Each makes its data from normal deviates.
KINDS: dict[str, Callable[[Host], Host]] = {
    "usual": lambda z: z,
    "probabilities": lambda z: _softmax(10 * z),
    "1% NaN": lambda z: np.where(z > 2.33, np.nan, z),
    "1% infinite": lambda z: np.where(z > 2.33, np.inf, z),
    "near 1e15": lambda z: 1e15 * (1 + z / 10),
    "near 1e37": lambda z: 1e37 * (1 + z / 10),
    "near 1e-20": lambda z: 1e-20 * (1 + z / 10),
    "mostly zero": lambda z: np.where(z > 2, z, 0),
    "every magnitude": lambda z: np.exp(85 * np.tanh(z)),
}


def _call(operation: str, pattern: str, flat: Array) -> Callable[[], object]:
    """Checks the result, where the data are few enough for that to be quick."""
    if operation in STATISTICS:
        x, axis = Cell(flat.size, "float32", pattern, operation).view(flat)
        if flat.size == IN_CACHE:
            check_reduction(operation, x, axis)
        return functools.partial(getattr(dr, operation), x, axis)
    sample, groups, axis = GROUP_NORMS[operation]
    x = flat.reshape(-1, *sample)
    call = functools.partial(dr.group_norm, x, groups, channel_axis=axis)
    if flat.size == IN_CACHE and dr.all(dpnp.isfinite(x)):
        y, host = (np.moveaxis(dpnp.asnumpy(array), axis, 1) for array in (call(), x))
        if group_norm_error(y, host, groups) > 1:
            raise WrongResultError(f"{operation}: more than the allowed error")
    return call


def run(queue: dpctl.SyclQueue, settings: Settings) -> None:
    deviates = np.random.default_rng(0).standard_normal(IN_CACHE)
    hosts = {kind: make(deviates).astype(np.float32) for kind, make in KINDS.items()}
    work = [*itertools.product(STATISTICS, PATTERNS), *((name, "") for name in GROUP_NORMS)]
    rows: list[report.Row] = []
    for size in (IN_CACHE, IN_MEMORY):
        arrays = {k: dpnp.asarray(np.resize(h, size), sycl_queue=queue) for k, h in hosts.items()}
        for operation, pattern in tqdm(work, f"hard data, {size:.0e}"):
            if settings.wants(title := f"{operation} {pattern} {size:.0e}"):
                calls = {k: waited(queue, _call(operation, pattern, a)) for k, a in arrays.items()}
                times = take_turns(calls, settings.rounds)
                usual = times.pop("usual")
                rows.append(
                    {"work": title, "usual ms": 1e3 * statistics.median(usual)}
                    | {kind: ratio(own, usual) for kind, own in times.items()}
                )

    def slowdowns(of_mean: bool) -> dict[str, float]:
        chosen = (row for row in rows if row["work"].startswith("mean") == of_mean)
        return {f"{row['work']}, {kind}": row[kind] for row in chosen for kind in list(KINDS)[1:]}

    targets = [
        Target("mean, over its usual time", 1.2, slowdowns(True), True),
        Target("the others, over their usual time", 2, slowdowns(False), True),
    ]
    report.write(settings.folder / "hard_data", queue.sycl_device.name, rows, targets, None)
