"""Plans for real GPUs are legal, fill the hardware, and are right on the device at hand."""

import functools
import itertools
import math
import re
from unittest import mock

import dpnp
import numpy as np
import pytest

import dpreduce as dr
from dpreduce._compile import spirv
from dpreduce._diagnose.measure.group_norm import Case, OnDevice
from dpreduce._diagnose.measure.models import MODEL_SHAPES
from dpreduce._diagnose.reference.reductions import REALS, random_data
from dpreduce._plan.builtins import BUILTINS, Request
from dpreduce._plan.device import LANES
from dpreduce._plan.plan import Stage
from dpreduce._plan.reduction import plan_reduction
from dpreduce._runtime.loader import built_in_module
from tools import gpu_variants, workloads
from tools.workloads import PATTERNS, View

from ..arrays import need_memory, put
from ..devices import GPUS, planning_for

GREATEST_GAP = dr.Reduction(np.maximum, 0, map=lambda a, b: abs(a - b), commutative=True)


def assert_legal_and_filling(plan, elements, device):
    assert len(plan.launches) <= 2 + ("group_norm" in plan.launches[-1].kernel)
    assert plan.scratch_bytes < max(1e6, plan.launches[0].read_bytes / 100)
    assert_launches_legal_and_filling(plan, elements, device)


def assert_launches_legal_and_filling(plan, elements, device):
    for launch in plan.launches:
        assert launch.work_group_size % LANES == 0
        assert launch.work_group_size <= device.max_work_group_size
        assert launch.local_bytes <= device.local_bytes
        assert 0 < launch.work_groups < 2**32
        assert device.has_float64 or not needs_float64(launch.kernel)
        if elements >= 256 * device.threads and not re.search(
            "merge|means|parameters", launch.kernel
        ):
            assert launch.work_groups * launch.work_group_size >= 0.8 * LANES * device.threads


@functools.cache
def needs_float64(kernel):
    return spirv.uses_float64(built_in_module(kernel))


@pytest.mark.parametrize("gpu", GPUS)
@pytest.mark.parametrize("model", MODEL_SHAPES, ids=lambda model: str(model.shape))
def test_group_norm_plans(gpu, model):
    device = GPUS[gpu]
    for last, dtype in itertools.product((False, True), REALS[: 2 + device.has_float64]):
        plan = workloads.group_norm_plan(model, last, dtype, device)
        assert_legal_and_filling(plan, math.prod(model.shape), device)


@pytest.mark.parametrize("gpu", GPUS)
@pytest.mark.parametrize("planner", [workloads.group_norm_plan, workloads.backward_plan])
def test_plans_of_fusions_and_gradients(gpu, planner):
    device = GPUS[gpu]
    dtypes = REALS[: 2 + device.has_float64]
    for model, last, dtype in itertools.product(MODEL_SHAPES, (False, True), dtypes):
        for parameters in workloads.parameter_sets(dtype)[-2:]:
            plan = planner(model, last, dtype, device, **parameters)
            assert_launches_legal_and_filling(plan, math.prod(model.shape), device)


@pytest.mark.parametrize("gpu", GPUS)
@pytest.mark.parametrize("pattern", PATTERNS)
def test_reduction_plans(gpu, pattern):
    device = GPUS[gpu]
    dtypes = ["int8", "int64", "float32", "complex128" if device.has_float64 else "complex64"]
    sizes = (10**3, 10**5, 300 * device.threads, 10**7, 10**8, 10**10)
    for name, dtype, size in itertools.product(
        ("sum", "argmax", "var"), map(np.dtype, dtypes), sizes
    ):
        view, operator = (
            View.of(pattern, size),
            BUILTINS[name](Request(name, dtype, device.has_float64)),
        )
        plan = plan_reduction(workloads.reduction_problem(operator, [dtype], view), device)
        assert_legal_and_filling(plan, math.prod(view.shape), device)


@pytest.mark.parametrize("gpu", GPUS)
@pytest.mark.parametrize("pattern", PATTERNS)
@pytest.mark.covering(1)
def test_reduction_values(queue, gpu, pattern):
    view = View.of(pattern, 10**7)
    host = np.resize(random_data("sum", (100_003,), "int32"), view.dense_shape)
    with planning_for(GPUS[gpu]):
        sums = dr.sum(put(host, queue)[view.slices], view.axes)
    np.testing.assert_array_equal(dpnp.asnumpy(sums), host[view.slices].sum(view.axes))


@pytest.mark.parametrize("gpu", GPUS)
@pytest.mark.parametrize("last", [False, True])
@pytest.mark.parametrize(
    "model",
    [
        pytest.param(model, marks=[pytest.mark.soak] * (math.prod(model.shape) > 5e7))
        for model in MODEL_SHAPES
    ],
    ids=lambda model: str(model.shape),
)
@pytest.mark.covering(1)
def test_group_norm_values(queue, gpu, model, last):
    """The device's own plan is held against NumPy, and the GPU's against that."""
    case = Case(model, last, "float32")
    need_memory(queue, case.nbytes, copies=4)
    arrays = OnDevice(case, queue)
    arrays.checked_error(out=arrays.out)
    with planning_for(GPUS[gpu]):
        y = arrays.ours()
    assert float(GREATEST_GAP(y, arrays.out)) < 1e-5


def test_the_compiler_check_gets_every_kind_of_launch():
    with mock.patch.object(gpu_variants.sample_operators, "SAMPLES", ()):
        variants = gpu_variants.every_variant(GPUS["Iris Xe"])

    def values(kernel, switch):
        chosen = gpu_variants.covering_variants(variants[kernel], strength=1)
        return {getattr(variant.access, switch) for variant in chosen}

    for switch in ("is_split", "dense_outputs", "single_run", "lane_stride"):
        assert values("sum_rows_float32", switch) == values("sum_columns_float32", switch) == {0, 1}
    assert values("sum_columns_uint8", "grouped_columns") == {0, 1}
    assert values("sum_items_uint8", "bytes_are_booleans") == {0, 1}
    assert values("moments_merge_float32", "keeps_states") == {0, 1}
    assert values("group_norm_small_float16", "half_arrays") == {0, 3, 7}
    assert values("sum_rows_float16", "shorts_are_bfloat16") == {0, 1}
    assert values("group_norm_backward_rows_float32", "stage") == set(Stage)
