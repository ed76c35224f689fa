"""Masks, gaps, weights and segments, beside a read of every input and beside the peers."""

import functools
import statistics
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import dpctl
import dpnp
import numbagg
import numpy as np
import torch
from tqdm import tqdm

import dpreduce as dr
from dpreduce._diagnose.measure.limits import launcher
from dpreduce._diagnose.measure.timing import fastest, ratio, sample, take_turns, waited
from dpreduce._diagnose.reference.reductions import Host

from . import report
from .report import Target
from .settings import Settings

ELEMENTS = 30_000_000
NEAR_LIMIT, MANY_SEGMENTS, PREPARED, PREPARING = (
    "share of the limit",
    "many segments, over the better peer",
    "labels, over index_add_",
    "labels with their preparing, over index_add_",
)
BOUNDS = {NEAR_LIMIT: 0.85, MANY_SEGMENTS: 4, PREPARED: 3, PREPARING: 1.5}

# The shape, and the reduced axis.
LAYOUTS: dict[str, tuple[tuple[int, ...], Any]] = {
    "whole": ((-1,), None),
    "rows": ((-1, 3000), 1),
    "columns": ((-1, 3000), 0),
    "short rows": ((-1, 12), 1),
}


class Case(NamedTuple):
    title: str
    target: str | None
    hosts: tuple[Host, ...]
    """The inputs. `ours` gets them on the device."""
    ours: Callable[..., Any]
    peers: dict[str, Callable[[], Any]]
    exact: Callable[[], Any]


def _in_float64(function: Callable[..., Any], *hosts: Host) -> Callable[[], Any]:
    return lambda: function(*(h if h.dtype == bool else h.astype(np.float64) for h in hosts))


def _with_gaps(x: Host, weights: Host, layout: str) -> Iterator[Case]:
    shape, axis = LAYOUTS[layout]
    x, weights = x.reshape(shape), weights.reshape(shape)
    mask, target = weights > 0.1, NEAR_LIMIT if layout == "whole" else None
    gappy = np.where(mask, x, np.float32(np.nan))

    def case(title: str, spell: Callable[..., Any], *hosts: Host, **more_peers: Any) -> Case:
        peers = {"NumPy": functools.partial(spell, np, *hosts), **more_peers}
        exact = _in_float64(functools.partial(spell, np), *hosts)
        return Case(f"{title}, {layout}", target, hosts, functools.partial(spell, dr), peers, exact)

    for name in ("nanmean", "nanvar"):
        other = functools.partial(getattr(numbagg, name), gappy, axis=axis)
        yield case(name, lambda xp, x, n=name: getattr(xp, n)(x, axis), gappy, numbagg=other)
    for name in ("sum", "mean", "var"):
        yield case(
            f"{name} where", lambda xp, x, m, n=name: getattr(xp, n)(x, axis, where=m), x, mask
        )
    yield case("average", lambda xp, x, w: xp.average(x, axis, w), x, weights)
    yield case("vecdot", lambda xp, x, w: xp.vecdot(x, w, axis=axis or 0), x, weights)


def _by_offsets(x: Host, title: str, sizes: Host, target: str) -> Iterator[Case]:
    """No segment is empty, as reduceat would give it an element."""
    offsets = np.unique(np.minimum(np.cumsum([0, *sizes]), x.size))
    by, sizes = dr.Segments.from_offsets(offsets), np.diff(offsets)
    on_torch = functools.partial(torch.segment_reduce, offsets=torch.from_numpy(offsets))
    sums: dict[str, Callable[[Any], Any]] = {
        "NumPy": lambda x: np.add.reduceat(x[: offsets[-1]], offsets[:-1]),
        "PyTorch": lambda x: on_torch(torch.from_numpy(x), "sum").numpy(),
    }

    def variance(total: Callable[[Any], Any], x: Host) -> Any:
        """In the quickest way, which is not accurate."""
        return total(x * x) / sizes - (total(x) / sizes) ** 2

    for name, spell in (("sum", lambda total, x: total(x)), ("var", variance)):
        peers = {peer: functools.partial(spell, total, x) for peer, total in sums.items()}
        exact = _in_float64(functools.partial(spell, sums["NumPy"]), x)
        ours = functools.partial(getattr(dr, name), by=by)
        yield Case(f"{name}, {title}", target, (x,), ours, {**peers}, exact)


