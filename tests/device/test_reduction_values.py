"""Known answers and hard data."""

import math

import dpnp
import numpy as np
import pytest

import dpreduce as dr
from dpreduce._diagnose.compare import check_reduction
from dpreduce._diagnose.reference.reductions import DTYPES, FLOATING, random_data

from ..arrays import get, put

pytestmark = pytest.mark.usefixtures("any_plan")
nan, inf = math.nan, math.inf


@pytest.fixture(params=["alone", "rows", "split", "columns"])
def spread(request, queue):
    """Lays a few values far apart among copies of the first, for one access pattern.

    Returns a function from a reduction's name to its result, and where the values went.
    """

    def lay_out(values, dtype=np.float32):
        gap = {"alone": 1, "rows": 70, "split": 100_001, "columns": 70}[request.param]
        row = np.full((len(values) - 1) * gap + 1, values[0], dtype)
        row[::gap] = values
        x = put(np.tile(row[:, None], 20) if request.param == "columns" else row[:, None], queue)
        return (lambda name: get(getattr(dr, name)(x, 0))[-1]), gap

    return lay_out


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "complex64"])
@pytest.mark.covering(1)
def test_nan_wins(spread, dtype):
    result, gap = spread([3, nan, 1, nan, 5], dtype)
    assert np.isnan([result(name) for name in ("min", "max", "sum", "prod", "mean", "var")]).all()
    assert result("argmin") == result("argmax") == gap
    assert result("all")


@pytest.mark.parametrize("name", ["logsumexp", "reduce_hypot", "std"])
@pytest.mark.parametrize("values", [[1, nan], [nan, inf], [-inf, nan], [inf, 1, nan]])
@pytest.mark.covering(2)
def test_nan_outlasts_infinity(spread, name, values):
    assert np.isnan(spread(values)[0](name))


@pytest.mark.parametrize("dtype", ["int8", "int64"])
@pytest.mark.covering(1)
def test_any_one_bit_is_true(spread, dtype):
    top = np.iinfo(dtype).min
    assert spread([0, 0, top], dtype)[0]("any")
    assert spread([1, 2, top], dtype)[0]("all")
    assert not spread([top, 1, 0], dtype)[0]("all")


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "complex64"])
@pytest.mark.covering(1)
def test_zeros_are_ordered_by_their_signs(spread, dtype):
    for values in ([0.0, -0.0], [-0.0, 0.0], [0.0, -0.0, 0.0], [-0.0, 0.0, -0.0]):
        result, _ = spread(values, dtype)
        assert np.signbit([result("min").real, result("max").real]).tolist() == [True, False]
        assert result("argmin") == result("argmax") == 0
    assert np.signbit(spread([-1, -0.0], dtype)[0]("max").real)
    assert not np.signbit(spread([1, 0.0], dtype)[0]("min").real)


def test_minmax_orders_zeros_too(queue):
    x = put([[0.0, -0.0] * 50, [-0.0, 0.0] * 50], queue, "f4")
    assert [np.signbit(get(end)).tolist() for end in dr.minmax(x, 1)] == [[True] * 2, [False] * 2]


@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_moments_tell_the_infinities_apart_at_every_place(queue, dtype):
    host = np.ones((20, 3, 20), dtype)
    host[range(20), :, range(20)] = inf, -inf, inf
    host[range(20), 2, range(-1, 19)] = -inf
    moments = dr.moments(put(host, queue), 0)
    np.testing.assert_array_equal(get(moments.mean).T, [[inf, -inf, nan]] * 20)
    assert np.isnan(get(moments.var())).all()


def test_a_nan_of_any_bits_outlasts_infinity(spread):
    values = np.uint32([0x3F800000, 0xFFFFFFFF, 0x7F800000]).view("f4")
    assert np.isnan([spread(values)[0](name) for name in ("reduce_hypot", "mean")]).all()


def test_infinite_extremes(spread):
    assert spread([inf, inf])[0]("min") == inf
    assert spread([-inf, -inf])[0]("argmax") == 0


