"""The width and the rounding of users' operators."""

import dpnp
import numpy as np
import pytest

import dpreduce as dr
from dpreduce._diagnose.reference.reductions import DTYPES, random_data

from ..arrays import get, need_memory, put
from ..devices import GPUS, planning_for

SUM = dr.Reduction(np.add, 0)


def add_fields(a, b):
    return tuple(p + q for p, q in zip(a, b, strict=True))


def assert_same(found, expected):
    np.testing.assert_array_equal(get(found), expected, strict=True)


def test_adding_booleans_counts_them(queue):
    positives = dr.Reduction(np.add, 0, map=lambda x: x > 0)
    assert_same(positives(put(np.ones(300), queue, "f4")), np.int64(300))


def test_narrow_integers_do_not_wrap_around(queue):
    assert_same(SUM(put([200, 100], queue, "u1")), np.uint64(300))


@pytest.mark.parametrize(
    "dtype",
    [
        pytest.param(d, marks=[pytest.mark.soak] * (d not in "int16 float16 complex64"))
        for d in DTYPES
    ],
)
def test_a_sum_is_like_the_built_in(queue, dtype):
    x = put(random_data("sum", (3, 20_001), dtype), queue)
    found, expected = get(SUM(x, axis=1)), get(dr.sum(x, 1))
    assert found.dtype == expected.dtype
    if found.dtype.kind in "iu":
        np.testing.assert_array_equal(found, expected)
    else:
        np.testing.assert_allclose(found, expected, 4 * np.finfo(found.dtype).eps)


@pytest.mark.parametrize(
    "combine",
    [
        lambda a, b: b + a,
        lambda a, b: sum((a, b)),
        lambda a, b: a.astype(np.int64) + b,
        lambda a, b: np.add(a, b).astype(a.dtype),
    ],
)
def test_other_ways_to_write_a_sum_or_to_narrow_it(queue, combine):
    """Each must give what it says, whether or not it is taken for a sum."""
    host = np.full(300, 100, np.int8)
    found = get(dr.Reduction(combine, 0)(put(host, queue)))
    assert found == host.sum(dtype=found.dtype)


def test_finalize_sees_the_wide_value(queue):
    mean = dr.Reduction(
        add_fields, (0, 0), map=lambda x, w: (x * w, w), finalize=lambda s: s[0] / s[1]
    )
    x = put([300, 300], queue, "f2")
    assert dr.explain(mean, x, x).state_dtypes == (np.float32, np.float32)
    assert_same(mean(x, x), np.float32(300))


def test_a_numpy_scalar_pins_its_field(queue):
    pinned = dr.Reduction(add_fields, (np.uint8(0), 0, np.False_), map=lambda x: (x, x, x > 0))
    found = pinned(put([200, 100], queue, "u1"))
    for field, expected in zip(found, (np.uint8(44), np.uint64(300), np.True_), strict=True):
        assert_same(field, expected)


def test_a_negative_identity_has_all_its_high_bits_set(queue):
    assert_same(dr.Reduction(np.bitwise_and, -1)(put([14, 7], queue, "u1")), np.uint8(6))


# The condition hides the sum, so that it is rounded as any other operator is.
PLAIN_SUM = dr.Reduction(lambda a, b: np.where(a > b, a + b, b + a), 0, commutative=True)
ORDERED_SUM = dr.Reduction(lambda a, b: np.where(a > b, a + b, b + a), 0)

LONG_VIEWS = {
    "whole": ((2**24,), (), None),
    "narrow": ((2**23, 4), (slice(None), slice(2)), None),
    "columns": ((2**19, 32), (), 0),
    "narrow columns": ((2**23, 2), (), 0),
    "short runs": ((2**18, 16, 5), (Ellipsis, slice(3)), (0, 2)),
    "gathered": ((2**20, 40), (slice(None), slice(None, None, 11)), 0),
}


@pytest.mark.parametrize("view", LONG_VIEWS)
@pytest.mark.parametrize("device", ["own", "Arc B580"])
@pytest.mark.parametrize(
    ("operator", "bound"),
    [(SUM, 1e-6), (PLAIN_SUM, 2e-6), (ORDERED_SUM, 2e-6)],
    ids=["sum", "free", "ordered"],
)
@pytest.mark.covering(1)
def test_rounding_does_not_grow_with_length(queue, view, device, operator, bound):
    """Equal terms round the same way at every step of a chain."""
    shape, slices, axis = LONG_VIEWS[view]
    x = dpnp.full(shape, 0.1, dtype="f4", sycl_queue=queue)[slices]
    with planning_for(GPUS.get(device)):
        found = get(operator(x, axis=axis))
    np.testing.assert_allclose(found, x.size // found.size * float(np.float32(0.1)), bound)


@pytest.mark.soak
@pytest.mark.parametrize("operator", [SUM, PLAIN_SUM], ids=["sum", "free"])
def test_a_very_long_narrow_view(queue, operator):
    need_memory(queue, 2_400_000_000)
    x = dpnp.full((150_000_000, 4), 0.1, dtype="f4", sycl_queue=queue)[:, :2]
    np.testing.assert_allclose(get(operator(x)), x.size * float(np.float32(0.1)), 1e-6)