def _by_labels(x: Host, labels: Host, queue: dpctl.SyclQueue) -> Iterator[Case]:
    def index_add(x: Host) -> Any:
        rows = torch.from_numpy(x)
        return rows.new_zeros(256, 64).index_add_(0, torch.from_numpy(labels), rows).numpy()

    prepare = functools.partial(
        dr.Segments.from_labels, dpnp.asarray(labels, sycl_queue=queue), 256
    )
    prepared, title = prepare(), "sum, rows of 64 by 256 labels"
    peers: dict[str, Callable[[], Any]] = {"PyTorch": functools.partial(index_add, x)}
    rest = (peers, _in_float64(index_add, x))
    yield Case(title, PREPARED, (x,), lambda x: dr.sum(x, 0, by=prepared), *rest)
    yield Case(f"{title}, preparing", PREPARING, (x,), lambda x: dr.sum(x, 0, by=prepare()), *rest)


def cases(queue: dpctl.SyclQueue) -> Iterator[Case]:
    random = np.random.default_rng(0)
    x, weights = random.random((2, ELEMENTS), np.float32)
    for layout in LAYOUTS:
        yield from _with_gaps(x, weights, layout)
    for count, target in ((2000, NEAR_LIMIT), (2_000_000, MANY_SEGMENTS)):
        cuts = np.sort(random.choice(ELEMENTS, count - 1, replace=False))
        yield from _by_offsets(x, f"{count:,} segments", np.diff([0, *cuts, ELEMENTS]), target)
    zipf = np.minimum(random.zipf(2, ELEMENTS // 5), ELEMENTS // 10)
    yield from _by_offsets(x, "Zipf lengths", zipf, MANY_SEGMENTS)
    yield from _by_labels(x.reshape(-1, 64), random.integers(0, 256, ELEMENTS // 64), queue)


def _measure(case: Case, queue: dpctl.SyclQueue, rounds: int) -> report.Row:
    arrays = [dpnp.asarray(host, sycl_queue=queue) for host in case.hosts]
    np.testing.assert_allclose(dpnp.asnumpy(case.ours(*arrays)), case.exact(), 1e-5, 1e-12)
    reads = [launcher("plain_read", a, dpnp.empty_like(a, shape=1 << 20)) for a in arrays]
    times = take_turns(
        {
            "read": lambda: sample(lambda: [read() for read in reads]),
            "ours": waited(queue, lambda: case.ours(*arrays)),
            **{name: functools.partial(sample, call, True) for name, call in case.peers.items()},
        },
        rounds,
    )
    return {
        "case": case.title,
        "ms": 1e3 * statistics.median(times["ours"]),
        "of the limit": ratio(times["read"], times["ours"]),
        "x best peer": ratio(fastest(times, *case.peers), times["ours"]),
        **{f"{name}, reads": ratio(times[name], times["read"]) for name in case.peers},
    }


def run(queue: dpctl.SyclQueue, settings: Settings) -> None:
    rows: list[report.Row] = []
    figures: dict[str, dict[str, float]] = {target: {} for target in BOUNDS}
    for case in tqdm(cases(queue), "gaps", disable=None):
        if settings.wants(case.title):
            rows.append(row := _measure(case, queue, settings.rounds))
            if case.target:
                measure = "of the limit" if case.target == NEAR_LIMIT else "x best peer"
                figures[case.target][case.title] = row[measure]
    targets = [Target(name, bound, figures[name]) for name, bound in BOUNDS.items()]
    report.write(settings.folder / "gaps", queue.sycl_device.name, rows, targets, None)
