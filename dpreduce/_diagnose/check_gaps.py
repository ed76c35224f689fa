"""The checks of the kernels for masks, gaps, weights and segments."""

import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import dpctl
import dpnp
import numpy as np

import dpreduce as dr

from .._api.arrays import Array, Shape
from .reference import gaps, reductions
from .reference.reductions import Host

# One function of each family of kernels.
_NAMES = (
    *("nansum", "prod", "nanmax", "all", "nanmean", "nanvar", "logsumexp"),
    *("vector_norm", "vecdot", "average", gaps.WEIGHTED_VARIANCE, "argmin"),
)

# Short, middling and long segments, the last in several pieces on any device.
_OFFSETS = np.cumsum([1, 3, 16, 40, 1, 700, 90_000])


class Case(NamedTuple):
    name: str
    dtype: str
    shape: Shape
    axis: int
    by: str | None = None
    """Either "offsets" or "labels", if there are segments."""

    def __str__(self) -> str:
        how = f"by {self.by}" if self.by else "with gaps"
        return f"{self.name} {self.dtype} {self.shape}, axis {self.axis}, {how}"

    def segments(self) -> tuple[dr.Segments | None, list[Host] | None]:
        """Also the places of each."""
        if self.by == "labels":
            labels = np.random.default_rng(0).integers(-1, 3, self.shape[self.axis])
            return dr.Segments.from_labels(labels, 3), gaps.places_of_labels(labels, 3)
        if self.by == "offsets":
            return dr.Segments.from_offsets(_OFFSETS), gaps.places_of_offsets(_OFFSETS)
        return None, None

    @property
    def options(self) -> dict[str, Any]:
        return {"nanmax": {"initial": 0}, "vector_norm": {"ord": 3}}.get(self.name, {})

    def call(self, arrays: Sequence[Array], mask: Array) -> Array:
        """`arrays` has two, of which some functions take only the first."""
        selection = {"by": self.segments()[0]} | ({"where": mask} if self.has_mask else {})
        return apply(self.name, arrays[: self.inputs], self.axis, **selection, **self.options)

    @property
    def inputs(self) -> int:
        return 2 if self.name in gaps.OF_TWO else 1

    @property
    def has_mask(self) -> bool:
        return self.name not in ("vecdot", "argmin")


def apply(name: str, arrays: Sequence[Array], axis: Any, **options: Any) -> Array:
    """Calls what the reference knows by this name."""
    if name == gaps.WEIGHTED_VARIANCE:
        return dr.moments(arrays[0], axis, weights=arrays[1], **options).var()
    if name == "average":
        return dr.average(arrays[0], axis, arrays[1], **options)
    return getattr(dr, name)(*arrays, axis, **options)


def cases(has_float64: bool) -> Iterator[Case]:
    """Every pattern of every family; the dtypes take turns."""
    dtypes = itertools.cycle(reductions.REALS[: 2 + has_float64])
    for name, dtype in zip(_NAMES, dtypes, strict=False):
        if name != "argmin":
            yield Case(name, dtype, (3, 1_250_003), 1)
            yield Case(name, dtype, (9001, 67), 0)
            yield Case(name, dtype, (301, 3), 1)
        yield Case(name, dtype, (100_003,), 0, "offsets")
    yield Case("nanvar", "float32", (9001, 35), 0, "labels")
    yield Case("argmin", "int16", (9001,), 0, "labels")


def check_case(queue: dpctl.SyclQueue, case: Case) -> dr.Explanation:
    """Rows are taken upside down, which gives long ones a second launch on the CPU too."""
    random = np.random.default_rng(0)
    x = reductions.random_data(case.name, case.shape, case.dtype)
    if case.name in gaps.NAN_FUNCTIONS:
        x[random.random(case.shape) < 0.1] = np.nan
    hosts = [x, random.random(case.shape).astype(case.dtype), random.random(case.shape) < 0.8]
    *arrays, mask = (dpnp.asarray(host, sycl_queue=queue)[::-1] for host in hosts)
    *hosts, where = (host[::-1] for host in hosts)
    del hosts[case.inputs :]
    run = functools.partial(case.call, arrays, mask)
    selection = (case.axis, where if case.has_mask else True, case.segments()[1])
    found = dpnp.asnumpy(run())
    gaps.assert_matches_with_gaps(found, case.name, hosts, *selection, **case.options)
    return dr.explain(run)
