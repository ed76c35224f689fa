"""Order, state, broadcasting and outputs of users' operators."""

import functools
import math
from typing import NamedTuple

import dpnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dpreduce as dr
from dpreduce._diagnose.reference.reductions import random_data
from dpreduce._runtime.compat import tensor

from ..arrays import get, put, views
from ..devices import EVERY_DEVICE, planning_for
from .test_reduction_shapes import axes_of, shapes


def compose(f, g):
    return f[0] * g[0], f[1] * g[0] + g[1]


def to_step(i, a, b):
    """Odd factors lose nothing to wrap-around, so any slip in order or position shows."""
    return a | 1, b + i.astype(np.uint32)


CHAIN = dr.Reduction(compose, (1, 0), map=to_step, indexed=True)
FINGERPRINT = dr.Reduction(
    np.add, 0, map=lambda i, a, b: (i + 1) * a + b, commutative=True, indexed=True
)


def as_rows(host, axes):
    axes = range(host.ndim) if axes is None else sorted(axes)
    kept = [axis for axis in range(host.ndim) if axis not in axes]
    return host.transpose(*kept, *axes).reshape(*(host.shape[axis] for axis in kept), -1)


def assert_chained(found, hosts, axes):
    a, b = (as_rows(host, axes) for host in hosts)
    a, b = to_step(np.arange(a.shape[-1]), a, b)
    # Each offset is scaled by all the factors after it.
    later = np.cumprod(np.insert(a[..., :0:-1], 0, 1, -1), -1, np.uint32)[..., ::-1]
    np.testing.assert_array_equal(get(found[0]), a.prod(-1, np.uint32))
    np.testing.assert_array_equal(get(found[1]), (b * later).sum(-1, np.uint32))


def two_inputs(data, shape, queue):
    """The second is often broadcast, in any of the ways that NumPy allows."""
    other = tuple(data.draw(st.sampled_from([size, size, 1])) for size in shape)
    other = other[data.draw(st.sampled_from([0, 0, 1])) :]
    fills = (functools.partial(random_data, "sum", dtype="uint32", seed=seed) for seed in (0, 1))
    arrays = [
        data.draw(views(s, fill, queue)) for s, fill in zip((shape, other), fills, strict=True)
    ]
    return arrays, np.broadcast_arrays(*map(get, arrays))


@pytest.mark.parametrize("device", EVERY_DEVICE)
@settings(max_examples=30)
@given(data=st.data(), shape=shapes(80_000))
def test_order_is_that_of_a_sequential_fold(queue, device, data, shape):
    arrays, hosts = two_inputs(data, shape, queue)
    axes = axes_of(data.draw, len(shape))
    with planning_for(EVERY_DEVICE[device]):
        found = CHAIN(*arrays, axis=axes)
    assert_chained(found, hosts, axes)


@pytest.mark.parametrize("device", ["own", "Arc B580"])
@pytest.mark.parametrize(
    ("shape", "axes"), [((100_003, 11), None), ((3001, 3, 3, 41), (0, 1, 3)), ((999, 77, 17), None)]
)
def test_order_holds_where_a_transposed_array_is_read_by_columns(queue, device, shape, axes):
    host = random_data("sum", shape, "uint32")
    x = put(host, queue).transpose()[::-1]
    with planning_for(EVERY_DEVICE[device]):
        assert "_columns_" in dr.explain(CHAIN, x, x, axis=axes).launches[0].kernel
        assert_chained(CHAIN(x, x, axis=axes), [host.T[::-1]] * 2, axes)


@pytest.mark.parametrize("device", ["own", "small gpu", "small cpu"])
@given(data=st.data(), shape=shapes(80_000))
def test_positions_survive_a_free_order(queue, device, data, shape):
    arrays, hosts = two_inputs(data, shape, queue)
    axes = axes_of(data.draw, len(shape))
    with planning_for(EVERY_DEVICE[device]):
        found = FINGERPRINT(*arrays, axis=axes)
    a, b = (as_rows(host, axes) for host in hosts)
    np.testing.assert_array_equal(get(found), (np.arange(1, a.shape[-1] + 1) * a + b).sum(-1))


