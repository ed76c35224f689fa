"""The promises of docs/numerics.md, on inputs that are chosen to break them."""

import math

import dpnp
import numpy as np
import pytest

import dpreduce as dr
from dpreduce._diagnose.compare import check_reduction
from dpreduce._diagnose.reference.group_norm import group_norm_error
from dpreduce._diagnose.reference.reductions import FLOATING

from ..arrays import get, need_memory, put

pytestmark = pytest.mark.usefixtures("any_plan")

GREATEST, LEAST = np.finfo("f4").max, np.finfo("f4").smallest_subnormal

# Views of a broadcast row, and the axis. Constant data make every rounding error point one way.
LONG_VIEWS = {
    "pairs": ((10**8, 2), None),
    "one long run": ((1, 2 * 10**8), None),
    "long runs": ((10**5, 1001), None),
    "runs of 17": ((10**7, 17), None),
    "columns": ((10**7, 17), 0),
    "two columns": ((10**8, 2), 0),
    "only short axes": ((3,) * 16, None),
}


def constant(value, shape, queue, dtype="f4"):
    """Its last axis is real, unless that is long, and the others are broadcast."""
    width = shape[-1] if shape[-1] < 10**6 else 1
    return dpnp.broadcast_to(put(np.full(width, value), queue, dtype), shape)


@pytest.mark.parametrize("view", LONG_VIEWS)
@pytest.mark.parametrize("name", ["sum", "mean", "prod", "var", "reduce_hypot", "logsumexp"])
@pytest.mark.covering(2)
def test_errors_do_not_grow_with_length(queue, name, view):
    shape, axis = LONG_VIEWS[view]
    value = float(np.float32(1 + 2**-23 if name == "prod" else 0.1))
    count = math.prod(shape) if axis is None else shape[axis]
    exact = {
        "sum": count * value,
        "mean": value,
        "prod": math.exp(count * math.log1p(value - 1)) if name == "prod" else None,
        "var": 0,
        "reduce_hypot": value * math.sqrt(count),
        "logsumexp": value + math.log(count),
    }[name]
    found = get(getattr(dr, name)(constant(value, shape, queue), axis))
    np.testing.assert_allclose(found, exact, rtol=3e-7 + count * 1e-14 * (name == "prod"))


@pytest.mark.parametrize("rows", [15_000_000, pytest.param(150_000_000, marks=pytest.mark.soak)])
def test_the_sum_of_a_long_narrow_slice(queue, rows):
    need_memory(queue, 16 * rows)
    x = dpnp.full((rows, 4), 0.1, dtype="f4", sycl_queue=queue)[:, :2]
    assert float(dr.sum(x)) == pytest.approx(2 * rows * float(np.float32(0.1)), rel=2e-7)


@pytest.mark.parametrize("dtype", ["complex64", "float64", "float16"])
@pytest.mark.covering(1)
def test_long_sums_in_other_dtypes(queue, dtype):
    x = constant(0.1, (3 * 10**7, 2), queue, dtype)
    exact = float(get(x[0, 0]).real) * x.size
    found = get(dr.sum(x, dtype=np.promote_types(dtype, "f4")))
    np.testing.assert_allclose(found, exact, rtol=2 * np.finfo(found.dtype).eps)


def test_counts_stay_exact_past_float32(queue):
    """Each 1 alone is too small to change a count of 2^24 in float32."""
    many, one = dr.moments(constant(0, (2**14, 2**11), queue)), dr.moments(put([1], queue, "f4"))
    for _ in range(300):
        many = many.merge(one)
    assert float(many.mean) == pytest.approx(300 / (2**25 + 300), rel=1e-6, abs=0)


