"""Masks, NaN as a gap, weights and initial values: their meaning, their range and their errors."""

import warnings

import dpnp
import numpy as np
import pytest
import xarray

import dpreduce as dr
from dpreduce._diagnose.reference.gaps import NAN_FUNCTIONS, assert_matches_with_gaps

from ..arrays import get, put

HOST = np.float32([[1, np.nan, 3, -2], [np.nan, np.nan, np.nan, np.nan], [5, 0.5, 2, 8]])
MASK = np.array([True, False, True, True])
BIG, TINY = np.finfo(np.float32).max, np.finfo(np.float32).tiny


def assert_like_numpy(queue, name, *hosts, **options):
    placed = {k: put(v, queue) if isinstance(v, np.ndarray) else v for k, v in options.items()}
    found = get(getattr(dr, name)(*(put(host, queue) for host in hosts), **placed))
    with warnings.catch_warnings(action="ignore"):
        expected = getattr(np.linalg if name == "vector_norm" else np, name)(*hosts, **options)
    np.testing.assert_allclose(found, expected, 2e-3 if found.itemsize == 2 else 1e-6, strict=True)


@pytest.mark.parametrize("name", NAN_FUNCTIONS)
def test_nan_functions_with_a_row_of_nothing_but_nan(queue, name):
    assert_like_numpy(queue, name, HOST, axis=1, keepdims=True)


@pytest.mark.parametrize(
    ("name", "dtype", "options"),
    [
        ("sum", "int8", {"initial": 1000, "where": MASK}),
        ("sum", "int8", {"initial": 100, "dtype": "int8"}),
        ("sum", "uint64", {"initial": 2**63}),
        ("sum", "int8", {"initial": 1.9, "where": False}),
        ("sum", "float32", {"where": MASK, "dtype": "int32"}),
        ("sum", "float32", {"where": MASK, "dtype": bool}),
        ("prod", "float32", {"initial": False, "dtype": bool}),
        ("prod", "complex64", {"initial": 2j, "where": MASK}),
        ("max", "uint8", {"initial": 4, "where": MASK}),
        ("max", "bool", {"initial": False, "where": MASK}),
        ("min", "float32", {"initial": np.nan}),
        ("nanmin", "float32", {"initial": np.nan}),
        ("all", "int16", {"where": np.zeros(4, bool)}),
        ("mean", "int16", {"dtype": "float32"}),
        ("mean", "float16", {"dtype": "float32"}),
        ("mean", "float32", {"dtype": "float16"}),
        ("mean", "float32", {"where": np.zeros(4, bool)}),
        ("std", "int16", {"dtype": "float32", "ddof": 1}),
        ("var", "float16", {"dtype": "float32", "ddof": 1, "where": MASK}),
    ],
)
def test_options_mean_what_they_do_in_numpy(queue, name, dtype, options):
    assert_like_numpy(queue, name, np.array([[1, 7, 3, 0], [5, 9, 2, 8]], dtype), axis=1, **options)


def test_a_wider_dtype_takes_no_copy(queue):
    if not queue.sycl_device.has_aspect_fp64:
        pytest.skip("the device has no float64")
    assert_like_numpy(queue, "var", HOST[2], dtype="float64")
    (launch,) = dr.explain(dr.var, put(HOST[2], queue), dtype="float64").launches
    assert launch.read_bytes < 2 * HOST[2].nbytes


def test_nan_is_skipped_before_a_cast_to_integers(queue):
    assert_like_numpy(queue, "nanprod", HOST, axis=1, dtype="int32", where=MASK)


def test_no_elements_give_the_initial_value(queue):
    assert_like_numpy(queue, "max", np.zeros((2, 0), np.float32), axis=1, initial=-3)
    low, high = dr.minmax(put(HOST[2], queue), initial=4, where=put(MASK, queue))
    assert (float(low), float(high)) == (2, 8)


def test_out_may_overlap_the_mask(queue):
    x, mask = put([[0, 1, 1], [1, 1, 0], [0, 0, 1]], queue, "f4"), put(np.eye(3, dtype=bool), queue)
    dr.any(x, 0, where=mask, out=mask[2, ::-1])
    assert get(mask[2, ::-1]).tolist() == [False, True, True]


@pytest.mark.parametrize("mean", [1e6, 1e30, 1e-30])
@pytest.mark.parametrize("name", ["nanmean", "nanstd"])
def test_data_that_begin_after_a_long_gap(queue, any_plan, name, mean):
    host = (mean * (1 + 1e-6 * np.random.default_rng(0).standard_normal((2, 50_001)))).astype("f4")
    host[1] = host[1, 0]
    host[:, :30_000] = np.nan
    assert_matches_with_gaps(get(getattr(dr, name)(put(host, queue), 1)), name, [host], 1)


@pytest.mark.parametrize(
    ("x", "weights"),
    [
        ([BIG, BIG, BIG], [3, 7, 11]),
        ([1e30, 3e30, 2e30], [1e30, 2e30, BIG]),
        ([1e-30, 3e-30, 0], [1e-30, 2e-30, TINY / 8]),
        ([0, 1e38, 0], [1e30, 1e-30, 0]),
        ([1e30, 1e-30, 0], [0, 1, 0]),
        ([1, 2, 3], [1, -3, 1]),
        ([1, 2, 3], [1, -2, 1]),
        ([1, np.inf, 3], [1, 1, 1]),
        ([1, np.nan, 3], [1, 0, 1]),
    ],
)
def test_average_has_the_whole_range(queue, x, weights):
    hosts = [np.tile(np.float32(values), 1024) for values in (x, weights)]
    found = dr.average(put(hosts[0], queue), weights=put(hosts[1], queue))
    assert_matches_with_gaps(get(found), "average", hosts)


