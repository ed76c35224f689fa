"""Operators that are written in C++."""

import math
import pickle
from pathlib import Path

import numpy as np
import pytest

import dpreduce as dr

from ..arrays import get, put
from ..devices import GPUS, planning_for

RUN_LENGTH = """
namespace mine {
// The longest run of positive elements.
template <class T>
struct LongestRun {
  using Input = dpreduce::Inputs<T>;
  struct State { int size, head, tail, best; };
  static constexpr bool commutative = false;

  static State identity() { return {}; }
  static State load(T x) { return {1, x > 0, x > 0, x > 0}; }
  static State combine(State a, State b) {
    return {a.size + b.size, a.head == a.size ? a.size + b.head : a.head,
            b.tail == b.size ? b.size + a.tail : b.tail,
            std::max(std::max(a.best, b.best), a.tail + b.head)};
  }
  static auto finish(State state) { return std::tuple(state.best, state.best == state.size); }
};
}"""


def test_an_operator_in_cpp(queue, any_plan):
    host = np.zeros((2, 100_000), np.float32)
    host[0, 100:300] = host[0, 49_000:52_345] = host[1] = 1
    longest, whole = dr.Reduction.from_cpp(RUN_LENGTH, "mine::LongestRun")(put(host, queue), axis=1)
    assert (get(longest).tolist(), get(whole).tolist()) == ([3345, 100_000], [False, True])


def test_a_built_in_operator_serves_as_a_users(queue):
    source = """#include <dpreduce/operators/extremes.hpp>
        using Where = dpreduce::PlaceOfExtreme<float, dpreduce::End::least>;"""
    x = put([[3, 1, 1] * 100, [1, 2, math.nan] * 100], queue, np.float32)
    assert get(dr.Reduction.from_cpp(source, "Where")(x, axis=1)).tolist() == [1, 2]


HISTOGRAM = """
template <int Bins>
struct Histogram {
  using Input = dpreduce::Inputs<int>;
  struct State { int counts[Bins]; };
  static constexpr bool commutative = true;

  static State identity() { return {}; }
  static State load(int x) {
    State state;
    for (int i = 0; i < Bins; ++i) state.counts[i] = x == i;
    return state;
  }
  static State combine(State a, State b) {
    for (int i = 0; i < Bins; ++i) a.counts[i] += b.counts[i];
    return a;
  }
  static auto finish(State state) { return std::tuple(state.counts[3], state.counts[Bins - 1]); }
};
using Small = Histogram<64>;
using Huge = Histogram<50000>;
"""


@pytest.mark.soak  # The CPU driver takes up to half a minute for each.
@pytest.mark.parametrize(("shape", "axis"), [((300_000,), None), ((5000, 40), 0), ((50_000, 7), 1)])
@pytest.mark.parametrize("device", ["own", "Iris Xe"])
def test_a_large_state(queue, shape, axis, device):
    host = np.random.default_rng(0).integers(0, 64, shape, np.int32)
    with planning_for(GPUS.get(device)):
        found = dr.Reduction.from_cpp(HISTOGRAM, "Small")(put(host, queue), axis=axis)
    for counts, value in zip(found, (3, 63), strict=True):
        np.testing.assert_array_equal(get(counts), (host == value).sum(axis))


def test_a_state_that_is_too_large(x):
    with pytest.raises(dr.CompileError, match="has a State of 200000 bytes, and 1000 is the most"):
        dr.Reduction.from_cpp(HISTOGRAM, "Huge")(x)


MEMBERS = {
    "Input": "using Input = dpreduce::Inputs<int, int>;",
    "State": "using State = int;",
    "commutative": "static constexpr bool commutative = true;",
    "identity": "static int identity() { return 0; }",
    "load": "static int load(int x, int y) { return x * y * FACTOR; }",
    "combine": "static int combine(int a, int b) { return a + b; }",
    "finish": "static int finish(int a) { return a; }",
}


def dot(preamble, without=""):
    members = (line for name, line in MEMBERS.items() if name != without)
    return "\n".join([preamble, "struct Dot {", *members, "};"])


@pytest.fixture
def x(queue):
    return put([1, 2, 3], queue, np.int32)


@pytest.mark.parametrize(
    "member", [pytest.param(name, marks=[pytest.mark.soak] * (name != "load")) for name in MEMBERS]
)
def test_a_missing_member_is_named_in_one_line(x, member):
    with pytest.raises(dr.CompileError, match=rf"\ADot, for int32, int32, lacks .*{member}.*\Z"):
        dr.Reduction.from_cpp(dot("#define FACTOR 1", without=member), "Dot")(x, x)


def test_an_operator_for_other_dtypes(x):
    source = "#include <dpreduce/operators/sum.hpp>\nusing Sum = dpreduce::RealSum<float>;"
    with pytest.raises(dr.CompileError, match="for int32, has an Input that does not match"):
        dr.Reduction.from_cpp(source, "Sum")(x)


def test_an_error_is_at_the_users_own_line(x):
    with pytest.raises(dr.CompileError, match=r"<source>:3:\d+: error: unknown type name 'flaot'"):
        dr.Reduction.from_cpp("struct A {\n\n  flaot x;\n};", "A")(x)


def test_headers_of_the_users_own(x, tmp_path):
    folder = tmp_path / "odd $name; #1 -DFACTOR=0"
    folder.mkdir()
    for factor in (1, 10):
        (folder / "factor.hpp").write_text(f"#define FACTOR {factor}")
        operator = dr.Reduction.from_cpp(dot("#include <factor.hpp>"), "Dot", include_dirs=[folder])
        assert int(operator(x, x)) == 14 * factor
    assert int(pickle.loads(pickle.dumps(operator))(x, 2)) == 120


@pytest.mark.soak
@pytest.mark.parametrize(
    "preamble",
    [
        "#define FACTOR std::gcd(4, 6)",
        "#define FACTOR sizeof(sycl::ext::oneapi::bfloat16)",
        "#include <cmath>\n#include <sycl/sycl.hpp>\n#define FACTOR int(std::fabs(-2.0f))",
    ],
)
def test_all_of_sycl_is_within_reach(x, preamble):
    assert int(dr.Reduction.from_cpp(dot(preamble), "Dot")(x, x)) == 28


def test_bad_definitions(tmp_path):
    with pytest.raises(ValueError, match="identifier"):
        dr.Reduction.from_cpp("", "A>(); int b")
    with pytest.raises(TypeError, match="a list of folders"):
        dr.Reduction.from_cpp("", "A", include_dirs=str(tmp_path))
    with pytest.raises(NotADirectoryError, match="absent"):
        dr.Reduction.from_cpp("", "A", include_dirs=[tmp_path / "absent"])


def test_reductions_that_release_0_4_pickled_still_open(queue):
    stored = Path(__file__).parents[1] / "stored/reductions_0.4.pickle"
    sum_of_magnitudes, sum_in_cpp = pickle.loads(stored.read_bytes())
    x = put([3, -4, 5], queue, "i4")
    assert (int(sum_of_magnitudes(x)), int(sum_in_cpp(x))) == (12, 4)