@pytest.fixture(params=["few", "many", "columns"])
def laid_out(request, queue):
    """Puts values in one of the access patterns. Returns the array, to be reduced along axis 0."""

    def lay_out(values, neutral, dtype="f4"):
        gap = {"few": 1, "many": 300_000 // len(values) + 1, "columns": 9}[request.param]
        row = np.full((len(values), gap), neutral, dtype)
        row[:, 0] = values
        return put(np.tile(row.reshape(-1, 1), 20 if request.param == "columns" else 1), queue)

    return lay_out


PRODUCTS = [
    (np.arange(60), 0),
    (np.arange(60)[::-1], 0),
    ([2, 0.5] * 1024, 1),
    ([2] * 1024 + [0.5] * 1024, 1),
    ([2.0**127] * 149 + [LEAST] * 127, 1),
    ([LEAST] * 16 + [2.0**127] * 18, 2.0**-98),
    ([2.0**-100, 2.0**-49], LEAST),
    ([GREATEST, 2, 0.5], GREATEST),
    ([2] * 128, math.inf),
    ([-0.5] * 151, -0.0),
    ([-3, 0, 5], -0.0),
    ([1e-30] * 9 + [-math.inf], -math.inf),
    ([0, 3, math.inf], math.nan),
]


def test_a_product_is_right_whenever_it_fits(laid_out):
    for values, product in PRODUCTS:
        np.testing.assert_equal(get(dr.prod(laid_out(values, 1), 0))[-1], np.float32(product))


@pytest.mark.parametrize(
    ("dtype", "large"),
    [("f2", 2**14), ("f8", 2.0**1000), ("c8", 2**120 * 1j), ("c16", 2**999 * 1j)],
)
@pytest.mark.covering(1)
def test_products_of_other_dtypes_pass_through_any_range(laid_out, dtype, large):
    values = [large] * 40 + [3] + [1 / large] * 40
    assert get(dr.prod(laid_out(values, 1, dtype), 0))[-1] == 3


def test_a_long_product_of_complex_numbers_keeps_its_modulus_and_angle(queue):
    turn = complex(np.complex64(np.exp(0.3j)))
    found = complex(dr.prod(constant(turn, (10**4, 1001), queue, "c8")))
    assert found == pytest.approx(complex(np.clongdouble(turn) ** 10_010_000), rel=1e-6)


def test_logsumexp_keeps_its_relative_accuracy_near_zero(laid_out):
    for values in ([0, -20], [-20, 0], [-80, 0], [-9, -5, 0, -7], [-30, 1e-12], [-17] * 99 + [0]):
        x = laid_out(values, -math.inf)
        wide = np.sort(np.float32(values).astype(float))
        exact = wide[-1] + np.log1p(np.exp(wide[:-1] - wide[-1]).sum())
        assert get(dr.logsumexp(x, 0))[-1] == pytest.approx(exact, rel=1e-6, abs=0)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_logsumexp_where_the_log_cancels_the_greatest_element(queue, dtype):
    size, rng = 2_000_003, np.random.default_rng(0)
    flat, stairs = np.zeros(size), np.zeros(size)
    stairs[-16 * 256 * 12 :] = np.repeat(np.arange(12) * 1.01, 16 * 256) * (
        np.arange(49152) % 999 < 1
    )
    spike = np.append(np.full(size, -14.3), 0)
    for logits in (flat, stairs, spike, spike[::-1], np.linspace(-70, 0, size), rng.random(size)):
        check_reduction("logsumexp", put(logits - np.logaddexp.reduce(logits), queue, dtype))


@pytest.mark.parametrize("name", FLOATING)
@pytest.mark.covering(1)
def test_the_ends_of_the_range(laid_out, name):
    cases = [
        ([GREATEST] * 7, GREATEST),
        ([GREATEST, GREATEST, -GREATEST, -GREATEST, 0], 0),
        ([GREATEST, -GREATEST] * 20, 1e-30),
        ([LEAST, 2 * LEAST, 3 * LEAST], LEAST),
        ([1e-38, 1e38, 1e-20, 1, 1e20], 0),
    ]
    for values, neutral in cases:
        check_reduction(name, laid_out(values, neutral), 0)


@pytest.mark.parametrize("name", ["mean", "var", "reduce_hypot"])
def test_every_magnitude_beside_its_neighbours(queue, name):
    """Each column has its own scale, and crosses into the next ones, where states are aligned."""
    rng = np.random.default_rng(0)
    exponents = np.arange(-146, 122) + np.repeat(rng.integers(-3, 4, (20, 1)), 16, 0)
    x = put(np.ldexp(rng.uniform(-1, 3, exponents.shape), exponents), queue, "f4")
    check_reduction(name, x, 0)
    check_reduction(name, x.T.copy(order="C"), 1)


@pytest.mark.parametrize("name", ["var", "reduce_hypot"])
@pytest.mark.parametrize("zeros", [0, 700])
@pytest.mark.covering(1)
def test_data_that_outgrow_the_scale_of_their_first_tile(queue, name, zeros):
    """Each column climbs at its own rate, and the steepest through the whole range."""
    rng, rows = np.random.default_rng(0), 2100
    exponents = -140 + np.linspace(0, 1, rows)[:, None] * rng.uniform(0, 260, 640)
    host = (rng.uniform(-1, 3, exponents.shape) * 2**exponents).astype("f4")
    host[:zeros] = 0
    check_reduction(name, put(host, queue), 0)
    check_reduction(name, put(host.T.copy(), queue), 1)


def hostile_columns(rows, columns=2000):
    """Each column is one reduction, with magnitudes of its own."""
    rng, row = np.random.default_rng(rows), np.arange(rows)[:, None]

    def each(low, high):
        return rng.uniform(low, high, columns)

    logits = rng.standard_normal((rows, columns)) * each(0, 20)
    rising = row * each(0, 3) / rng.choice([1, 16, 256], columns)
    kinds = [
        np.broadcast_to(each(0.1, 10), logits.shape),
        np.where(row % 16 < rng.integers(1, 5, columns), each(1, 9), each(100, 900)),
        np.where(row == 0, 1, 2 ** each(-28, -20)),  # Each term is lost beside the first.
        np.where(row % 16 == 0, each(1.5, 2.2), each(3.2, 3.4)) * 1e38,
        np.where(row % 16 == 1, 1, -1) * each(1.7e38, 1.8e38),
        np.exp(rng.uniform(-100, 88, logits.shape)) * rng.choice([-1, 1], logits.shape),
        (1 + rng.integers(0, 2, logits.shape) * 2.0**-23) * 2 ** np.floor(each(-126, 127)),
        rng.integers(-3, 9, logits.shape) * float(LEAST),
        *(values - np.logaddexp.reduce(values) for values in (logits, rising)),
        logits - logits.max(0),
    ]
    return np.hstack(kinds).astype("f4")


@pytest.mark.parametrize("name", FLOATING)
@pytest.mark.parametrize("rows", [2, 7, 16, 100])
@pytest.mark.covering(2)
def test_hostile_data(queue, name, rows):
    check_reduction(name, put(hostile_columns(rows), queue), 0)


@pytest.mark.parametrize("rows", [7, 16, 100])
def test_group_norm_of_hostile_data(queue, rows):
    host = hostile_columns(rows).T.copy()[:, None]
    y = dr.group_norm(put(host, queue), 1, eps=1e-100)
    assert group_norm_error(get(y), host, 1, eps=1e-100) < 1


def test_the_mean_of_constant_data_is_that_constant(queue):
    for value in (0.1, 1234.567, GREATEST, -1e-33, 3 * LEAST):
        assert float(dr.mean(constant(value, (20_011, 1001), queue))) == np.float32(value)


def test_means_of_the_widest_integers(queue):
    for dtype, value in (("i8", -(2**63)), ("u8", 2**64 - 1)):
        x = put(np.full(3000, value, dtype), queue)
        assert (float(dr.mean(x)), float(dr.var(x))) == (float(value), 0)
