"""Shapes, views, axes, alignment and `out`, on every kind of plan."""

import itertools
import math

import dpnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dpreduce as dr
from dpreduce._diagnose.compare import check_reduction
from dpreduce._diagnose.reference.reductions import (
    FUNCTIONS,
    assert_matches,
    dtypes_for,
    random_data,
)

from ..arrays import Guarded, get, need_memory, put, views
from ..devices import EVERY_DEVICE, planning_for

# Between them: states of one word and of several, positions, and two outputs.
SAMPLE = [("sum", "int32"), ("var", "float32"), ("argmax", "float16"), ("minmax", "int8")]
SIZES = [1, 2, 3, 5, 8, 15, 16, 17, 33, 100, 255, 256, 257, 1025, 8193, 70001]


@st.composite
def shapes(draw, most):
    shape = []
    for _ in range(draw(st.integers(1, 5))):
        shape.append(draw(st.sampled_from([n for n in SIZES if n * math.prod(shape) <= most])))
    return tuple(draw(st.permutations(shape)))


def axes_of(draw, dimensions):
    return draw(st.none() | st.lists(st.integers(0, dimensions - 1), unique=True).map(tuple))


@pytest.mark.parametrize("device", EVERY_DEVICE)
@pytest.mark.parametrize(("name", "dtype"), SAMPLE)
@settings(max_examples=50)
@given(data=st.data(), shape=shapes(150_000), keepdims=st.booleans())
@pytest.mark.covering(1)
def test_any_view_on_any_plan(queue, device, name, dtype, data, shape, keepdims):
    x = data.draw(views(shape, lambda s: random_data(name, s, dtype), queue))
    with planning_for(EVERY_DEVICE[device]):
        check_reduction(name, x, axes_of(data.draw, len(shape)), keepdims)


@pytest.mark.parametrize("device", EVERY_DEVICE)
@given(
    data=st.data(), shape=shapes(150_000), offsets=st.tuples(st.integers(0, 9), st.integers(0, 9))
)
def test_every_plan_stays_inside_its_arrays(queue, device, data, shape, offsets):
    host, axis = random_data("sum", shape, "float16"), axes_of(data.draw, len(shape))
    source = Guarded(host, queue, offsets[0], np.nan)
    target = Guarded(np.asarray(host.max(axis)) * np.float16("nan"), queue, offsets[1], 77)
    with planning_for(EVERY_DEVICE[device]):
        assert dr.mean(source.array, axis, out=target.array) is target.array
    assert_matches(get(target.array), "mean", host, axis)
    target.assert_guards_intact()


@pytest.mark.parametrize("name", ["sum", "argmin"])
@pytest.mark.parametrize(
    "view",
    [
        lambda a, _: a[::-1, :, ::-1],
        lambda a, _: a.transpose(2, 0, 3, 1),
        lambda a, _: a[1:, ::2, :, 3:40],
        lambda a, xp: xp.broadcast_to(a[:1, :, :1], a.shape),
        lambda a, xp: xp.asfortranarray(a),
    ],
    ids=["flipped", "transposed", "sliced", "broadcast", "fortran"],
)
@pytest.mark.covering(1)
def test_every_axis_subset(queue, any_plan, name, view):
    x = view(put(random_data(name, (5, 18, 7, 43), "int32"), queue), dpnp)
    for count in range(5):
        for axes in itertools.combinations(range(4), count):
            check_reduction(name, x, axes)


@pytest.mark.parametrize(
    ("name", "dtype", "step"),
    [
        *(("argmin", "int8", step) for step in (-1, 2, 3, 6, 7, 8)),
        *(("sum", "complex128", step) for step in (-1, 1, 3, 4)),
    ],
)
def test_lanes_a_small_step_apart(queue, name, dtype, step):
    if dtype not in dtypes_for(queue.sycl_device.has_aspect_fp64):
        pytest.skip("the device has no float64")
    x = put(random_data(name, (41, 1001 * abs(step)), dtype), queue)[:, ::step]
    for axis in (0, 1):
        check_reduction(name, x, axis)


