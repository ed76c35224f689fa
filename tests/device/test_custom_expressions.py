"""Traced functions mean what they mean in NumPy."""

import itertools
import operator
import random
import warnings

import numpy as np
import pytest
from scipy import special

import dpreduce as dr
from dpreduce._compile import python_operator
from dpreduce._compile.ufuncs import EXPRESSIONS

from ..arrays import get, put
from ..devices import GPUS, planning_for


def in_soak(*values):
    """Each of these cases takes the compiler several seconds."""
    return [pytest.param(value, marks=pytest.mark.soak) for value in values]


def awkward(dtype, seed):
    """Edge cases, shuffled so that each meets all of those of another seed."""
    dtype, rng = np.dtype(dtype), np.random.default_rng(seed)
    if dtype.kind == "c":
        return (rng.normal(size=(2000, 2)) @ [1, 1j]).astype(dtype)
    if dtype.kind == "f":
        edges = [0, -0.0, 1, -1, 0.5, 0.1, -2.5, 3, 7, 1000, np.inf, -np.inf, np.nan]
    elif dtype.kind == "b":
        edges = [False, True]
    else:
        limits = np.iinfo(dtype)
        edges = [n for n in (0, 1, -1, 2, -3, 7, 31, 64, limits.min, limits.max) if n >= limits.min]
    return rng.choice(np.array(edges, dtype), 2000)


def assert_like_numpy(queue, functions, dtypes, tolerance=0):
    """Reducing no axis, with a `combine` that keeps the right side, leaves just `map`."""
    hosts = [awkward(dtype, seed) for seed, dtype in enumerate(dtypes)]
    mapped = dr.Reduction(
        lambda a, b: b,
        (0,) * len(functions),
        map=lambda *x: tuple(f(*x) for f in functions),
        commutative=True,
    )
    results = mapped(*(put(host, queue) for host in hosts), axis=())
    for function, result in zip(functions, results, strict=True):
        with warnings.catch_warnings(action="ignore"):
            expected = function(*hosts)
        assert result.dtype == expected.dtype, function
        if tolerance and expected.dtype.kind in "fc":
            np.testing.assert_allclose(
                get(result), expected, tolerance, tolerance, err_msg=str(function)
            )
        else:
            np.testing.assert_array_equal(get(result), expected, str(function))


class Tree:
    BINARY = (
        *(getattr(operator, name) for name in ["add", "sub", "mul", "truediv", "floordiv", "mod"]),
        *(
            getattr(operator, name)
            for name in ["lt", "le", "eq", "ne", "and_", "or_", "xor", "lshift", "rshift"]
        ),
        # Between zeros of either sign NumPy's choice varies; adding False makes both positive.
        *(lambda a, b, f=f: f(a, b) + False for f in (np.minimum, np.maximum)),
    )
    UNARY = (abs, operator.neg, operator.invert, np.sqrt, np.floor, np.isnan, np.square)
    CONSTANTS = (0, 1, 3, -2, 0.5, -1.25, True, np.int16(-7), np.float32(0.1))

    def __init__(self, rng, inputs, depth):
        grow = lambda: Tree(rng, inputs, depth - 1)  # noqa: E731
        self.function, *self.parts = rng.choices(
            [
                lambda: (rng.randrange(inputs),),
                lambda: (rng.choice(self.BINARY), grow(), grow()),
                lambda: (
                    rng.choice(self.BINARY),
                    *rng.sample([grow(), rng.choice(self.CONSTANTS)], 2),
                ),
                lambda: (rng.choice(self.UNARY), grow()),
                lambda: (np.where, grow(), grow(), grow()),
                lambda: (operator.methodcaller("astype", rng.choice(["f4", "?"])), grow()),
            ],
            [0, 8, 4, 3, 2, 1] if depth else [1, 0, 0, 0, 0, 0],
        )[0]()

    def __call__(self, *inputs):
        if not self.parts:
            return inputs[self.function]
        return self.function(
            *(part(*inputs) if isinstance(part, Tree) else part for part in self.parts)
        )

    def __repr__(self):
        return f"{getattr(self.function, '__name__', self.function)}{self.parts or ''}"


def numpy_accepts(function, dtypes):
    try:
        with warnings.catch_warnings(action="ignore"):
            function(*(np.ones(1, dtype) for dtype in dtypes))
    except TypeError, OverflowError:
        return False
    return True


@pytest.mark.parametrize("dtypes", ["f8 f2 u1 ?", *in_soak("f8 f4 i4", "i1 u2 i8 u8", "i2 u4 ?")])
def test_generated_expression_trees(queue, dtypes):
    rng, dtypes = random.Random(dtypes), dtypes.split()
    put(0.0, queue)  # NumPy's promotion reaches float64.
    trees = (Tree(rng, len(dtypes), depth=3) for _ in itertools.count())
    accepted = (tree for tree in trees if numpy_accepts(tree, dtypes))
    assert_like_numpy(queue, list(itertools.islice(accepted, 30)), dtypes)


@pytest.mark.parametrize("dtype", ["i1", "f4", *in_soak("?", "u2", "i8", "f2", "f8", "c8")])
def test_every_ufunc(queue, dtype):
    def calling(ufunc):
        def call(a, b):
            b = b & 7 if ufunc is np.power and np.dtype(dtype).kind == "i" else b
            return ufunc(*(a, b)[: ufunc.nin])

        call.__qualname__ = ufunc.__name__
        return call

    kind = np.dtype(dtype).kind
    names = [name for name, by_kind in EXPRESSIONS.items() if kind in by_kind]
    calls = [calling(getattr(np, name, None) or getattr(special, name)) for name in names]
    calls = [call for call in calls if numpy_accepts(call, [dtype] * 2)]
    assert_like_numpy(queue, calls, [dtype] * 2, 5 * np.finfo(dtype).eps if kind in "fc" else 0)


