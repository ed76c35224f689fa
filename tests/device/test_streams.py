"""Read as streams, every element counts exactly once, and no other does."""

import random

import numpy as np
import pytest

import dpreduce as dr
from dpreduce._diagnose.compare import check_reduction
from dpreduce._diagnose.reference.group_norm import group_norm_error
from dpreduce._diagnose.reference.reductions import random_data
from dpreduce._plan.device import Device
from dpreduce._plan.tuning import CPU_TUNING
from dpreduce._runtime.program import recorded_programs

from ..arrays import Guarded, get, put
from ..devices import planning_for

ONE_CORE = Device(1, 8192, 256 << 10, 16 << 20, True, CPU_TUNING)

# Each leaves something over: part of a tile, a strip or a line, or the last stretch of a stream.
SHAPES = {
    "row": ((3, 70_001), 1),
    "narrow columns": ((100_003, 3), 0),
    "a strip and a column": ((2, 9001, 17), 1),
    "wide columns": ((1100, 1001), 0),
    "all of local memory": ((35, 32_768), 0),
}


@pytest.fixture(autouse=True)
def on_one_core():
    with planning_for(ONE_CORE):
        yield


def assert_streams(function, *arguments, **options):
    with recorded_programs() as programs:
        function(*arguments, **options)
    assert programs[-1].plan.launches[0].access.reads_streams


@pytest.mark.parametrize("case", SHAPES)
@pytest.mark.parametrize(
    ("name", "dtype"), [("sum", "int32"), ("var", "float32"), ("var", "float16")]
)
def test_every_element_counts_once(queue, case, name, dtype):
    shape, axis = SHAPES[case]
    host = random_data(name, shape, dtype)
    x = Guarded(host, queue, 1, 101 if dtype == "int32" else np.nan).array
    assert_streams(getattr(dr, name), x, axis)
    check_reduction(name, x, axis)


@pytest.mark.parametrize("step", [-1, 3])
@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize(("name", "dtype"), [("sum", "int32"), ("std", "complex64")])
@pytest.mark.covering(2)
def test_spaced_elements(queue, step, axis, name, dtype):
    shape = (3, 60_003) if axis else (700, 333)
    x = put(random_data(name, shape, dtype), queue)[:, ::step]
    assert_streams(getattr(dr, name), x, axis)
    check_reduction(name, x, axis)


def test_the_first_of_equal_extremes_wins_across_streams(queue):
    host = np.zeros((20_000, 19), np.float32)
    places = np.random.default_rng(0).integers(len(host), size=(5, 19))
    np.put_along_axis(host, places, 1, axis=0)
    x = put(host, queue)
    assert_streams(dr.argmax, x, 0)
    np.testing.assert_array_equal(get(dr.argmax(x, 0)), places.min(0))


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize(("name", "value"), [("logsumexp", np.inf), ("std", np.nan), ("std", 3e37)])
def test_one_odd_element_in_any_stream(queue, axis, name, value):
    """It makes its tile be taken again, by another way."""
    host, draw = random_data(name, (37, 17_001), "float32"), random.Random(0)
    for row in host[::2]:
        row[draw.randrange(len(row))] = value
    x = put(host if axis else host.T.copy(), queue)
    assert_streams(getattr(dr, name), x, axis)
    check_reduction(name, x, axis)


@pytest.mark.parametrize(
    ("shape", "groups"), [((2, 18, 9001), 3), ((1, 1030, 131), 2), ((1, 5, 300_007), 1)]
)
@pytest.mark.parametrize("axis", [1, -1])
def test_group_norm_in_place(queue, shape, groups, axis):
    host = random_data("sum", shape, "float32") + 1e4
    weight, bias = random_data("sum", (2, shape[1]), "float32")
    x = Guarded(np.moveaxis(host, 1, axis).copy(), queue, 1, np.nan)
    arguments = (x.array, groups, put(weight, queue), put(bias, queue))
    assert_streams(dr.group_norm, *arguments, channel_axis=axis)
    dr.group_norm(*arguments, channel_axis=axis, out=x.array)
    assert group_norm_error(np.moveaxis(get(x.array), axis, 1), host, groups, weight, bias) < 1
    x.assert_guards_intact()
