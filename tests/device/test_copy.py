"""The strided copy, behind awkward inputs and outputs."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dpreduce._api.call import copy
from dpreduce._plan.widening import Copy, widen

from ..arrays import get, put

WHOLE = (6, 8, 72)


@st.composite
def windows(draw, shape):
    """Slices that cut this shape out of WHOLE, some of them flipped."""
    starts = [draw(st.integers(0, whole - size)) for whole, size in zip(WHOLE, shape, strict=True)]
    window = tuple(slice(start, start + size) for start, size in zip(starts, shape, strict=True))
    return window, tuple(slice(None, None, draw(st.sampled_from([1, 1, 1, -1]))) for _ in shape)


@pytest.mark.parametrize("dtype", ["u1", "f2", "f4", "i8"])
@settings(max_examples=150)
@given(data=st.data())
def test_a_copy_fills_its_target_and_nothing_else(queue, dtype, data):
    shape = [data.draw(st.integers(1, size)) for size in WHOLE[:2]]
    shape.append(data.draw(st.sampled_from([1, 2, 3, 4, 8, 10, 16, 24, 64, 72])))
    (inside, flips), (place, place_flips) = data.draw(windows(shape)), data.draw(windows(shape))
    host = (np.arange(math.prod(WHOLE)) % 251 + 1).reshape(WHOLE).astype(dtype)
    expected = np.zeros_like(host)
    source, target = put(host, queue).get_array(), put(expected, queue).get_array()

    copy(source[inside][flips], target[place][place_flips])
    expected[place][place_flips] = host[inside][flips]
    np.testing.assert_array_equal(get(target), expected)


@pytest.mark.parametrize(
    ("row", "pitch", "alignment", "itemsize"),
    [(8, 16, 8, 8), (10, 16, 8, 4), (8, 18, 8, 4), (8, 16, 2, 2), (32, 64, 8, 4), (64, 128, 8, 8)],
)
def test_elements_are_as_wide_as_alignment_and_the_lanes_allow(row, pitch, alignment, itemsize):
    wide = widen(Copy((5, row), (pitch, 1), (row, 1), 2), alignment)
    assert (wide.shape, wide.itemsize) == ((5, 2 * row // itemsize), itemsize)