def test_two_matrices_far_apart_among_identities(queue, any_plan):
    def multiply(m, n):
        return tuple(m[i] * n[j] + m[i + 1] * n[j + 2] for i in (0, 2) for j in (0, 1))

    host = np.tile(np.int32([1, 0, 0, 1]), (1_000_000, 1))
    host[5], host[-777] = (1, 1, 0, 1), (1, 0, 1, 1)
    product = dr.Reduction(multiply, (1, 0, 0, 1))(*put(host, queue).T)
    assert list(map(int, product)) == [2, 1, 1, 1]


FIVE_MORE = {
    "sum": dr.Reduction(np.add, 5),
    "other": dr.Reduction(lambda a, b: a - -b, 5, commutative=True),
}


@pytest.mark.parametrize("device", EVERY_DEVICE)
@pytest.mark.parametrize("kind", FIVE_MORE)
@pytest.mark.covering(1)
def test_an_identity_that_is_not_neutral_counts_once(queue, device, kind):
    with planning_for(EVERY_DEVICE[device]):
        for shape, axis in [((0,), 0), ((3,), 0), ((300_001,), 0), ((5000, 3), 0), ((999, 40), 0)]:
            x = dpnp.ones(shape, dtype=np.int32, sycl_queue=queue)
            assert (get(FIVE_MORE[kind](x, axis=axis)) == shape[0] + 5).all()


class Peak(NamedTuple):
    value: float
    count: int
    seen_nan: bool


def test_a_named_state_of_mixed_dtypes(queue):
    def combine(a, b):
        value = np.fmax(a.value, b.value)
        return (
            value,
            (a.value == value) * a.count + (b.value == value) * b.count,
            a.seen_nan | b.seen_nan,
        )

    peak = dr.Reduction(combine, Peak(-math.inf, 0, False), map=lambda x: (x, 1, np.isnan(x)))
    x = put([[1, 3, math.nan, 3], [2, 1, 0, -1]], queue, np.float16)
    found = peak(x, axis=1, keepdims=True)
    assert type(found) is Peak
    assert [field.dtype for field in found] == [np.float16, np.int64, bool]
    assert [get(field).tolist() for field in found] == [[[3], [2]], [[2], [1]], [[True], [False]]]
    assert type(peak(x.get_array()).value) is tensor.usm_ndarray


def test_the_state_widens_to_what_combine_gives(queue):
    product = dr.Reduction(lambda a, b: a.astype(np.int32) * b, 1, commutative=True)
    found = get(product(put([100, 100, -100], queue, np.int8)))
    assert (found, found.dtype) == (-(100**3), np.int32)


def test_infinity_stands_for_the_limit_of_an_integer(queue):
    least = dr.Reduction(np.minimum, np.inf, commutative=True)
    assert get(least(put([[255, 255], [9, 7]], queue, np.uint8), axis=1)).tolist() == [255, 7]


def test_out_takes_a_tuple_that_may_overlap_the_inputs(queue):
    host = random_data("sum", (2, 40, 40), "uint32")
    x = put(host, queue)
    expected = [get(result) for result in CHAIN(x[0], x[1], axis=0)]
    spare = dpnp.empty((3, 40), dtype=np.uint32, sycl_queue=queue)
    for out in ((spare[0], spare[1]), (spare[2, ::-1], spare[0]), (x[0, 0], x[1, :, -1])):
        assert CHAIN(x[0], x[1], axis=0, out=out) is out
        np.testing.assert_array_equal([get(array) for array in out], expected)
    with pytest.raises(TypeError, match="tuple of 2"):
        CHAIN(x[0], x[1], axis=0, out=spare[0])


TOTAL = dr.Reduction(np.add, 0, map=lambda *x: sum(x))


@pytest.mark.soak
def test_the_most_inputs_of_which_the_last_is_broadcast(queue):
    count = 32 if queue.sycl_device.is_cpu else 27
    hosts = [*random_data("sum", (count - 1, 3, 5000), "int32"), np.int32([[1], [2], [3]])]
    found = TOTAL(*(put(host, queue) for host in hosts), axis=1)
    np.testing.assert_array_equal(get(found), sum(hosts).sum(1))


def test_too_many_inputs(queue):
    x = put(np.ones((3000, 5)), queue, np.int32)
    with pytest.raises(ValueError, match="at most 32 arrays"):
        TOTAL(*[x] * 33)
    with planning_for(EVERY_DEVICE["Arc A770"]), pytest.raises(ValueError, match="limit is 2048"):
        TOTAL(*[x] * 32, axis=1)