@pytest.mark.parametrize(
    ("values", "total"), [([1, inf, 2], inf), ([1, -inf, -inf], -inf), ([0, inf, -inf], nan)]
)
@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.covering(2)
def test_infinities(spread, values, total, dtype):
    result, _ = spread(values, dtype)
    np.testing.assert_equal([result("sum"), result("mean")], [total, total])
    assert np.isnan(result("var"))
    assert result("reduce_hypot") == inf


@pytest.mark.parametrize(
    ("values", "expected"),
    [([-inf, -inf], -inf), ([inf, inf], inf), ([-inf, 3], 3), ([0, inf], inf)],
)
def test_logsumexp_of_infinities(spread, values, expected):
    assert spread(values)[0]("logsumexp") == expected


def test_results_whose_steps_would_overflow(queue):
    assert float(dr.logsumexp(put([1000, 1000], queue, "f4"))) == pytest.approx(1000.6931, abs=1e-4)
    assert float(dr.reduce_hypot(put([3e30, 4e30], queue, "f4"))) == pytest.approx(5e30, rel=2e-7)
    x = put(1e20 + 1e19 * np.random.default_rng(0).standard_normal(100_000), queue, "f4")
    assert float(dr.std(x)) == pytest.approx(1e19, rel=0.01)
    assert float(dr.mean(put([3e38] * 1000, queue, "f4"))) == np.float32(3e38)


@pytest.mark.parametrize("name", FLOATING)
@pytest.mark.parametrize(
    ("dtype", "scale"),
    [("f4", s) for s in (1e-43, 1e-30, 1e-21, 1e-12, 1e12, 1e18, 1e30, 2e37)]
    + [("f8", s) for s in (1e-320, 1e-160, 1e150, 1e306)]
    + [("f2", 1e-6), ("f2", 3e3)],
)
@pytest.mark.covering(1)
def test_any_magnitude(queue, name, dtype, scale):
    x = put(random_data(name, (700, 300), "f8") * scale, queue, dtype)
    for view, axis in ((x, None), (x, 0), (x, 1), (x[:, :3], 1)):
        check_reduction(name, view, axis)


@pytest.mark.parametrize("name", ["mean", "var", "std"])
def test_complex_parts_of_very_different_magnitudes(queue, name):
    re, im = random_data(name, (2, 5000), "f8")
    for parts in ((re * 1e18, im * 1e-30), (re * 0 + 1e30, im * 1e-15), (re * 1e-30, im * 1e-31)):
        check_reduction(name, put(parts[0] + 1j * parts[1], queue, "c8"))


@pytest.mark.parametrize("offset", [1e2, 1e4, 1e6, 1e7])
def test_variance_beside_a_large_mean(queue, offset):
    x = put(random_data("var", (3000, 1000), "f8") + offset, queue, "f4")
    for axis in (None, 0, 1):
        check_reduction("var", x, axis, correction=1)


def test_variance_of_float16_normals(queue):
    x = put(np.random.default_rng(0).standard_normal(100_000), queue, "f2")
    assert float(dr.var(x)) == pytest.approx(1, abs=0.02)


def test_long_columns_of_small_terms(queue):
    x = dpnp.full((2**25, 2), 2**-26, dtype="f4", sycl_queue=queue)
    assert get(dr.sum(x, 0)).tolist() == [0.5, 0.5]


def test_long_rows(queue):
    x = dpnp.broadcast_to(put([[1], [2], [3]], queue, "f4"), (3, 40_000_000)).copy()
    assert get(dr.sum(x, 1)).tolist() == [4e7, 8e7, 1.2e8]


@pytest.mark.parametrize(
    ("shape", "axes"), [((30_001, 160, 159), None), ((250_001, 160, 32), (0, 1))], ids=str
)
def test_many_partial_states_keep_their_weights(queue, shape, axes):
    ones_and_zeros = np.repeat(np.arange(160)[:, None] % 10 < 3, 200, 1)
    x = dpnp.broadcast_to(put(ones_and_zeros, queue, "f4")[:, : shape[-1]], shape)
    np.testing.assert_allclose(get(dr.mean(x, axes)), 0.3, rtol=3e-7)


