"""Seeded random calls on every plan, with extreme magnitudes, in poisoned and fenced memory."""

import itertools
import random

import numpy as np
import pytest

import dpreduce as dr
from dpreduce._diagnose.reference.group_norm import group_norm_error
from dpreduce._diagnose.reference.reductions import (
    DTYPES,
    FUNCTIONS,
    REALS,
    assert_matches,
    dtypes_for,
    expected,
    random_data,
    takes,
)
from dpreduce._runtime.compat import tensor

from ..devices import planning_for
from ..random_cases import draw_device, draw_shape, stretched, to_host

PAIRS = [pair for pair in itertools.product(FUNCTIONS, DTYPES) if takes(*pair)]
QUICK_PAIRS = [("sum", "complex64"), ("std", "float32"), ("argmin", "int16"), ("mean", "uint8")]


def run_reduction(arenas, name, dtype, seed):
    draw = random.Random(f"{name} {dtype} {seed}")
    shape = draw_shape(draw, draw.randint(1, 6))
    values = random_data(name, shape, dtype, seed)
    if values.dtype.kind in "fc" and name != "prod":
        room = {2: 8, 4: 112, 8: 1005}[np.finfo(dtype).bits // 8]
        values = stretched(values, draw, room - 20 * (name == "sum" and room > 20))
        if draw.random() < 0.15 and values.dtype.kind == "f":
            values.flat[draw.randrange(values.size)] = draw.choice([np.nan, np.inf, -np.inf])
    some = tuple(axis for axis in range(len(shape)) if draw.random() < 0.5)
    where = (draw.choice([None, some, some, some]), draw.random() < 0.3)
    x, device = arenas[0].place(values, draw, broadcast=name != "prod"), draw_device(draw)
    if device and dtype in ("float64", "complex128"):
        device = device._replace(has_float64=True)
    has_float64 = x.device.sycl_device.has_aspect_fp64 and (not device or device.has_float64)
    parts, out = ("min", "max") if name == "minmax" else (name,), None
    if name != "minmax" and draw.random() < 0.5:
        with np.errstate(all="ignore"):
            like, result_dtype, _ = expected(name, x.host, *where, has_float64)
        out = arenas[1].place(np.ones(np.shape(like), result_dtype), draw)

    with planning_for(device):
        options = {"out": out.device} if out else {}
        found = getattr(dr, name)(x.device, where[0], keepdims=where[1], **options)
    for result, part in zip(found if name == "minmax" else [found], parts, strict=True):
        assert_matches(to_host(result), part, x.host, *where, has_float64)
    x.assert_unchanged()
    if out:
        out.assert_nothing_else_changed()


def run_group_norm(arenas, dtype, seed):
    draw = random.Random(f"{dtype} {seed}")
    shape = draw_shape(draw, draw.randint(2, 5))
    groups = draw.choice([n for n in range(1, shape[1] + 1) if shape[1] % n == 0])
    room = {"float16": 8, "float32": 112, "float64": 480}[dtype]  # The reference squares float64.
    values = stretched(random_data("sum", shape, dtype, seed), draw, room)
    axis, activation = draw.choice([1, -1]), draw.choice([None, None, "relu", "silu", "gelu"])
    x = arenas[0].place(np.moveaxis(values, 1, axis), draw, broadcast=True)
    out = arenas[1].place(np.ones_like(x.host), draw) if draw.random() < 0.6 else None
    weight, bias = np.random.default_rng(seed).standard_normal((2, shape[1])).astype(dtype)
    parameters = (tensor.asarray(p, sycl_queue=x.device.sycl_queue) for p in (weight, bias))
    options = {"activation": activation, "channel_axis": axis, "out": out and out.device}
    with planning_for(draw_device(draw)):
        y = dr.group_norm(x.device, groups, *parameters, **options)
    y, host = (np.moveaxis(array, axis, 1) for array in (to_host(y), x.host))
    assert group_norm_error(y, host, groups, weight, bias, activation=activation) < 1
    x.assert_unchanged()
    if out:
        out.assert_nothing_else_changed()


def run_cases(queue, arenas, name, dtype, count):
    if dtype not in dtypes_for(queue.sycl_device.has_aspect_fp64):
        pytest.skip("the device has no float64")
    for seed in range(count):
        print("seed", seed)
        if name == "group_norm":
            run_group_norm(arenas, dtype, seed)
        else:
            run_reduction(arenas, name, dtype, seed)


@pytest.mark.parametrize(("name", "dtype"), [*QUICK_PAIRS, ("group_norm", "float32")])
@pytest.mark.parametrize("count", [20, pytest.param(45, marks=pytest.mark.soak)])
def test_a_few(queue, arenas, name, dtype, count):
    run_cases(queue, arenas, name, dtype, count)


@pytest.mark.soak
@pytest.mark.parametrize(("name", "dtype"), [*PAIRS, *(("group_norm", real) for real in REALS)])
def test_ten_thousand(queue, arenas, name, dtype):
    run_cases(queue, arenas, name, dtype, 700 if name == "group_norm" else 39)
