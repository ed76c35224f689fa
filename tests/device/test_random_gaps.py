"""Seeded random calls with masks, gaps, weights and segments, in poisoned and fenced memory."""

import itertools
import math
import random

import numpy as np
import pytest

import dpreduce as dr
from dpreduce._diagnose.check_gaps import apply
from dpreduce._diagnose.reference.gaps import (
    NAN_FUNCTIONS,
    OF_TWO,
    assert_matches_with_gaps,
    places_of_labels,
    places_of_offsets,
)
from dpreduce._diagnose.reference.reductions import (
    DTYPES,
    FUNCTIONS,
    dtypes_for,
    random_data,
    takes,
)

from ..arena import Arena
from ..devices import MINIATURES, planning_for
from ..random_cases import draw_device, draw_shape, stretched, to_host

NAMES = [*(f for f in FUNCTIONS if f != "minmax"), *NAN_FUNCTIONS, *OF_TWO, "vector_norm"]
PAIRS = [pair for pair in itertools.product(NAMES, DTYPES) if takes(*pair)]
QUICK = ["nanvar", "nanmean", "sum", "average"]
MOST_RESULTS = 1500  # The reference takes them one by one.


@pytest.fixture(scope="module")
def three_arenas(queue, arenas):
    with Arena(queue) as third:
        yield (*arenas, third)


def draw_segments(draw, rng, size, may_be_empty):
    """Of like lengths, or of very unlike ones. Also the places of each."""
    n = draw.choice([1, 2, 7, 40, size // 3 + 1])
    shares = rng.dirichlet(np.full(n, draw.choice([0.1, 1, 30])))
    labels = rng.choice(n, size, p=shares)
    if draw.random() < 0.4:
        labels[1:][rng.random(size - 1) < 0.1] = -1
    if not may_be_empty:
        used, labels[labels >= 0] = np.unique(labels[labels >= 0], return_inverse=True)
        n = len(used)
    if draw.random() < 0.5:
        return dr.Segments.from_labels(labels, n), places_of_labels(labels, n)
    offsets = np.cumsum([0, *np.bincount(labels[labels >= 0], minlength=n)])
    offsets += draw.randint(0, size - offsets[-1])
    return dr.Segments.from_offsets(offsets), places_of_offsets(offsets)


def draw_values(draw, rng, name, shape, dtype):
    values = random_data(name.removeprefix("nan"), shape, dtype, draw.randrange(1000))
    if values.dtype.kind in "fc" and not name.endswith("prod"):
        room = {2: 8, 4: 112, 8: 1005}[np.finfo(dtype).bits // 8]
        values = stretched(values, draw, room - 20 * (room > 20))
    if values.dtype.kind in "fc" and name in NAN_FUNCTIONS:
        values[rng.random(shape) < draw.choice([0.1, 0.9, 0.999])] = np.nan
    return values


def draw_second(draw, rng, name, shape, dtype):
    if name == "vecdot":
        return draw_values(draw, rng, name, shape, dtype)
    real = np.finfo(dtype).dtype if np.dtype(dtype).kind in "fc" else np.dtype(np.float32)
    weights = rng.random(shape) ** draw.choice([1, 8]) * (rng.random(shape) < 0.9)
    exponent = draw.choice([0, 90, -90]) * (real.itemsize > 2)
    return (weights * 2.0**exponent).astype(real)


def run_case(arenas, name, dtype, seed):
    draw = random.Random(f"{name} {dtype} {seed}")
    rng = np.random.default_rng(draw.randrange(2**32))
    is_extreme = name.endswith(("min", "max"))
    has_segments = name.startswith("arg") or draw.random() < 0.5
    while True:
        shape = draw_shape(draw, draw.choice([1, 2, 2, 3, 4]), 5)
        axis = draw.randrange(len(shape))
        options, places = {}, None
        if has_segments:
            may_be_empty = not name.startswith("arg")
            options["by"], places = draw_segments(draw, rng, shape[axis], may_be_empty)
        elif name != "vecdot":
            axis = tuple(i for i in range(len(shape)) if i == axis or draw.random() < 0.4)
        kept = math.prod(np.delete(shape, axis))
        if kept * len(places or [0]) <= MOST_RESULTS and math.prod(shape) > 30:
            break

    values, mask = draw_values(draw, rng, name, shape, dtype), None
    is_optional = has_segments or name in (*NAN_FUNCTIONS, *OF_TWO)
    if not name.startswith(("arg", "vecdot")) and (not is_optional or draw.random() < 0.5):
        sizes = [1 if draw.random() < 0.15 else n for n in shape]
        mask = arenas[1].place(rng.random(sizes) < draw.choice([0.01, 0.5, 0.95]), draw)
        options["where"] = mask.device
        if values.dtype.kind in "fc":
            hidden = draw.choice([np.nan, np.inf, np.finfo(dtype).max])
            values[~np.broadcast_to(mask.host, shape)] = hidden
    placed = [arenas[0].place(values, draw)]
    if name in OF_TWO:
        placed.append(arenas[2].place(draw_second(draw, rng, name, shape, dtype), draw))

    extra = {}
    needs_initial = is_extreme and (mask or has_segments) and not name.startswith("arg")
    if needs_initial or (name.endswith(("sum", "prod")) and draw.random() < 0.3):
        extra["initial"] = 3
    if name.endswith(("var", "std")):
        extra["correction"] = draw.choice([0, 1])
    if name == "vector_norm":
        extra["ord"] = draw.choice([-np.inf, -2.5, 0, 0.5, 1, 2, 3, 1000, np.inf])
    device = draw.choice([draw_device(draw), *MINIATURES.values()])
    if device and dtype in ("float64", "complex128"):
        device = device._replace(has_float64=True)
    with planning_for(device):
        found = to_host(apply(name, [one.device for one in placed], axis, **options, **extra))
    has_float64 = placed[0].device.sycl_device.has_aspect_fp64 and (
        not device or device.has_float64
    )
    hosts, where = [one.host for one in placed], mask.host if mask else True
    assert_matches_with_gaps(
        found, name, hosts, axis, where, places, has_float64=has_float64, **extra
    )
    for one in placed:
        one.assert_unchanged()


def run_cases(queue, arenas, name, dtype, count):
    if dtype not in dtypes_for(queue.sycl_device.has_aspect_fp64):
        pytest.skip("the device has no float64")
    for seed in range(count):
        print("seed", seed)
        run_case(arenas, name, dtype, seed)


@pytest.mark.parametrize("name", QUICK)
def test_the_commonest(queue, three_arenas, name):
    run_cases(queue, three_arenas, name, "float32", 20)


@pytest.mark.parametrize(("name", "dtype"), PAIRS)
@pytest.mark.covering(1)
def test_every_function_and_dtype(queue, three_arenas, name, dtype):
    run_cases(queue, three_arenas, name, dtype, 3)
