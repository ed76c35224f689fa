"""Operators of the kinds that users write, and two with faults that the GPU check has to find."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

import dpreduce as dr
from dpreduce._compile import cpp_operator, python_operator, versions
from dpreduce._compile.entry_points import Usage
from dpreduce._plan.operator import Operator
from dpreduce._plan.plan import Access, Launch

_FLOAT32 = np.dtype(np.float32)
_PLAIN = Usage()


def _later_if_greater(a: Any, b: Any) -> Any:
    return tuple(np.where(b[0] > a[0], second, first) for first, second in zip(a, b, strict=True))


def _add_fields(a: Any, b: Any) -> Any:
    return tuple(map(np.add, a, b, strict=True))


def _top_two(a: Any, b: Any) -> Any:
    return np.maximum(a[0], b[0]), np.maximum(np.minimum(a[0], b[0]), np.maximum(a[1], b[1]))


SAMPLES = (
    (dr.Reduction(np.add, 0, map=abs, commutative=True), ["float32"]),
    (dr.Reduction(np.bitwise_xor, 0, commutative=True), ["uint8"]),
    (dr.Reduction(np.logical_xor, False, commutative=True), ["bool"]),
    (dr.Reduction(np.add, 0, map=np.multiply, commutative=True), ["float16", "float16"]),
    (dr.Reduction(np.add, 0, map=np.multiply, commutative=True), ["bfloat16", "bfloat16"]),
    (dr.Reduction(np.add, 0, map=np.multiply, commutative=True), ["float64", "float64"]),
    (
        dr.Reduction(np.add, 0, map=lambda p: p * np.log(p), commutative=True, name="entropy"),
        ["float32"],
    ),
    (
        dr.Reduction(
            _add_fields,
            (0, 0),
            map=lambda x, w: (x * w, w),
            finalize=lambda s: s[0] / s[1],
            commutative=True,
            name="weighted mean",
        ),
        ["float32", "float32"],
    ),
    (
        dr.Reduction(
            _top_two,
            (-np.inf, -np.inf),
            map=lambda x: (x, -np.inf),
            commutative=True,
            name="top two",
        ),
        ["float32"],
    ),
    (
        dr.Reduction(
            _later_if_greater,
            (-np.inf, 0),
            map=lambda i, x: (x, i),
            indexed=True,
            name="first peak",
        ),
        ["float32"],
    ),
    (
        dr.Reduction(lambda f, g: (f[0] * g[0], f[1] * g[0] + g[1]), (1, 0), name="recurrence"),
        ["float32", "float32"],
    ),
)

# Its second value makes a number an argument of the kernels.
_ABOVE = dr.Reduction(np.add, 0, map=lambda x, low: np.where(x > low, x - low, 0), name="above")

_PLANTED = """
template <class Number, int Fields>
struct PowerSums {
  using Input = dpreduce::Inputs<float>;
  using State = dpreduce::Tile<Number, Fields>;
  static constexpr bool commutative = true;

  static State identity() { return {}; }
  static State load(float x) {
    State powers;
    dpreduce::unrolled<Fields>([&](int i) { powers[i] = i ? powers[i - 1] * x : x; });
    return powers;
  }
  static State combine(State a, State b) {
    dpreduce::unrolled<Fields>([&](int i) { a[i] += b[i]; });
    return a;
  }
  static float finish(State sums) {
    return dpreduce::fold_tree<Fields>([&](int i) { return sums[i]; }, std::multiplies());
  }
};
struct TooWide : PowerSums<float, 80> {};
struct StrayDouble : PowerSums<double, 1> {};
"""


def _traced(
    reduction: dr.Reduction, inputs: Sequence[Any], has_float64: bool, usage: Usage = _PLAIN
) -> Operator:
    definition = python_operator.PythonOperator(*reduction._snapshot.definition)
    written = python_operator.write(definition, inputs, has_float64)
    return versions.operator_for(written, reduction._name, usage)[0]


def operators(has_float64: bool) -> Iterator[tuple[Operator, tuple[np.dtype, ...]]]:
    """The samples that such a device can run, with the dtypes of their arrays."""
    for reduction, names in SAMPLES:
        if has_float64 or "float64" not in names:
            dtypes = tuple(map(np.dtype, names))
            yield _traced(reduction, dtypes, has_float64), dtypes
    yield [_traced(_ABOVE, (_FLOAT32, low), has_float64) for low in (1, 2)][-1], (_FLOAT32,)


def masked_operators(is_segmented: bool) -> Iterator[tuple[Operator, tuple[np.dtype, ...]]]:
    """One sample that commutes and one that does not, with the dtypes of their arrays and mask."""
    for reduction, names in SAMPLES[:1] + SAMPLES[-1:]:
        dtypes = tuple(map(np.dtype, names))
        usage = Usage(is_masked=True, is_segmented=is_segmented)
        yield _traced(reduction, dtypes, False, usage), (*dtypes, np.dtype(bool))


def module(operator: Operator, kernel: str, access: Access) -> bytes:
    assert operator.code is not None
    return operator.code.modules([Launch(kernel, 1, 1, 0, {}, access)])[0]


def planted(name: str) -> bytes:
    """The rows kernel of TooWide, whose state fits in no registers, or of StrayDouble."""
    definition = cpp_operator.CppOperator(_PLANTED, name, ())
    operator = cpp_operator.operator_for(definition, (_FLOAT32,), _PLAIN, None, lambda _: ())
    return module(operator, operator.kernels.name("rows"), Access())
