"""Planning needs no device."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dpreduce._measure.models import MODEL_SHAPES
from dpreduce._device import CPU_TUNING, LANES, Device
from dpreduce._plans import reduction
from dpreduce._plans.group_norm import Problem, plan_group_norm
from dpreduce._plans.plan import Divisor

from .devices import GPUS


@given(st.integers(0, 2**63 - 1), st.integers(1, 2**63 - 1) | st.integers(1, 1000))
def test_division_by_multiplication(dividend, value):
    divisor = Divisor.of(value)
    assert divisor.multiplier < 2**64
    assert ((dividend * divisor.multiplier >> 64) + dividend) >> divisor.shift == dividend // value


def plan(shape, groups, channels_last, dtype, device):
    return plan_group_norm(Problem.dense(shape, groups, channels_last, dtype), device)


@pytest.mark.parametrize("gpu", GPUS)
@pytest.mark.parametrize("channels_last", [False, True])
@pytest.mark.parametrize("dtype", ["f2", "f4"])
def test_model_shapes_get_legal_plans_that_fill_a_gpu(gpu, channels_last, dtype):
    device = GPUS[gpu]
    for model in MODEL_SHAPES:
        made = plan(model.shape, model.groups, channels_last, dtype, device)
        assert made.scratch_bytes < max(1e6, made.input_bytes / 100), model
        for launch in made.launches:
            assert launch.work_group_size % LANES == 0
            assert launch.work_group_size <= device.max_work_group_size
            assert launch.local_bytes <= device.local_bytes
            if math.prod(model.shape) >= 2048 * device.threads:
                assert (
                    launch.work_groups * launch.work_group_size >= 0.8 * LANES * device.threads
                ), model


@pytest.mark.parametrize(
    ("shape", "groups", "kernels", "sub_groups"),
    [
        ((2048, 384), 32, ["tiny"], 8),
        ((64, 64, 100), 32, ["channels_first"], 8),
        ((1024, 128, 32, 32), 32, ["channels_first"], 8),
        ((1, 128, 512, 512), 32, ["channels_first_moments", "channels_first"], 32),
    ],
)
def test_the_plan_follows_the_size_of_a_group(shape, groups, kernels, sub_groups):
    launches = plan(shape, groups, False, "f4", GPUS["Arc A770"]).launches
    assert [launch.kernel for launch in launches] == [f"group_norm_{k}_float32" for k in kernels]
    assert launches[0].work_group_size == sub_groups * LANES


def plan_outer_axes(shape, device):
    """The variance over the first and last of three axes."""
    kernels = reduction.Kernels("moments", "float32", "float32", 24)
    strides = (shape[1] * shape[2], shape[2], 1)
    problem = reduction.Problem(
        kernels, reduction.Finish(), shape, (0, 2), (strides,), (4,), (0, 1, 0)
    )
    return reduction.plan_reduction(problem, device).launches[0]


def test_busy_items_spread_out_and_never_count_past_float32():
    cpu = Device(2, 8192, 256 << 10, True, CPU_TUNING)
    busy = plan_outer_axes((10_000, 64, 3), cpu)
    assert (busy.kernel, busy.work_groups) == ("moments_items_float32", 4)
    assert plan_outer_axes((10_000_000, 64, 3), cpu).kernel == "moments_rows_float32"
