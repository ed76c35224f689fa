"""Every built-in kernel runs, and agrees with NumPy."""

import itertools

import dpnp
import numpy as np
import pytest

import dpreduce as dr
from dpreduce._compile.entry_points import SEGMENT_PATTERNS
from dpreduce._diagnose.compare import check_reduction
from dpreduce._diagnose.reference.reductions import DTYPES, FUNCTIONS, random_data, takes
from dpreduce._plan.builtins import BUILTINS, Request
from dpreduce._runtime.loader import built_in_names
from tools import gap_workloads
from tools.workloads import built_in_operators

from ..arrays import put
from ..devices import MINIATURES, planning_for

PAIRS = [pair for pair in itertools.product(FUNCTIONS, DTYPES) if takes(*pair)]
PATTERNS = {"rows": ((2, 4501), 1), "columns": ((301, 37), 0), "items": ((70, 13), 1)}
DEVICES = {**MINIATURES, "no float64": MINIATURES["small gpu"]._replace(has_float64=False)}


def devices_for(dtype):
    return ["small cpu", "small gpu" if dtype in ("float64", "complex128") else "no float64"]


@pytest.mark.parametrize(
    ("name", "dtype", "device"),
    [(name, dtype, device) for name, dtype in PAIRS for device in devices_for(dtype)],
)
@pytest.mark.parametrize("pattern", PATTERNS)
@pytest.mark.covering(2)
def test_every_kernel(queue, name, dtype, device, pattern):
    (shape, axis), has_float64 = PATTERNS[pattern], DEVICES[device].has_float64
    # Rows that are upside down are merged by a second launch on any device.
    x = put(random_data(name, shape, dtype), queue)[::-1]
    with planning_for(DEVICES[device]):
        check_reduction(name, x, axis, has_float64=has_float64)
        kernels = [launch.kernel for launch in dr.explain(getattr(dr, name), x, axis).launches]
    assert f"_{pattern}_" in kernels[0]
    assert pattern != "rows" or "_merge_" in kernels[1]
    assert has_float64 or not any("float64" in kernel for kernel in kernels)


@pytest.mark.parametrize("name", ["logsumexp", "reduce_hypot"])
@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
def test_functions_of_real_numbers_refuse_complex_ones(queue, name, dtype):
    with pytest.raises(TypeError, match="takes real numbers"):
        getattr(dr, name)(put([1], queue, dtype))


@pytest.mark.both_generations
@pytest.mark.parametrize(("name", "dtype"), [p for p in PAIRS if p[0] != "minmax"])
def test_result_dtypes_are_those_of_dpnp(queue, name, dtype):
    x = put(np.ones(3), queue, dtype)
    request = Request(name, x.dtype, queue.sycl_device.has_aspect_fp64)
    assert BUILTINS[name](request).result_dtypes == (getattr(dpnp, name)(x).dtype,)


def every_operator():
    return [op for has_float64 in (False, True) for op, _ in built_in_operators(has_float64)]


def test_the_host_asks_for_exactly_the_kernels_that_ship():
    patterns = ("rows", "columns", "items", "merge")
    others = ("group_norm_", "copy_", "plain_", "atomic_")
    wanted = {op.kernels.name(pattern) for op in every_operator() for pattern in patterns}
    for has_float64 in (False, True):
        for op, _ in gap_workloads.built_in_operators(has_float64):
            masked = () if op.kernels.indexed else patterns
            wanted |= set(map(op.kernels.name, (*masked, *SEGMENT_PATTERNS)))
    wanted |= {f"weighted_moments_merge_complex{bits}" for bits in (64, 128)}
    assert wanted == {name for name in built_in_names() if not name.startswith(others)}
