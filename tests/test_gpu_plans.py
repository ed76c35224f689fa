"""Plans for real GPUs are legal, fill the hardware, and are right on the device at hand."""

import functools
import itertools
import math

import dpnp
import numpy as np
import pytest

import dpreduce as dr
from dpreduce import _spirv
from dpreduce._builtins import BUILTINS, Request
from dpreduce._device import LANES
from dpreduce._loader import built_in_module
from dpreduce._measure.group_norm import Case, OnDevice
from dpreduce._measure.models import MODEL_SHAPES
from dpreduce._plans import group_norm, reduction, walk
from dpreduce._plans.axes import dense_strides
from dpreduce._reference.reductions import random_data

from .arrays import need_memory, put
from .devices import GPUS, planning_for

GREATEST_GAP = dr.Reduction(np.maximum, 0, map=lambda a, b: abs(a - b), commutative=True)

# A shape with one free size, its steps, and the reduced axes.
PATTERNS = {
    "whole": ((-1,), (1,), (0,)),
    "flipped": ((-1,), (-1,), (0,)),
    "strided": ((-1,), (3,), (0,)),
    "few rows": ((3, -1), (1, 1), (1,)),
    "long rows": ((-1, 3001), (1, 1), (1,)),
    "medium rows": ((-1, 100), (1, 1), (1,)),
    "short rows": ((-1, 3), (1, 1), (1,)),
    "columns": ((-1, 3001), (1, 1), (0,)),
    "strided columns": ((-1, 1001), (1, 2), (0,)),
    "narrow columns": ((-1, 3), (1, 1), (0,)),
    "short columns": ((5, -1), (1, 1), (0,)),
    "middle axis": ((-1, 211, 97), (1, 1, 1), (1,)),
    "outer axes": ((-1, 64, 49), (1, 1, 1), (0, 2)),
    "outer axes, short runs": ((-1, 3, 2), (1, 1, 1), (0, 2)),
    "alternate axes": ((-1, 6, 3, 43), (1, 1, 1, 1), (0, 2)),
}


def sized(pattern, size):
    shape, steps, axes = PATTERNS[pattern]
    shape = tuple(n if n > 0 else max(1, size // -math.prod(shape)) for n in shape)
    return shape, tuple(n * abs(step) for n, step in zip(shape, steps, strict=True)), steps, axes


def assert_legal_and_filling(plan, elements, device):
    assert len(plan.launches) <= 2
    assert plan.scratch_bytes < max(1e6, plan.launches[0].read_bytes / 100)
    for launch in plan.launches:
        assert launch.work_group_size % LANES == 0
        assert launch.work_group_size <= device.max_work_group_size
        assert launch.local_bytes <= device.local_bytes
        assert 0 < launch.work_groups < 2**32
        assert device.has_float64 or not needs_float64(launch.kernel)
        if elements >= 2048 * device.threads and "_merge_" not in launch.kernel:
            assert launch.work_groups * launch.work_group_size >= 0.8 * LANES * device.threads


@functools.cache
def needs_float64(kernel):
    return _spirv.uses_float64(built_in_module(kernel))


@pytest.mark.parametrize("gpu", GPUS)
@pytest.mark.parametrize("model", MODEL_SHAPES, ids=lambda model: str(model.shape))
def test_group_norm_plans(gpu, model):
    shape, stride, device = model.shape, math.prod(model.shape[1:]), GPUS[gpu]
    sizes = (shape[0], model.groups, shape[1] // model.groups, math.prod(shape[2:]))
    for last, dtype in itertools.product(
        (False, True), ("f2", "f4", "f8")[: 2 + device.has_float64]
    ):
        problem = group_norm.Problem(*sizes, last, stride, stride, np.dtype(dtype))
        plan = group_norm.plan_group_norm(problem, device)
        assert_legal_and_filling(plan, math.prod(shape), device)


@pytest.mark.parametrize("gpu", GPUS)
@pytest.mark.parametrize("pattern", PATTERNS)
def test_reduction_plans(gpu, pattern):
    device = GPUS[gpu]
    dtypes = ["int8", "int64", "float32", "complex128" if device.has_float64 else "complex64"]
    sizes = (10**3, 10**5, 10**7, 10**8, 10**10)
    for name, dtype, size in itertools.product(("sum", "argmax", "var"), dtypes, sizes):
        shape, whole, steps, axes = sized(pattern, size)
        operator = BUILTINS[name](Request(name, np.dtype(dtype), device.has_float64))
        strides = tuple(
            map(math.prod, zip(dense_strides(whole, range(len(whole))), steps, strict=True))
        )
        arrays = ((strides,), (np.dtype(dtype).itemsize,))
        problem = walk.Problem(operator.kernels, operator.finish, shape, axes, *arrays)
        assert_legal_and_filling(
            reduction.plan_reduction(problem, device), math.prod(shape), device
        )


@pytest.mark.parametrize("pattern", PATTERNS)
def test_reduction_values(queue, pattern):
    _, whole, steps, axes = sized(pattern, 10**7)
    view = tuple(slice(None, None, step) for step in steps)
    host = np.resize(random_data("sum", (100_003,), "int32"), whole)
    x, sums = put(host, queue)[view], host[view].sum(axes)
    for device in GPUS.values():
        with planning_for(device):
            np.testing.assert_array_equal(dpnp.asnumpy(dr.sum(x, axes)), sums)


@pytest.mark.parametrize("last", [False, True])
@pytest.mark.parametrize("model", MODEL_SHAPES, ids=lambda model: str(model.shape))
def test_group_norm_values(queue, model, last):
    """The device's own plan is held against NumPy, and each GPU's against that."""
    case = Case(model, last, "float32")
    need_memory(queue, case.nbytes, copies=4)
    arrays = OnDevice(case, queue)
    arrays.checked_error(out=arrays.out)
    for device in GPUS.values():
        with planning_for(device):
            y = arrays.ours()
        assert float(GREATEST_GAP(y, arrays.out)) < 1e-5