@pytest.mark.parametrize("device", ["own", "small cpu", "small gpu"])
@pytest.mark.parametrize("shape", [(70, 3, 2), (999, 1500, 3), (2, 130, 45, 13)], ids=str)
@pytest.mark.covering(1)
def test_short_runs_as_grouped_columns(queue, device, shape):
    x, axes = put(random_data("var", shape, "float32"), queue), (-3, -1)
    with planning_for(EVERY_DEVICE[device]):
        assert "_columns_" in dr.explain(lambda: dr.var(x, axes)).launches[0].kernel
        check_reduction("var", x, axes)
        check_reduction("argmin", x, axes)


@pytest.mark.parametrize("rows", [9, 17, 31, 45])
def test_columns_that_end_within_a_tile(queue, rows):
    for name in ("var", "argmin"):
        check_reduction(name, put(random_data(name, (30, rows, 37), "float32"), queue), 1)


@pytest.mark.parametrize("device", ["own", "Arc B580"])
@pytest.mark.parametrize(
    ("name", "view", "axes"),
    [
        ("var", lambda a: a, (0, 2)),
        ("var", lambda a: a[:, ::-1, ::-1], (0, 2)),
        ("sum", lambda a: a.reshape(-1, 2, 3, 5, 3, 7), (0, 2, 4)),
        ("argmax", lambda a: a.reshape(-1, 15).T, None),
    ],
)
def test_short_axes_are_left_to_the_merge(queue, device, name, view, axes):
    x = view(put(random_data(name, (2003, 6, 5, 21), "float32"), queue))
    with planning_for(EVERY_DEVICE[device]):
        launches = dr.explain(getattr(dr, name), x, axes).launches
        assert [launch.kernel.split("_")[1] for launch in launches] == ["columns", "merge"]
        check_reduction(name, x, axes)


def test_many_axes_that_do_not_coalesce(queue, any_plan):
    x = put(random_data("sum", (2,) * 16, "int32"), queue)
    check_reduction("sum", x, tuple(range(0, 16, 2)))
    check_reduction("argmax", x.transpose(), None)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_no_dimensions_and_no_results(queue, name):
    check_reduction(name, put(np.float32(2.5), queue))
    check_reduction(name, put(np.ones((0, 4), np.float32), queue), 1)


@given(data=st.data(), shape=shapes(20_000), keepdims=st.booleans())
def test_out_with_any_strides(queue, any_plan, data, shape, keepdims):
    host, axis = random_data("sum", shape, "int32"), axes_of(data.draw, len(shape))
    expected = host.sum(axis, keepdims=keepdims)
    out = data.draw(views(expected.shape, lambda s: np.zeros(s, np.int64), queue, broadcast=False))
    dr.sum(put(host, queue), axis, keepdims=keepdims, out=out)
    np.testing.assert_array_equal(get(out), expected)


def test_out_that_is_part_of_x(queue, any_plan):
    x = put([[1, 2], [3, 4]], queue, np.int64)
    dr.sum(x, 1, out=x[1])
    assert get(x).tolist() == [[1, 2], [3, 7]]

    host = random_data("sum", (3000, 3000), "int64")
    x = put(host, queue)
    dr.sum(x, 1, out=x[-1])
    np.testing.assert_array_equal(get(x[-1]), host.sum(1))


def test_more_than_2_to_the_31_elements(queue, any_plan):
    size = 2**31 + 2**20
    need_memory(queue, size, copies=2)
    x = dpnp.ones(size, dtype=np.int8, sycl_queue=queue)
    x[-2] = 3
    assert int(dr.sum(x)) == size + 2
    assert int(dr.argmax(x)) == size - 2
    assert get(dr.sum(x.reshape(-1, 4), 0)).tolist() == [size // 4 + 2 * (i == 2) for i in range(4)]
    assert get(dr.argmax(x.reshape(-1, 4096), 0)[-3:]).tolist() == [0, size // 4096 - 1, 0]
    assert get(dr.max(x.reshape(-1, 4096), 1)[-2:]).tolist() == [1, 3]
    assert get(dr.max(x.reshape(-1, 16)[:, -2:], 1)[-2:]).tolist() == [1, 3]
    assert float(dr.var(x)) == pytest.approx(4 / size, rel=1e-5)
