"""Times GroupNorm and the reductions beside dpnp and the device's limit; prints Markdown."""

import functools
import itertools
import statistics
from collections.abc import Callable

import dpctl
from tabulate import tabulate
from tqdm import tqdm

from .measure.group_norm import Case, OnDevice
from .measure.models import MODEL_SHAPES
from .measure.reductions import Cell, device_samplers
from .measure.timing import ratio, take_turns

Row = dict[str, object]

_ROUNDS = 3
_COPIES = 8  # dpnp's GroupNorm, with its temporaries, holds about this many arrays.


def _row(title: str, moved: int, own: list[float], limit: list[float], dpnp: list[float]) -> Row:
    return {
        "work": title,
        "ms": f"{1e3 * statistics.median(own):.3f}",
        "GB/s": f"{1e-9 * moved / statistics.median(own):.1f}",
        "of the limit": f"{ratio(limit, own):.0%}",
        "dpnp GB/s": f"{1e-9 * moved / statistics.median(dpnp):.1f}",
        "against dpnp": f"{ratio(dpnp, own):.1f}x",
    }


def _group_norm(case: Case, queue: dpctl.SyclQueue) -> Row:
    times = take_turns(OnDevice(case, queue).samplers(), _ROUNDS)
    title = f"group_norm {case.dtype} {case}"
    return _row(title, 2 * case.nbytes, times["out"], case.limit(times), times["dpnp"])


def _reduction(cell: Cell, queue: dpctl.SyclQueue) -> Row:
    times = take_turns(device_samplers(cell, queue), _ROUNDS)
    return _row(str(cell), cell.nbytes, times["dpreduce"], times["read"], times["dpnp"])


def bench(queue: dpctl.SyclQueue, most_bytes: float) -> None:
    most_bytes = min(most_bytes, queue.sycl_device.global_mem_size / _COPIES)
    cases = [Case(model, last, "float32") for model in MODEL_SHAPES for last in (False, True)]
    patterns = ("whole", "long rows", "columns", "short rows")
    kinds = itertools.product((10**5, 10**8), ["float32"], patterns, ("sum", "argmax", "var"))
    cells = [*itertools.starmap(Cell, kinds)]
    cells += [Cell(10**7, dtype, "whole", "min") for dtype in ("float32", "int32")]
    work: list[Callable[[], Row]] = [
        *(functools.partial(_group_norm, c, queue) for c in cases if c.nbytes <= most_bytes),
        *(functools.partial(_reduction, c, queue) for c in cells if c.nbytes <= most_bytes),
    ]
    rows = [measure() for measure in tqdm(work, leave=False, disable=None)]
    print(tabulate(rows, "keys", "github", disable_numparse=True))
    print(
        "\nTimes run from the Python call until the device has finished, and results are checked. "
        "GB/s counts one read of the input and, for GroupNorm, one write. The limit is a plain "
        "read of the same bytes. For GroupNorm it is the fastest copy, plus a read where a group, "
        "or a channels-last sample, is over 8 MB."
    )