def test_other_spellings(queue):
    def in_place(x, n, z):
        total = x * 1
        total += x
        return total

    scale = np.float32(1.5)
    functions = [
        in_place,
        lambda x, n, z: x**2 + x**0.5 + 2**x * scale,
        lambda x, n, z: divmod(n, 3)[0] * divmod(n, 3)[1],
        lambda x, n, z: np.clip(x, -1, 2),
        lambda x, n, z: (n > -1) & (n < 1000) & (n != 7),
        lambda x, n, z: n.astype(np.int8) ** 3,
        lambda x, n, z: (z * z.conj()).real + np.imag(z + 2j) + n.imag,
    ]
    assert_like_numpy(queue, functions, ["f4", "u1", "c8"], 1e-6)


def test_functions_that_are_no_ufuncs(queue):
    functions = [
        lambda x, n, z: np.clip(n, 10, 300),
        lambda x, n, z: n.clip(-5, 100),
        lambda x, n, z: np.clip(n, min=5),
        lambda x, n, z: np.clip(x, None, n),
        lambda x, n, z: np.round(x),
        lambda x, n, z: np.round(x * 1.2345, 2),
        lambda x, n, z: x.round(-1),
        lambda x, n, z: np.round(n // 2 + 2, -1),
        lambda x, n, z: np.round(z, 1),
        lambda x, n, z: np.nan_to_num(x),
        lambda x, n, z: np.nan_to_num(x, nan=5, posinf=6, neginf=7),
        lambda x, n, z: np.isclose(x, n),
        lambda x, n, z: np.isclose(n, 30, atol=1),
        lambda x, n, z: np.isclose(x, x * 1.000001, equal_nan=True),
        lambda x, n, z: np.zeros_like(n),
        lambda x, n, z: np.ones_like(x, dtype="i2"),
        lambda x, n, z: np.full_like(z, 2),
        lambda x, n, z: np.exp(z) + np.log(z),
        lambda x, n, z: x.erf() if hasattr(x, "erf") else special.erf(x),
    ]
    assert_like_numpy(queue, functions, ["f4", "u1", "c8"], 1e-6)


def test_an_integer_and_a_python_float_meet_in_float64(queue):
    put(0.0, queue)
    functions = [lambda x, n: n * 0.5, lambda x, n: x + (n - 0.25), lambda x, n: np.maximum(n, 1.5)]
    assert_like_numpy(queue, functions, ["f4", "i4"])


@pytest.mark.parametrize("gpu", ["Arc B580", "Arc A770"])
def test_comparisons_are_exact_with_float64_or_without(queue, gpu):
    def counts(t, v):
        found = (np.where(t >= 1_700_000_100.0, v, 0), t < 1_700_000_050.5, t == 1.7e9, t > 1e300)
        return *found, t != 0.5, t.astype("u4") > -1.0, t < v * 1_700_000_128, t <= np.nan

    t, v = np.arange(200) + 1_700_000_000, np.ones(200, np.float32)
    operator = dr.Reduction(
        lambda a, b: tuple(map(np.add, a, b, strict=True)), (0,) * 8, map=counts
    )
    with planning_for(GPUS[gpu]):
        found = operator(put(t, queue), put(v, queue))
    assert [float(count) for count in found] == [100, 51, 1, 0, 200, 200, 128, 0]


def test_float64_is_rounded_once_to_float16(queue):
    """Each lies so near a tie of float16 that the nearest float32 is the tie."""
    ties = np.array([1 + 2**-11, 1 + 3 * 2**-11, 2**-25, 65520, -1 - 2**-11])
    host = np.concatenate([ties * (1 + 2**-40), ties, ties * (1 - 2**-40), [np.nan, 1e300, 1e-300]])
    halves = dr.Reduction(lambda a, b: b, 0, map=lambda x: x.astype("f2"))
    with np.errstate(over="ignore"):
        np.testing.assert_array_equal(get(halves(put(host, queue), axis=())), host.astype("f2"))


def source_for(function, *dtypes, has_float64=True):
    definition = python_operator.PythonOperator(np.add, 0, function, None, True, False)
    return python_operator.write(definition, tuple(map(np.dtype, dtypes)), has_float64).form.source


@pytest.mark.parametrize(
    "function",
    [
        lambda x, n: x * 0.1 + 1e-3,
        lambda x, n: np.where(x > 0.1, 1.0, 0.0),
        lambda x, n: (x > 0) * 0.5,
        lambda x, n: 1.0,
    ],
)
def test_a_python_float_brings_no_float64_into_a_float32_kernel(function):
    assert "double" not in source_for(function, "f4", "i4")
    assert "double" in source_for(function, "f8", "i4")


def test_promotion_stops_at_float32_without_float64(queue):
    host = np.arange(1, 100, dtype=np.int32)
    halves = dr.Reduction(np.add, 0, map=lambda n: n / 2 + np.sqrt(n) * np.float64(0))
    with planning_for(GPUS["Arc A770"]):
        total = get(halves(put(host, queue)))
    assert (total, total.dtype) == (2475, np.float32)
    assert "double" not in source_for(lambda n: (n / n).astype(float), "i8", has_float64=False)
