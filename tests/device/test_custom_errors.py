import math

import dpctl
import dpnp
import numpy as np
import pytest

import dpreduce as dr
from dpreduce._runtime.compat import ExecutionPlacementError

from ..arrays import put


@pytest.fixture
def x(queue):
    return put([1, 2, 3], queue, np.int32)


@pytest.mark.parametrize(
    ("combine", "identity", "map", "message"),
    [
        (lambda a, b: a if a > b else b, 0, None, "instead of `if` use np.where"),
        (max, 0, None, "np.minimum and np.maximum"),
        (np.add, 0, math.sqrt, "instead of those of the math module"),
        (np.add, 0, np.float32, "use .astype"),
        (np.gcd, 0, None, "np.gcd cannot be traced"),
        (np.add, 0, np.cumsum, "np.cumsum cannot be traced"),
        (np.add, 0, lambda x: np.add(x, x, dtype="f4"), "np.add with options"),
        (np.add, 0, lambda x: np.sqrt(x.astype("c8")), "np.sqrt of complex64"),
        (np.add, 0, lambda x: x * np.arange(3), "pass an array as another input"),
        (np.add, 0, lambda x: None, "not on NoneType"),
        (lambda a, b: a[0] + b[0], 0, None, "has no fields"),
        (lambda a, b: (a, b), 0, None, "combine gives a tuple of 2, but identity is a single"),
        (lambda a, b: (*a, b[0]), (0, 0), lambda x: (x, x), "must keep one shape"),
        (np.add, (0, 0), abs, "map gives a single number"),
        (np.add, 0, lambda x: dpnp.where(x > 0, x, 0), "use NumPy's function of the same name"),
        (np.add, 0, dpnp.abs, "use NumPy's function of the same name"),
        (np.add, (0, 0), lambda x: (x, x), r"tuple\(map\(np.add, a, b\)\)"),
        (lambda a, b: a + b, (0, 0), lambda x: (x, x), r"tuple\(map\(np.add, a, b\)\)"),
        (np.add, (0, 0), lambda x: [x, x], "map gives a list; return a tuple"),
        (np.add, np.int8(0), lambda x: x / 2, "pins its field to int8, which cannot hold float"),
    ],
)
def test_what_cannot_be_traced(x, combine, identity, map, message):
    with pytest.raises(dr.TracingError, match=message):
        dr.Reduction(combine, identity, map=map)(x)


@pytest.mark.parametrize("identity", [0.5, math.nan, 2**40, 1j])
def test_an_identity_that_the_state_cannot_hold(x, identity):
    with pytest.raises(ValueError, match="does not fit the state's dtype, int32"):
        dr.Reduction(np.maximum, identity)(x)


def test_bad_definitions():
    for identity in (None, "0", [0, 1], (), ((0, 1), 2)):
        with pytest.raises(TypeError, match="identity must be"):
            dr.Reduction(np.add, identity)
    with pytest.raises(TypeError, match="combine must be a function"):
        dr.Reduction(None, 0)
    with pytest.raises(TypeError, match="finalize must be a function"):
        dr.Reduction(np.add, 0, finalize="sqrt")


def test_bad_arrays(queue, x):
    dot = dr.Reduction(np.add, 0, map=np.multiply)
    with pytest.raises(TypeError, match="one input must be an array"):
        dot(2, 3)
    with pytest.raises(TypeError, match=r"array 1 .* dpnp\.asarray"):
        dot(x, np.ones(3))
    with pytest.raises(ExecutionPlacementError, match="array 1"):
        dot(x, put([1], dpctl.SyclQueue(queue.sycl_device)))
    with pytest.raises(ValueError, match="broadcast"):
        dot(x, x[:2])
    dot(x, x, axis=(0,))
    for axis in ((0.0,), (False,)):
        with pytest.raises(TypeError, match="axis"):
            dot(x, x, axis=axis)


def test_a_functions_name_stays_text(x):
    def add(a, b):
        return a + b

    add.__name__ = '")\n#error é'
    assert int(dr.Reduction(add, 0)(x)) == 6
