"""Moments whose count differs from result to result."""

import functools
import pickle
from pathlib import Path

import dpnp
import numpy as np
import pytest

import dpreduce as dr

from ..arrays import get, put

STORED = Path(__file__).parents[1] / "stored"


def assert_moments(moments, host, weights):
    """Along axis 0."""
    wide = np.where(weights > 0, host, 0).astype(np.result_type(host, np.float64))
    mean = np.average(wide, 0, weights)
    variance = np.average(abs(wide - mean) ** 2, 0, weights)
    total = weights.sum(0, np.float64)
    np.testing.assert_allclose(get(moments.count), total, 0 if weights.dtype == bool else 1e-6)
    np.testing.assert_allclose(get(moments.mean), mean, 1e-6)
    np.testing.assert_allclose(get(moments.var()), variance, 1e-5)
    np.testing.assert_allclose(get(moments.std(ddof=1)) ** 2, variance * total / (total - 1), 2e-5)


@pytest.mark.parametrize("dtype", ["float32", "complex64"])
def test_every_kind_merges_with_every_other_and_through_a_pickle(queue, dtype):
    rng = np.random.default_rng(0)
    host = 1e5 + rng.standard_normal((4, 500, 3)) * (1 + 2j * (dtype == "complex64"))
    host = (host if dtype == "complex64" else host.real).astype(dtype)
    weights = np.ones(host.shape, np.float32)
    weights[1:] = rng.random(host[1:].shape) < 0.7
    host[weights == 0] = np.nan
    weights[3] *= rng.random(host[3].shape) * 100
    x, given = put(host, queue), put(np.where(weights[3] > 0, weights[3], 9), queue)
    parts = [
        dr.moments(x[0], 0),
        dr.moments(x[1], 0, where=put(weights[1] > 0, queue)),
        dr.moments(x[2], 0, skipna=True),
        dr.moments(x[3], 0, weights=given, skipna=True),
    ]
    for chosen in ([0, 1], [2, 0], [1, 2], [3], [0, 3], [3, 1, 0, 2], [3, 3]):
        merged = functools.reduce(dr.Moments.merge, (parts[i] for i in chosen))
        own = np.concatenate(weights[chosen])
        for moments in (merged, pickle.loads(pickle.dumps(merged))):
            assert moments.count.dtype == (np.float32 if 3 in chosen else np.int64)
            assert_moments(moments, np.concatenate(host[chosen]), own if 3 in chosen else own > 0)


def test_counts_are_exact_far_past_what_float32_holds(queue, any_plan):
    x = dpnp.broadcast_to(put([1, 2, np.nan], queue, "f4")[:, None], (3, 20_000_003))
    moments = dr.moments(x, skipna=True)
    assert int(moments.count) == 40_000_006
    moments = moments.merge(dr.moments(x[0]))
    for _ in range(12):
        moments = moments.merge(moments)
    assert int(moments.count) == 60_000_009 << 12


def test_a_long_chain_of_merges_does_not_drift(queue):
    rng = np.random.default_rng(0)
    host = rng.normal(1e6, 1, (400, 30, 4)).astype("f4")
    mask = rng.random(host.shape) < rng.random((400, 1, 1)) ** 3
    x, where = put(host, queue), put(mask, queue)
    parts = [dr.moments(x[i], 0, where=where[i]) for i in range(len(host))]
    merged = functools.reduce(dr.Moments.merge, parts)
    assert_moments(merged, host.reshape(-1, 4), mask.reshape(-1, 4))
    backwards = functools.reduce(lambda total, part: part.merge(total), parts)
    np.testing.assert_allclose(get(backwards.var()), get(merged.var()), 1.3e-7)


@pytest.mark.parametrize("weight", [0, -1, np.inf, np.nan])
def test_weights_that_say_nothing_give_nan(queue, weight):
    weights = np.float32([[1, 2, 1], [weight, weight != 0, 0]])
    moments = dr.moments(put([[1, 2, 3]] * 2, queue, "f4"), 1, weights=put(weights, queue))
    np.testing.assert_array_equal(get(moments.mean), [2, np.nan])
    np.testing.assert_array_equal(get(moments.var()), [0.5, np.nan])


def test_weights_of_every_size(queue):
    weights = np.float32([[1e38, 3e38, 2e38], [1e-40, 3e-40, 2e-40], [1, 1e-25, 0]])
    host = np.float32([[1, 2, 4], [1e-9, 2e-9, 4e-9], [1, 1e20, np.nan]])
    moments = dr.moments(put(host, queue), 1, weights=put(weights, queue))
    wide = np.nan_to_num(host).astype(np.longdouble)
    mean = np.average(wide, 1, weights, keepdims=True)
    np.testing.assert_allclose(get(moments.var()), np.average((wide - mean) ** 2, 1, weights), 1e-5)


def test_format_2_opens():
    gappy, weighted = pickle.loads((STORED / "moments_format_2.pickle").read_bytes())
    assert get(gappy.count).tolist() == [2, 0, 3]
    np.testing.assert_array_equal(get(gappy.mean), [2, np.nan, np.inf])
    np.testing.assert_array_equal(get(gappy.var()), [1, np.nan, np.nan])
    assert (float(weighted.count), float(weighted.mean), float(weighted.var())) == (2, 4, 3)
