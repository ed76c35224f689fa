"""Known answers and hard data, in every layout and on every kind of plan."""

import math

import dpnp
import numpy as np
import pytest

import dpreduce as dr
from dpreduce._diagnose.reference.group_norm import ACTIVATIONS, group_norm_error

from ..arrays import get, need_memory, put

pytestmark = pytest.mark.usefixtures("any_plan")

# One item, one sub-group, one work-group and many work-groups per group.
SHAPES = [((5, 6, 3), 3), ((3, 12, 31), 4), ((2, 32, 33, 17), 4), ((1, 6, 70001), 1)]
every_shape = pytest.mark.parametrize(("shape", "groups"), SHAPES)


@pytest.fixture(params=["first", "last"])
def normalise(request, queue):
    """group_norm from and to NumPy arrays shaped (N, C, ...), with x in either layout."""

    def run(x, groups, weight=None, bias=None, **options):
        if request.param == "last":
            x = np.moveaxis(np.moveaxis(x, 1, -1).copy(), -1, 1)
        weight, bias = (None if p is None else put(p, queue) for p in (weight, bias))
        result = dr.group_norm(put(x, queue), groups, weight, bias, **options)
        return tuple(map(get, result)) if isinstance(result, tuple) else get(result)

    return run


def normal(shape, dtype=np.float32, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(dtype)


def test_four_large_neighbours(normalise):
    y = normalise(np.arange(40000, 40004, dtype=np.float32).reshape(1, 1, 4), 1)
    np.testing.assert_allclose(y.ravel(), [-1.341635, -0.447212, 0.447212, 1.341635], atol=1e-6)


def test_bias_without_weight(normalise):
    y = normalise(np.arange(4, dtype=np.float32).reshape(1, 2, 2), 1, bias=np.float32([10, 20]))
    np.testing.assert_allclose(y.ravel(), [8.658365, 9.552788, 20.447212, 21.341635], atol=2e-6)


def test_squares_that_overflow(normalise):
    y = normalise(np.float32([[[1e30, -1e30]]]), 1)
    np.testing.assert_allclose(y.ravel(), [1, -1], rtol=3e-7)


@every_shape
@pytest.mark.parametrize("offset", [0, 1e2, 1e4, 1e6, -1e7])
def test_offset_costs_no_accuracy(normalise, shape, groups, offset):
    x = normal(shape) + np.float32(offset)
    assert group_norm_error(normalise(x, groups), x, groups) < 0.1


@every_shape
@pytest.mark.parametrize("scale", [1e-43, 1e-38, 1e-25, 1e-12, 1e-7, 1e11, 1e19, 1e30, 5e37])
@pytest.mark.parametrize("eps", [0, 1e-60, 1e-5, 1e60])
def test_any_magnitude(normalise, shape, groups, scale, eps):
    x = (normal(shape, np.float64) * scale).astype(np.float32)
    assert group_norm_error(normalise(x, groups, eps=eps), x, groups, eps=eps) < 0.2


@every_shape
@pytest.mark.parametrize("exponent", [-1060, -600, 600, 1020])
@pytest.mark.covering(2)
def test_any_magnitude_in_float64(normalise, shape, groups, exponent):
    x = np.ldexp(normal(shape, np.float64), exponent)
    y = normalise(x, groups, eps=0)
    assert group_norm_error(y, np.ldexp(x, -exponent), groups, eps=0) < 1


@every_shape
@pytest.mark.parametrize("where", [0, 1, -1])
@pytest.mark.parametrize(("outlier", "rest"), [(1e6, 1), (-3e38, 1), (1, 1e-30), (1e-30, 0)])
def test_one_outlier(normalise, shape, groups, where, outlier, rest):
    x = normal(shape) * np.float32(rest)
    x.reshape(shape[0], groups, -1)[..., where] = outlier
    assert group_norm_error(normalise(x, groups, eps=0), x, groups, eps=0) < 0.3


@every_shape
def test_a_spread_of_one_last_place_in_one_element(normalise, shape, groups):
    x = np.full(shape, 1234.567, np.float32)
    x.reshape(shape[0], groups, -1)[..., 2] = np.nextafter(x.flat[0], np.float32(0))
    assert group_norm_error(normalise(x, groups, eps=0), x, groups, eps=0) < 0.2


@every_shape
@pytest.mark.parametrize("value", [0, 1234, 0.1, 1e10, -3e38, 1e-41])
@pytest.mark.parametrize("eps", [1e-5, 1e-100, 0])
def test_constant_data_give_exactly_the_bias(normalise, shape, groups, value, eps):
    x = np.full(shape, value, np.float32)
    weight, bias = normal((2, shape[1]))
    assert not normalise(x, groups, eps=eps).any()
    assert (np.moveaxis(normalise(x, groups, weight, bias, eps=eps), 1, -1) == bias).all()


def test_one_element_per_group_gives_the_bias(normalise):
    weight, bias = normal((2, 70))
    assert (normalise(normal((9, 70)), 70, weight, bias) == bias).all()


@every_shape
def test_float16_extremes(normalise, shape, groups):
    shape = (*shape, 2)
    signs = np.resize(np.float16([1, -1]), shape)
    np.testing.assert_array_equal(normalise(signs * 512, groups), signs)
    np.testing.assert_array_equal(normalise(signs * 65504, groups), signs)
    assert not normalise(np.ones(shape, np.float16), groups, eps=1e-12).any()


@every_shape
@pytest.mark.parametrize("bad", [math.nan, math.inf, -math.inf])
@pytest.mark.parametrize("activation", [None, "relu", "silu", "gelu"])
@pytest.mark.covering(2)
def test_a_nan_or_infinity_spoils_only_its_group(normalise, shape, groups, bad, activation):
    x = normal((shape[0] + 1, *shape[1:]))
    expected = normalise(x, groups, activation=activation)
    x.reshape(len(x), groups, -1)[1, -1, 4] = bad
    expected = expected.reshape(len(x), groups, -1)
    expected[1, -1] = math.nan
    y = normalise(x, groups, activation=activation)
    np.testing.assert_array_equal(y.reshape(expected.shape), expected)


@every_shape
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("activation", [None, "relu", "silu", "gelu"])
@pytest.mark.covering(2)
def test_parameters_and_activations(normalise, shape, groups, dtype, activation):
    x = normal(shape, dtype)
    weight, bias = normal((2, shape[1]), dtype, seed=1) * dtype(4)
    y = normalise(x, groups, weight, bias, activation=activation)
    assert y.dtype == dtype
    assert group_norm_error(y, x, groups, weight, bias, activation=activation) < 1


@pytest.mark.parametrize("activation", ["silu", "gelu"])
def test_activations_over_their_whole_range(normalise, activation):
    huge = np.geomspace(20, 3e38, 200)
    bias = np.concatenate([np.linspace(-20, 20, 4001), huge, -huge]).astype(np.float32)
    x = np.zeros((1, len(bias), 2), np.float32)
    y = normalise(x, 1, bias=bias, activation=activation)
    assert group_norm_error(y, x, 1, bias=bias, activation=activation) < 0.1
    assert np.abs(y[0, -200:]).max() < 1e-7
    exact = ACTIVATIONS[activation](bias.astype(float))
    assert (np.abs(y[0, :, 0] - exact) <= 6e-7 + 3e-7 * np.abs(exact)).all()


@every_shape
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("activation", ["relu", "silu", "gelu"])
@pytest.mark.covering(1)
def test_activations_of_infinities(normalise, shape, groups, dtype, activation):
    """The infinity is a bias, or a weight, or comes of a product that overflows."""
    x = np.full(shape, -1, dtype)
    x.reshape(shape[0], groups, -1)[..., ::3] = 1  # Normalised, these are beyond 1.
    ones = np.ones(shape[1], dtype)
    for weight, bias in (
        (ones, -ones * math.inf),
        (-ones * math.inf, ones),
        (-ones * np.finfo(dtype).max, None),
    ):
        y = normalise(x, groups, weight, bias, activation=activation)
        assert not y[x > 0].any()
    assert (normalise(x, groups, ones, ones * math.inf, activation=activation) == math.inf).all()


@every_shape
@pytest.mark.parametrize("scale", [1e-30, 1e-5, 1e30])
def test_a_huge_weight_overflows_nothing_on_the_way(normalise, shape, groups, scale):
    x, weight = normal(shape) * np.float32(scale), np.full(shape[1], 1e37, np.float32)
    assert group_norm_error(normalise(x, groups, weight, eps=0) / 1e37, x, groups, eps=0) < 0.2


@pytest.mark.parametrize("size", [7, 17, 101, 1001])
def test_a_large_weight_magnifies_only_a_small_error_in_the_mean(normalise, size):
    """In rising data, a tile's first quarter lies far from its mean, and the middle is near it."""
    x = (np.arange(size) * np.linspace(0.01, 3, 2000)[:, None, None]).astype(np.float32)
    y = normalise(x, 1, np.float32([1e6]), eps=0)
    centred = x - x.mean(2, float, keepdims=True)
    exact = 1e6 * centred / centred.std(2, keepdims=True)
    assert (np.abs(y - exact) <= 1e-5 * (1 + np.abs(exact)) + 4e-7 * 1e6).all()


def test_rstd_of_constant_data_without_eps_is_infinite(normalise):
    assert normalise(np.full((1, 2, 99), 7, np.float32), 1, eps=0, return_stats=True)[2] == math.inf


@every_shape
@pytest.mark.parametrize("scale", [1e-30, 1, 1e30])
def test_statistics(normalise, shape, groups, scale):
    x = (normal(shape) + 3) * np.float32(scale)
    _, mean, rstd = normalise(x, groups, eps=1e-70, return_stats=True)
    grouped = x.astype(np.float64).reshape(shape[0], groups, -1)
    np.testing.assert_allclose(mean, grouped.mean(2).astype(np.float32), rtol=3e-7, strict=True)
    np.testing.assert_allclose(rstd, 1 / np.sqrt(grouped.var(2) + 1e-70), rtol=1e-6)


def test_rstd_of_large_constant_data_comes_from_eps(normalise):
    _, mean, rstd = normalise(np.full((1, 2, 99), 1e30, np.float32), 1, return_stats=True)
    assert mean == np.float32(1e30)
    np.testing.assert_allclose(rstd, 1e-5**-0.5, rtol=1e-6)


@pytest.mark.parametrize("pattern", ["uniform", "periodic"])
@pytest.mark.covering(1)
def test_no_drift_over_3e7_elements(normalise, pattern):
    x = np.random.default_rng(0).random((1, 3, 10_000_000), dtype=np.float32)
    if pattern == "periodic":
        x = np.resize(x[0, 0, :48] + 100, x.shape)
    assert group_norm_error(normalise(x, 1), x, 1) < 0.1


@every_shape
def test_same_bits_on_every_run(normalise, shape, groups):
    x = normal(shape)
    assert len({normalise(x, groups).tobytes() for _ in range(20)}) == 1


@pytest.mark.soak
@pytest.mark.parametrize("channel_axis", [1, -1])
def test_more_than_2_to_the_31_elements(queue, channel_axis):
    shape = (2, 16, 2**26 + 2**22) if channel_axis == 1 else (2, 2**26 + 2**22, 16)
    need_memory(queue, 2 * math.prod(shape))
    x = dpnp.zeros(shape, dtype=np.float16, sycl_queue=queue)
    x[-1, -1, -1] = 1000
    _, mean, _ = dr.group_norm(x, 2, eps=1, channel_axis=channel_axis, out=x, return_stats=True)
    size = x.size // 4
    np.testing.assert_allclose(get(mean), [[0, 0], [0, 1000 / size]], rtol=1e-6)
    rstd = 1 / math.sqrt(1e6 / size + 1)
    expected = np.float16([-1000 / size * rstd, 1000 * rstd])
    np.testing.assert_array_equal(get(x[-1, -1, -2:]), expected)
