"""Planning needs no device."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dpreduce._diagnose.measure.models import MODEL_SHAPES, Model
from dpreduce._plan import reduction, walk
from dpreduce._plan.device import BLOCK_SIZE, LANES, Device
from dpreduce._plan.operator import Operator
from dpreduce._plan.plan import Divisor
from dpreduce._plan.tuning import CPU_TUNING
from tools.covering import covering
from tools.workloads import PATTERNS, View, group_norm_plan, reduction_problem

from ..devices import GPUS


@given(st.integers(0, 2**63 - 1), st.integers(1, 2**63 - 1) | st.integers(1, 1000))
def test_division_by_multiplication(dividend, value):
    divisor = Divisor.of(value)
    assert divisor.multiplier < 2**64
    assert ((dividend * divisor.multiplier >> 64) + dividend) >> divisor.shift == dividend // value


@pytest.mark.parametrize(
    ("shape", "groups", "kernels", "sub_groups"),
    [
        ((2048, 384), 32, ["group_norm_small"], 8),
        ((64, 64, 100), 32, ["group_norm_channels_first"], 8),
        ((1024, 128, 32, 32), 32, ["group_norm_channels_first"], 8),
        ((1, 128, 512, 512), 32, ["moments_rows", "group_norm_channels_first"], 32),
    ],
)
def test_the_plan_follows_the_size_of_a_group(shape, groups, kernels, sub_groups):
    launches = group_norm_plan(Model("", shape, groups), False, "f4", GPUS["Arc A770"]).launches
    assert [launch.kernel for launch in launches] == [f"{name}_float32" for name in kernels]
    assert launches[0].work_group_size == sub_groups * LANES


@pytest.mark.parametrize("gpu", GPUS)
@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_a_group_that_fits_the_registers_is_held_there(gpu, dtype):
    model = Model("", (1024, 128, 32, 32))
    (launch,) = group_norm_plan(model, False, dtype, GPUS[gpu]._replace(cache_bytes=0)).launches
    assert launch.access.held_blocks * BLOCK_SIZE * launch.work_group_size == 4 * 32 * 32
    assert launch.read_bytes == launch.written_bytes


@pytest.mark.parametrize("last", [False, True])
def test_a_second_pass_counts_unless_the_cache_holds_what_is_in_flight(last):
    def reads(cache_bytes):
        device = GPUS["Arc B580"]._replace(cache_bytes=cache_bytes)
        (launch,) = group_norm_plan(Model("", (256, 128, 256, 256)), last, "f4", device).launches
        return launch.read_bytes / launch.written_bytes

    assert reads(1 << 40) == 1
    assert 1.7 < reads(1 << 20) <= 2


@pytest.mark.parametrize("gpu", GPUS)
def test_partial_states_are_a_small_part_of_the_traffic(gpu):
    for model, last, dtype in itertools.product(MODEL_SHAPES, (False, True), ("f2", "f4")):
        launches = group_norm_plan(model, last, dtype, GPUS[gpu]).launches
        data = launches[-1].written_bytes
        moved = sum(launch.read_bytes + launch.written_bytes for launch in launches)
        assert moved <= 3.05 * data


@pytest.mark.parametrize("gpu", GPUS)
@pytest.mark.parametrize("shape", [(2, 1280, 8, 8), (1, 1280, 8, 8), (1, 640, 16, 16)])
def test_a_small_input_takes_one_launch_on_every_core(gpu, shape):
    device = GPUS[gpu]
    cores = device.compute_units // (16 if device.tuning.registers < 128 else 8)
    for last, dtype in itertools.product((False, True), ("f2", "f4")):
        (launch,) = group_norm_plan(Model("", shape), last, dtype, device).launches
        assert launch.work_groups >= min(cores, shape[0] * 32)


@pytest.mark.parametrize(("size", "lanes"), [(16, 1), (17, 2), (32, 2), (33, 4), (100, 8)])
def test_short_rows_get_a_few_lanes_each(size, lanes):
    kernels = walk.Kernels("sum", "float32", "float32", 8)
    problem = walk.Problem(kernels, walk.Finish(), (10**6, size), (1,), ((size, 1),), (4,))
    (launch,) = reduction.plan_reduction(problem, GPUS["Arc B580"]).launches
    assert (launch.kernel, launch.access.team_lanes) == ("sum_items_float32", lanes)


def plan_outer_axes(shape, device, drifts=False):
    """The variance over the first and last of three axes, with a gap after each run."""
    kernels = walk.Kernels("moments", "float32", "float32", 28, drifts=drifts)
    strides = (shape[1] * (shape[2] + 1), shape[2] + 1, 1)
    problem = walk.Problem(kernels, walk.Finish(), shape, (0, 2), (strides,), (4,))
    return reduction.plan_reduction(problem, device).launches[0]


def test_busy_items_spread_out_and_keep_chains_short():
    cpu = Device(2, 8192, 256 << 10, 0, True, CPU_TUNING)
    assert plan_outer_axes((10_000, 64, 3), cpu).work_groups >= 2
    for shape in ((10_000_000, 64, 3), (10**9, 2, 3)):
        launch = plan_outer_axes(shape, cpu, drifts=True)
        piece_size = launch.arguments["piece_size"]
        assert (launch.kernel, piece_size <= 512) == ("moments_items_float32", True)


@pytest.mark.parametrize(
    ("strides", "touched"),
    [((6, 1), 24_000), ((18, 1), 72_000), ((12, -2), 48_000), ((10_000, 1), 152_000), ((0, 1), 24)],
)
def test_small_gaps_count_towards_what_a_cache_must_hold(strides, touched):
    kernels = walk.Kernels("sum", "float32", "float32", 8)
    problem = walk.Problem(kernels, walk.Finish(), (1000, 6), (0,), (strides,), (4,))
    assert walk.Walk(problem, CPU_TUNING).touched_bytes == touched


def test_a_covering_has_every_pair_in_few_cases():
    cases = list(itertools.product(range(5), range(4), range(3), range(2)))
    chosen = covering({case: case for case in cases}, strength=2)
    for i, j in itertools.combinations(range(4), 2):
        assert {(case[i], case[j]) for case in chosen} == {(case[i], case[j]) for case in cases}
    assert len(chosen) <= 24


@pytest.mark.parametrize(
    "device", [GPUS["Iris Xe"], Device(2, 8192, 32 << 10, 0, True, CPU_TUNING)]
)
@pytest.mark.parametrize("pattern", PATTERNS)
def test_a_large_state_gets_a_legal_plan_or_an_error_with_its_size(device, pattern):
    def plan(state_bytes, size, device=device):
        kernels = walk.Kernels("custom", "", "", state_bytes, drifts=True)
        operator = Operator("custom", kernels, walk.Finish(), (), 0)
        problem = reduction_problem(operator, [np.dtype("f4")], View.of(pattern, size))
        return reduction.plan_reduction(problem, device)

    for state_bytes, size in itertools.product((260, 1008), (300, 10**6, 10**10)):
        assert all(
            one.local_bytes <= device.local_bytes for one in plan(state_bytes, size).launches
        )
    with pytest.raises(ValueError, match="state takes 5000 bytes"):
        plan(5000, 300)
    with pytest.raises(ValueError, match="state takes 260 bytes"):
        plan(260, 300, device._replace(max_work_group_size=LANES // 2))
