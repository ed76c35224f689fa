"""The recipes, as the manual has them, against NumPy in float64."""

import functools

import numpy as np
import pytest

from dpreduce._diagnose.reference.reductions import DTYPES

from .. import manual
from ..arrays import get, put


def wide(host):
    return host.astype(np.result_type(host.dtype, np.float64))


# For each: the kinds of dtype that it takes, the number of its inputs, and what it should give.
RECIPES = {
    "top_two": ("iuf", 1, lambda x: np.partition(x, (-1, -2))[:-3:-1]),
    "covariance": ("biuf", 2, lambda x, y: np.cov(wide(x), wide(y))[0, 1]),
    "bounding_box": ("biuf", 2, lambda x, y: np.array([x.min(), y.min(), x.max(), y.max()])),
}


def apply(name, queue, hosts):
    found = manual.run(manual.ROOT / "docs/recipes.md")[name](*(put(h, queue) for h in hosts))
    return np.array([get(part) for part in found]) if isinstance(found, tuple) else get(found)


def assert_right(name, queue, hosts):
    _, count, reference = RECIPES[name]
    hosts = hosts[:count]
    found, expected = apply(name, queue, hosts), reference(*hosts)
    if found.dtype.kind in "fc":
        np.testing.assert_allclose(found, expected, 1e-3 if found.dtype == np.float16 else 1e-5)
    else:
        np.testing.assert_array_equal(found, expected, strict=True)


def related_pair(dtype, size, mean=0):
    """Integers reach the top of their range, where products and sums wrap around."""
    dtype, rng = np.dtype(dtype), np.random.default_rng(0)
    pair = (rng.random(size) + rng.random((2, size))) / 2
    if dtype.kind == "b":
        return list(pair > 0.5)
    if dtype.kind in "iu":
        return list((pair * np.iinfo(dtype).max).astype(dtype))
    return list((mean + 4 * pair + (1j * pair[::-1] if dtype.kind == "c" else 0)).astype(dtype))


@pytest.mark.parametrize(
    ("name", "dtype"),
    [
        (name, d)
        for name, (kinds, *_) in RECIPES.items()
        for d in DTYPES
        if np.dtype(d).kind in kinds
    ],
)
@pytest.mark.covering(1)
def test_every_dtype(queue, name, dtype):
    assert_right(name, queue, related_pair(dtype, 5001))


@pytest.mark.parametrize("name", RECIPES)
def test_many_elements_with_a_large_mean(queue, any_plan, name):
    assert_right(name, queue, related_pair("float32", 2**24, mean=1e6))


@pytest.mark.parametrize(
    "dtype", [pytest.param(d, marks=[pytest.mark.soak] * (d != "bool")) for d in DTYPES]
)
def test_matrices_of_every_dtype(queue, dtype):
    matrices = np.tile(np.eye(2, dtype=dtype), (5001, 1, 1))
    matrices[::999] = np.resize([[[1, 1], [0, 1]], [[1, 0], [2, 1]]], (6, 2, 2))
    found = apply("matrix_product", queue, matrices.reshape(-1, 4).T.copy())
    expected = functools.reduce(np.matmul, matrices).ravel()
    np.testing.assert_array_equal(found, expected, strict=True)


def test_many_shears_with_a_large_mean(queue, any_plan):
    shears, _ = related_pair("float32", 2**24, mean=1e6)
    one, zero = np.float32([1, 0])
    found = apply("matrix_product", queue, [one, shears, zero, one])
    np.testing.assert_allclose(found, [1, wide(shears).sum(), 0, 1], 1e-5)