@pytest.mark.parametrize("name", ["sum", "mean", "var", "logsumexp", "reduce_hypot"])
@pytest.mark.parametrize("pattern", ["periodic", "rising"])
@pytest.mark.covering(2)
def test_no_drift(queue, name, pattern):
    size = 6_000_000
    host = np.resize([0.1, 0.7, 0.3], size) if pattern == "periodic" else np.linspace(0, 3, size)
    x = put(host, queue, "f4")
    check_reduction(name, x)
    check_reduction(name, x.reshape(-1, 16), 0)


@pytest.mark.parametrize("name", ["argmin", "argmax"])
@pytest.mark.covering(1)
def test_ties_go_to_the_first_in_the_order_of_the_view(queue, name):
    x = put(np.random.default_rng(0).integers(0, 40, (300, 700)), queue, "f4")
    for view in (x, x[::-1, ::-1], x.T, x.T[::-1]):
        for axis in (None, 0, 1):
            check_reduction(name, view, axis)


def test_a_single_one_at_each_position(queue):
    x = dpnp.eye(1024, dtype="f4", sycl_queue=queue)
    for axis in (0, 1):
        assert (get(dr.sum(x, axis)) == 1).all()
        assert (get(dr.max(x, axis)) == 1).all()
        assert (get(dr.argmax(x, axis)) == np.arange(1024)).all()


def test_no_elements(queue):
    x = dpnp.ones((0, 10), dtype="f4", sycl_queue=queue)
    assert get(dr.sum(x, keepdims=True)).tolist() == [[0]]
    empties = {"prod": 1, "any": False, "all": True, "count_nonzero": 0, "logsumexp": -inf}
    empties |= {"reduce_hypot": 0, "mean": nan, "var": nan, "std": nan}
    for name, value in empties.items():
        np.testing.assert_array_equal(get(getattr(dr, name)(x, 0)), [value] * 10)
    for name in ("min", "max", "minmax", "argmin", "argmax"):
        with pytest.raises(ValueError, match=f"{name} of no elements"):
            getattr(dr, name)(x)


@pytest.mark.parametrize(
    ("correction", "expected"), [(0, 1.25), (1.5, 2), (4, nan), (9, nan), (-1, 1)]
)
def test_correction(queue, correction, expected):
    x = put([1, 2, 3, 4], queue, "f4")
    np.testing.assert_equal(float(dr.var(x, correction=correction)), expected)


@pytest.mark.both_generations
def test_any_view_can_be_cast(queue):
    x = put(np.arange(24).reshape(2, 3, 4) + 0.5j, queue, "c8")
    for view in (x, x.mT[::-1], x[:0], x[1, 1, 1], dpnp.broadcast_to(x[:1, :, ::2], (5, 3, 2))):
        assert int(dr.sum(view, dtype="i4")) == get(view).real.sum()


def test_elements_are_cast_before_they_are_added(queue):
    x = put([123456789] * 24, queue, np.int32)
    assert get(dr.sum(x, dtype=np.float32)) == np.float32(2.962963e9)


@pytest.mark.parametrize("name", ["sum", "prod"])
@pytest.mark.parametrize("source", ["bool", "int8", "uint16", "int64", "float16", "float32"])
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.covering(1)
def test_every_result_dtype(queue, name, source, dtype):
    host = np.float32([[1.5, 2, 3, 1] * 3, [5, 0, 7, 100] + [1] * 8]).astype(source)
    expected = getattr(np, name)(host, 1, dtype=dtype)
    put(expected, queue)  # Skips a dtype that the device lacks.
    found = get(getattr(dr, name)(put(host, queue), 1, dtype=dtype))
    np.testing.assert_array_equal(found, expected, strict=True)


@pytest.mark.parametrize("name", ["sum", "var", "logsumexp"])
def test_same_bits_on_every_run(queue, name):
    x = put(random_data(name, (1000, 1000), "f4"), queue)
    for axis in (None, 0):
        assert len({get(getattr(dr, name)(x, axis)).tobytes() for _ in range(100)}) == 1