def test_vecdot_is_right_where_its_products_overflow(queue):
    a, b = np.float32([[2**100, 2**100, 3], [2**40, 2**20 - 2**40, 0]])
    assert float(dr.vecdot(put(a, queue), put(b, queue))) == 2**120


@pytest.mark.parametrize("order", [-np.inf, -3, 0, 0.7, 1, 2, 3, 50, 1e6, np.inf])
def test_norms_have_the_whole_range(queue, order):
    sizes = np.float32([1e-36, 1e-3, 1e33, 1, 1, 1, 0])[:, None]
    host = np.random.default_rng(0).standard_normal((7, 301), np.float32) * sizes
    host[3:6, 7] = 0, -np.inf, np.nan
    found = get(dr.vector_norm(put(host, queue), 1, order))
    assert_matches_with_gaps(found, "vector_norm", [host], 1, ord=order)


@pytest.mark.parametrize(
    ("first", "second", "axis"),
    [
        (("bool", (5, 3)), ("bool", (3,)), -1),
        (("int8", (3, 5)), ("uint8", (3,)), 0),
        (("complex64", (4, 1, 3)), ("float16", (5, 3)), -1),
        (("float16", (4, 3, 1)), ("float32", (3, 5)), -2),
    ],
)
def test_vecdot_promotes_and_broadcasts_as_numpy_does(queue, first, second, axis):
    rng = np.random.default_rng(0)
    a, b = (rng.integers(0, 2 if d == "bool" else 120, s).astype(d) for d, s in (first, second))
    a = a * (1 + 2j) if a.dtype.kind == "c" else a
    assert_like_numpy(queue, "vecdot", a, b, axis=axis)


def test_vecdot_of_booleans_does_not_wrap(queue):
    assert_like_numpy(queue, "vecdot", np.ones(512, bool), np.ones(512, bool))


@pytest.mark.parametrize(("axis", "shape"), [(1, (3,)), ((2, 0), (4, 2)), (None, (2, 3, 4))])
def test_weights_along_the_axes(queue, axis, shape):
    rng = np.random.default_rng(0)
    x, weights = rng.random((2, 3, 4), np.float32), rng.integers(1, 9, shape, np.uint8)
    assert_like_numpy(queue, "average", x, axis=axis, weights=weights)


@pytest.mark.both_generations
@pytest.mark.parametrize("name", [*NAN_FUNCTIONS, "average", "vector_norm", "vecdot", "std"])
def test_xarray_can_reduce_with_it(queue, name):
    host = np.float32([[1, 4, 3], [5, 0.5, 2]])
    x = put(host, queue)
    options = {"b": x} if name == "vecdot" else {"ddof": 1} if "std" in name else {}
    found = xarray.DataArray(x, dims=("time", "place")).reduce(getattr(dr, name), "time", **options)
    assert found.dims == ("place",)
    assert isinstance(found.data, dpnp.ndarray)
    peer = getattr(np.linalg if name == "vector_norm" else np, name)
    expected = peer(host, host, axis=0) if name == "vecdot" else peer(host, axis=0, **options)
    np.testing.assert_allclose(get(found.data), expected, 1e-6)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x, m: dr.sum(x, where=x), TypeError, "where must be an array of booleans"),
        (lambda x, m: dr.sum(x, where=MASK), TypeError, "where must be an array on a SYCL"),
        (lambda x, m: dr.sum(x, where=m[:3]), ValueError, r"\(3,\), which does not broadcast"),
        (lambda x, m: dr.sum(x[0], where=m[None]), ValueError, "does not broadcast"),
        (lambda x, m: dr.min(x, where=m), ValueError, "needs initial="),
        (lambda x, m: dr.nanmax(x[:0]), ValueError, "max of no elements"),
        (lambda x, m: dr.min(x, initial=x), TypeError, "initial must be a number"),
        (lambda x, m: dr.min(x, initial=1j), TypeError, "float32 cannot hold"),
        (lambda x, m: dr.sum(m, initial=np.inf), OverflowError, "int64 cannot hold"),
        (lambda x, m: dr.var(x, ddof=1, correction=1), ValueError, "give only one"),
        (lambda x, m: dr.nanstd(x, ddof="1"), TypeError, "ddof must be a real number"),
        (lambda x, m: dr.mean(x, dtype=int), TypeError, "dtype must be floating"),
        (lambda x, m: dr.average(x, 0, x[0]), ValueError, r"weights has shape \(4,\)"),
        (lambda x, m: dr.average(x, 0, x * 1j), TypeError, "weights must be real"),
        (lambda x, m: dr.vecdot(x, x[:, :1]), ValueError, "differ along axis -1"),
        (lambda x, m: dr.vecdot(x, x, None), TypeError, "axis must be an integer"),
        (lambda x, m: dr.vector_norm(x, ord="fro"), TypeError, "ord must be a real number"),
        (lambda x, m: dr.vector_norm(x, ord=np.nan), ValueError, "ord must be 0, infinite"),
        (lambda x, m: dr.logsumexp(x * 1j, where=m), TypeError, "takes real numbers"),
    ],
)
def test_bad_arguments(queue, call, error, message):
    with pytest.raises(error, match=message):
        call(put(HOST, queue), put(MASK, queue))
