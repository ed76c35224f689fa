import functools
import pickle
from pathlib import Path

import dpnp
import numpy as np
import pytest

import dpreduce as dr
from dpreduce._diagnose.reference.reductions import assert_matches, random_data
from dpreduce._runtime.compat import tensor

from ..arrays import get, put


def assert_describes(moments, host, axis):
    has_float64 = moments.mean.sycl_device.has_aspect_fp64
    assert moments.count == (host.size if axis is None else host.shape[axis])
    assert_matches(get(moments.mean), "mean", host, axis, has_float64=has_float64)
    assert_matches(get(moments.var(1)), "var", host, axis, has_float64=has_float64, correction=1)
    assert_matches(get(moments.std()), "std", host, axis, has_float64=has_float64)


@pytest.mark.parametrize("dtype", ["int16", "float16", "float32", "float64", "complex64"])
@pytest.mark.parametrize("axis", [None, 0])
@pytest.mark.covering(1)
def test_one_pass_merging_and_pickling_agree(queue, any_plan, dtype, axis):
    host = random_data("var", (5000, 40), dtype)
    x = put(host, queue)
    assert_describes(dr.moments(x, axis), host, axis)
    chunks = [dr.moments(x[a:b], axis) for a, b in ((0, 1), (1, 1), (1, 4000), (4000, 5000))]
    chunks[2] = pickle.loads(pickle.dumps(chunks[2]))
    assert_describes(functools.reduce(dr.Moments.merge, chunks), host, axis)


@pytest.mark.parametrize(("offset", "scale"), [(1e6, 1), (0, 1e18), (1e-30, 1e-33)])
def test_a_long_chain_of_merges_does_not_drift(queue, offset, scale):
    host = (random_data("var", 10_007, "f8") * scale + offset).astype("f4")
    chunk = total = dr.moments(put(host, queue))
    for _ in range(3000):
        total = chunk.merge(total)
    assert total.count == 3001 * len(host)
    assert_matches(get(total.mean), "mean", host)
    assert_matches(get(total.std()), "std", host)


@pytest.mark.both_generations
def test_results_keep_the_class_of_the_data(queue):
    x = put(np.ones((2, 3)), queue, "f4", usm_type="shared")
    for array, kind in ((x, dpnp.ndarray), (x.get_array(), tensor.usm_ndarray)):
        moments = dr.moments(array, 1, keepdims=True)
        for mean in (moments.merge(moments).mean, pickle.loads(pickle.dumps(moments)).mean):
            assert (type(mean), mean.shape, mean.usm_type) == (kind, (2, 1), "shared")


def test_no_elements_and_no_results(queue):
    nothing = dr.moments(put(np.ones((0, 2)), queue, "f4"), 0)
    assert nothing.merge(nothing).count == 0
    assert np.isnan(get(nothing.merge(nothing).mean)).all()
    nowhere = dr.moments(put(np.ones((0, 2)), queue, "f4"), 1)
    assert nowhere.merge(nowhere).var().shape == (0,)


def test_moments_that_do_not_fit_together(queue):
    x = put(np.ones((2, 3)), queue, "f4")
    with pytest.raises(ValueError, match="shape"):
        dr.moments(x, 0).merge(dr.moments(x, 1))
    with pytest.raises(TypeError, match="dtype"):
        dr.moments(x).merge(dr.moments(x.astype("f2")))
    with pytest.raises(TypeError, match="must be a Moments"):
        dr.moments(x).merge(x)


@pytest.mark.both_generations
def test_a_pickle_in_format_1_still_opens():
    """It holds the moments along axis 0 of the array below."""
    host = np.float32([[1, 1e30, 1e7], [2, -3e30, 1e7 + 1], [6, 0, 1e7 + 1]])
    moments = pickle.loads(
        Path(__file__).parents[1].joinpath("stored/moments_format_1.pickle").read_bytes()
    )
    assert_describes(moments, host, 0)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_format_1_has_flags_for_data_that_are_not_finite(queue, dtype):
    host = np.array([[np.inf, -np.inf, np.nan, np.inf, 2.0**-120], [1, 1, 1, -np.inf, 0]], dtype)
    stored = dr.moments(put(host, queue), 0).__getstate__()
    exponents = np.frombuffer(stored["exponent"], dtype.replace("f", "i")).copy()
    assert exponents[:3].tolist() == [1 << 12, 1 << 13, 1 << 14]
    exponents[3] = 1 << 12 | 1 << 13  # As earlier releases wrote it.
    opened = dr.Moments.__new__(dr.Moments)
    opened.__setstate__(stored | {"exponent": exponents.tobytes()})
    means = [np.inf, -np.inf, np.nan, np.nan, 2.0**-121]
    np.testing.assert_array_equal(get(opened.merge(opened).mean), means)
