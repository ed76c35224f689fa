"""A call computes what its functions mean at that moment, and compiles little for that."""

import functools
import pickle
import sys
import types
from unittest import mock

import numpy as np
import pytest

import dpreduce as dr
from dpreduce._compile import python_operator

from ..arrays import get, put

SCALE = 1


@pytest.fixture
def x(queue):
    return put([0, 2, 4], queue, np.float32)


@pytest.fixture
def traces():
    with mock.patch.object(python_operator, "write", wraps=python_operator.write) as spy:
        yield spy


class Settings:
    scale = 1

    def scaled(self, x):
        return x * self.scale


# Each of these gives a function that scales, and one that sets the scale.


def by_closure():
    scale = 1

    def change(new):
        nonlocal scale
        scale = new

    return (lambda x: x * scale), change


def by_global():
    return (lambda x: x * SCALE), functools.partial(setattr, sys.modules[__name__], "SCALE")


def by_helper():
    helper, change = by_closure()
    return (lambda x: sum(helper(part) for part in (x,))), change


def by_module():
    module = types.ModuleType("settings")
    return (lambda x: x * module.scale), functools.partial(setattr, module, "scale")


def by_attribute():
    settings = Settings()
    return (lambda x: x * settings.scale), functools.partial(setattr, settings, "scale")


def by_method():
    settings = Settings()
    return settings.scaled, functools.partial(setattr, settings, "scale")


def by_class():
    return (lambda x: x * Settings.scale), functools.partial(setattr, Settings, "scale")


def by_dictionary():
    settings = {}
    return (lambda x: x * settings["scale"]), lambda new: settings.update(scale=new)


def by_array_in_a_tuple():
    held = (np.ones(1, np.float32),)
    return (lambda x: x * held[0][0]), held[0].fill


def by_default():
    def scaled(x, scale=1):
        return x * scale

    return scaled, lambda new: setattr(scaled, "__defaults__", (new,))


def by_function_attribute():
    def scaled(x):
        return x * scaled.scale

    return scaled, functools.partial(setattr, scaled, "scale")


def by_name_of_a_global():
    return (lambda x: x * globals()["SCALE"]), by_global()[1]


@pytest.mark.parametrize("make", [value for name, value in vars().items() if name[:3] == "by_"])
def test_whatever_a_function_reads(x, make):
    function, change = make()
    operator = dr.Reduction(np.add, 0, map=function, name="scaled")
    for scale in (1, 10, 10, 3, 1):
        change(scale)
        assert float(operator(x)) == 6 * scale


def test_a_change_of_logic_or_dtype(x):
    step, scale = np.square, 1
    operator = dr.Reduction(np.add, 0, map=lambda x: step(x) * scale)
    assert float(operator(x)) == 20
    step, scale = np.negative, 1j
    assert complex(operator(x)) == -6j


def test_each_call_in_flight_keeps_its_own_number(queue):
    x = put(np.ones(2**22), queue, np.int8)
    operator = dr.Reduction(np.add, 0, map=lambda x, n: x * n, finalize=lambda s: s + 1)
    results = [operator(x, n) for n in range(40)]
    assert [int(result) for result in results] == [n * 2**22 + 1 for n in range(40)]


def test_a_loop_over_numbers_compiles_twice(queue, compiles):
    """The bound of the comparison, and the outer loop's number, start to change late."""
    host = np.arange(-5, 6, dtype=np.int16)
    x = put(host, queue)
    excess = dr.Reduction(np.add, 0, map=lambda n, a, t: np.where(n > t, a * (n - t) ** 2, 0))
    for a in (1, 2):
        for t in np.linspace(0.1, 3, 20).tolist():
            expected = np.where(host > t, a * (host - t) ** 2, 0).sum()
            assert float(excess(x, a, t)) == pytest.approx(expected)
    assert compiles.call_count == 2


def test_a_number_gives_the_same_bits_compiled_in_or_passed(queue):
    x = put(np.random.default_rng(0).random(5000), queue, np.float32)

    def terms(x, n):
        return x**n, x / n, n**x, x % n, np.hypot(x, n), x ** (n - 4), x ** (n - 2.5), x ** (n - 1)

    first, later = (
        dr.Reduction(lambda a, b: b, (0,) * 8, map=terms, name=name) for name in ("first", "later")
    )
    later(x, 7.5, axis=())
    assert "numbers[" in dr.explain(later, x, 3.0, axis=()).source
    assert "numbers[" not in dr.explain(first, x, 3.0, axis=()).source
    for p, q in zip(first(x, 3.0, axis=()), later(x, 3.0, axis=()), strict=True):
        np.testing.assert_array_equal(get(p), get(q))


def test_numbers_as_inputs_are_weakly_typed(queue):
    both = dr.Reduction(np.maximum, -np.inf, map=np.multiply)
    for dtype, number in (("i1", 3), ("f2", 1.5), ("i1", np.int16(300))):
        host = np.array([1, 2], dtype)
        np.testing.assert_array_equal(
            get(both(number, put(host, queue))), (number * host)[1], strict=True
        )
    with pytest.raises(OverflowError, match="300 out of bounds for int8"):
        both(put([1], queue, "i1"), 300)


def test_zeros_of_either_sign_and_of_each_type_are_told_apart(x):
    seen = dr.Reduction(lambda a, b: b, 0, map=lambda x, n: np.copysign(x, n), name="sign")
    assert [float(seen(x, zero)) for zero in (0.0, -0.0, 0, -0.0)] == [4, -4, 4, -4]


def halved(x):
    return np.abs(x) * 0.5


def test_an_operator_that_reads_nothing_changeable_is_traced_once(x, traces):
    def make():
        return dr.Reduction(lambda a, b: a + b, 0, map=halved)

    picklable = dr.Reduction(np.add, 0, map=halved)
    again = [make(), make(), picklable, pickle.loads(pickle.dumps(picklable))]
    assert [float(operator(x)) for operator in again * 2] == [3] * 8
    assert traces.call_count == 2
