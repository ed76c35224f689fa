"""Any byte but zero is true, as in NumPy."""

import numpy as np
import pytest

import dpreduce as dr
from dpreduce._diagnose.reference.reductions import FUNCTIONS, assert_matches
from dpreduce._runtime.compat import tensor

from ..arrays import get, put

BYTES = np.uint8([2, 0, 255, 1])


def as_booleans(host, queue):
    return tensor.usm_ndarray(host.shape, bool, buffer=put(host, queue).get_array().usm_data)


def test_four_bytes(queue):
    x = as_booleans(BYTES, queue)
    assert (int(dr.sum(x)), float(dr.mean(x)), int(dr.argmax(x))) == (3, 0.75, 0)
    assert float(dr.moments(x).mean) == 0.75
    assert [get(end).view("u1") for end in dr.minmax(x[::2])] == [1, 1]


@pytest.mark.both_generations
@pytest.mark.parametrize("dtype", ["i1", "u8", "f2", "f4", "c8"])
def test_they_are_cast_as_ones(queue, dtype):
    x = as_booleans(BYTES, queue)
    assert (get(dr.sum(x, dtype=dtype)), get(dr.prod(x[::2], dtype=dtype))) == (3, 1)


@pytest.mark.parametrize("name", [name for name in FUNCTIONS if name != "minmax"])
@pytest.mark.parametrize(("shape", "axis"), [((9001,), 0), ((301, 37), 0), ((70, 3), 1)], ids=str)
@pytest.mark.covering(1)
def test_every_function(queue, any_plan, name, shape, axis):
    host = np.random.default_rng(0).integers(name in ("prod", "min"), 256, shape, np.uint8)
    found = get(getattr(dr, name)(as_booleans(host, queue), axis))
    assert found.dtype != bool or found.view("u1").max() <= 1
    has_float64 = queue.sycl_device.has_aspect_fp64
    assert_matches(found, name, host != 0, axis, has_float64=has_float64)


TALLY = dr.Reduction(
    lambda a, b: (a[0] + b[0], a[1] + b[1], a[2] ^ b[2]),
    (0, 0, False),
    map=lambda flag, byte: (flag.astype("i4"), (~flag).astype("i4") + byte, flag),
)


def test_a_users_operator_gets_true_booleans_and_whole_bytes(queue, any_plan):
    host = np.resize(BYTES, (301, 37))
    flags = host != 0
    for axis in (None, 0, 1):
        found = TALLY(as_booleans(host, queue), put(host, queue), axis=axis)
        wanted = (flags.sum(axis), (~flags).sum(axis) + host.sum(axis), flags.sum(axis) % 2)
        np.testing.assert_array_equal([get(part) for part in found], wanted)
