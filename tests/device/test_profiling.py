"""`explain`, kernel names, and dpctl's timer."""

from unittest import mock

import dpctl
import dpnp
import numpy as np
import pytest

import dpreduce as dr
from dpreduce._runtime.launcher import Launch

from ..arrays import get, put
from ..devices import GPUS, planning_for


def test_a_split_reduction_is_explained(queue):
    x = dpnp.empty(10**7, dtype="f4", sycl_queue=queue)
    with planning_for(GPUS["Arc A770"]):
        plan = dr.explain(dr.minmax, x)
    rows, merge = plan.launches
    assert (rows.kernel, merge.kernel) == ("minmax_rows_float32", "minmax_merge_float32")
    assert (rows.read_bytes, merge.written_bytes) == (x.nbytes, 8)
    assert rows.written_bytes == merge.read_bytes == plan.scratch_bytes == 8 * rows.work_groups
    assert f"{rows.work_groups} x {rows.work_group_size} items" in str(plan)


def test_explaining_shows_copies_and_writes_nothing(queue):
    host = np.arange(2 * 4 * 100, dtype="f4").reshape(2, 4, 100)
    whole = put(host, queue)
    x = whole[..., ::2]
    plan = dr.explain(dr.group_norm, x, 2, activation="relu", out=x)
    copy_in, normalise, copy_out = plan.launches
    assert copy_in.kernel == copy_out.kernel == "copy_items_32bit"
    assert normalise.kernel.endswith("_relu_float32")
    assert {(one.read_bytes, one.written_bytes) for one in plan.launches} == {(x.nbytes, x.nbytes)}
    dr.explain(dr.sum, x, 0, out=x[0])
    np.testing.assert_array_equal(get(whole), host)
    with pytest.raises(ValueError, match="num_groups"):
        dr.explain(dr.group_norm, x, 3)
    assert float(dr.sum(whole)) == host.sum()


@pytest.mark.parametrize(
    ("name", "kernel"),
    [(None, "custom_abs_add_rows_int16"), ('L1 norm"); é', "custom_L1_norm_rows_int16")],
)
def test_a_users_kernel_is_named_after_the_operator(queue, name, kernel):
    l1 = dr.Reduction(np.add, 0, map=abs, commutative=True, name=name)
    x = put(np.full(1000, -3), queue, "i2")
    assert dr.explain(l1, x).launches[0].kernel == kernel
    assert int(l1(x)) == 3000


def test_a_users_state_and_code_are_shown(queue):
    plan = dr.explain(dr.Reduction(np.add, 0, map=abs), put(np.full(1000, -3), queue, "i2"))
    assert "state: int64" in str(plan)
    assert "State combine(State a, State b)" in plan.source
    assert plan.source in str(plan)


@pytest.mark.parametrize("device_timer", ["queue_barrier", "order_manager"])
@pytest.mark.parametrize("order", [(), ("in_order",)])
@pytest.mark.both_generations
def test_the_timer_brackets_exactly_the_kernels_inside_it(queue, any_plan, device_timer, order):
    queue = dpctl.SyclQueue(queue.sycl_device, property=("enable_profiling", *order))
    x = dpnp.ones((1, 4, 10**6), dtype="f4", sycl_queue=queue)
    timer = dpctl.SyclTimer(device_timer=device_timer)

    def events_of_calls():
        events, submit = [], Launch.submit

        def submit_and_record(*arguments):
            events.append(submit(*arguments))
            return events[-1]

        with mock.patch.object(Launch, "submit", submit_and_record):
            dr.var(dr.group_norm(x, 1))
        return events

    before = events_of_calls()
    with timer(queue):
        inside = events_of_calls()
    queue.wait()
    ((start, end),) = timer.bracketing_events
    assert before[-1].profiling_info_end <= start.profiling_info_end
    assert start.profiling_info_end <= inside[0].profiling_info_start
    assert inside[-1].profiling_info_end <= end.profiling_info_start
    busy = sum(event.profiling_info_end - event.profiling_info_start for event in inside)
    assert timer.dt.device_dt >= 1e-9 * busy > 0
