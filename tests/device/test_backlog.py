"""Loops that never wait, memory that runs out, and devices that fail."""

import ctypes
import threading
from types import SimpleNamespace
from unittest import mock

import dpctl
import dpnp
import numpy as np
import pytest
from dpctl.memory import USMAllocationError

import dpreduce as dr
from dpreduce._plan.plan import Launch
from dpreduce._runtime import backlog, loader, memory, waiting
from dpreduce._runtime.backlog import keeper

from ..arrays import get, put
from ..conftest import POISON
from ..waiting import wait_until

pytestmark = pytest.mark.both_generations

Status = dpctl.event_status_type
SHAPE = (8, 32, 4096)
BYTES = 4 * 8 * 32 * 4096


def in_flight(queue):
    backlog = keeper.backlogs.get(queue)
    return len(backlog.calls) if backlog else 0


def keep_busy(queue):
    """For a tenth of a second or so, in which the host runs far ahead."""
    dr.var(dpnp.broadcast_to(dpnp.ones(4000, dtype="f4", sycl_queue=queue), (200_000, 4000)))


@pytest.fixture
def x(queue):
    """On a queue with no backlog, after a first call has built the kernels."""
    x = dpnp.ones(SHAPE, dtype="f4", sycl_queue=dpctl.SyclQueue(queue.sycl_device))
    keep_busy(x.sycl_queue)
    dr.group_norm(x, 4), dr.sum(x), dr.sum(x + 1)
    keeper.wait_for_all()
    return x


def room_for(blocks, queue):
    share = blocks * BYTES / queue.sycl_device.global_mem_size
    return mock.patch.object(backlog, "MOST_SHARE_OF_MEMORY", share)


def test_a_loop_that_never_waits_reuses_a_few_blocks(x):
    with mock.patch.object(memory.pool, "_make", wraps=memory.pool._make) as make:
        keep_busy(x.sycl_queue)
        depths = [(dr.group_norm(x, 4), in_flight(x.sycl_queue))[1] for _ in range(150)]
    assert 1 < max(depths) <= backlog.MOST_CALLS <= 32
    assert sum(call.args[0] == BYTES for call in make.call_args_list) <= 32


@pytest.mark.parametrize(
    "call",
    [lambda x: dr.group_norm(x, 4), lambda x: dr.sum((x + 1)[:1, :1])],
    ids=["dropped results", "small views of dropped inputs"],
)
def test_large_arrays_shorten_the_backlog(x, call):
    with room_for(2.5, x.sycl_queue):
        keep_busy(x.sycl_queue)
        depths = [(call(x).shape, in_flight(x.sycl_queue))[1] for _ in range(20)]
    assert max(depths) <= 4  # The busy call, two that fit, and the newest.


def test_an_array_that_every_call_uses_makes_none_wait(x):
    with room_for(0.5, x.sycl_queue), mock.patch.object(backlog, "wait_for") as wait:
        keep_busy(x.sycl_queue)
        totals = [dr.sum(x) for _ in range(8)]
    wait.assert_not_called()
    assert [float(total) for total in totals] == [x.size] * 8


@pytest.mark.parametrize(
    "call", [lambda x: dr.group_norm(x, 4), lambda x: dr.sum(x, dtype="i4")], ids=["result", "cast"]
)
def test_work_in_flight_is_waited_for_before_an_allocation_fails(x, call):
    """The device stands for one whose memory is all held by work in flight."""
    make, refusals = memory.pool._make, []

    def make_unless_full(size, *place):
        if size == BYTES and in_flight(x.sycl_queue):
            refusals.append(size)
            raise USMAllocationError
        return make(size, *place)

    expected = get(call(x))
    memory._make_room(x.sycl_queue)
    with mock.patch.object(memory.pool, "_make", make_unless_full):
        keep_busy(x.sycl_queue)
        np.testing.assert_array_equal(get(call(x)), expected)
    assert refusals == [BYTES]


def test_an_allocation_that_can_never_succeed_says_how_large_it_was(queue):
    vast = dpnp.broadcast_to(put([1], queue, "f4"), (2**25, 2**23))
    with pytest.raises(USMAllocationError, match=f"asked for {2**50:,} bytes"):
        dr.sum(vast, ())


def test_the_tests_get_poison_in_place_of_an_earlier_result(x):
    for _ in range(3):
        block = memory.allocate_bytes(BYTES, "shared", x.sycl_queue)
        assert set(memoryview(block)[::999]) == {POISON}
        ctypes.memset(block._pointer, 0, BYTES)
        del block


class Stuck:
    """An event as dpctl shows it: a wait that fails returns, and a failed status is an error."""

    def __init__(self, status):
        self.status, self.waits = status, 0

    @property
    def execution_status(self):
        if self.status is None:
            raise ValueError("Unknown event status.")
        return self.status

    def wait(self):
        self.waits += 1


def device_like(is_cpu):
    return SimpleNamespace(is_cpu=is_cpu, name="The device", global_mem_size=2**33)


@pytest.mark.parametrize(
    ("is_cpu", "status"), [(False, Status.submitted), (False, None), (True, None)]
)
def test_a_lost_device_raises(is_cpu, status):
    event = Stuck(status)
    with pytest.raises(RuntimeError, match="The device failed to finish its work"):
        waiting.wait_for(event, device_like(is_cpu))
    assert event.waits == (not is_cpu)


def test_a_hung_gpu_raises_in_a_loop_and_at_exit():
    hung = mock.Mock(sycl_device=device_like(is_cpu=False))
    with mock.patch("atexit.register") as at_exit:
        own = backlog._Keeper()
    for _ in range(backlog.MOST_CALLS + 1):
        own.hold(hung, Stuck(Status.running), (), None)
    for wait in (lambda: own.catch_up(hung), *at_exit.call_args.args):
        with pytest.raises(RuntimeError, match="failed to finish"):
            wait()


def test_a_hung_gpu_raises_in_set_up(queue):
    hung = mock.Mock(sycl_device=device_like(is_cpu=False))
    hung.submit_barrier.return_value = Stuck(Status.submitted)
    with (
        mock.patch.object(waiting, "_side_queue", return_value=hung),
        pytest.raises(RuntimeError, match="failed to finish"),
    ):
        waiting.finish_aside(queue, lambda _: Stuck(Status.submitted))
    hung.wait.assert_not_called()  # It would abort the process.


def test_failed_work_leaves_the_janitor_alive(x):
    failed = Stuck(None)
    keeper.hold(mock.Mock(sycl_device=device_like(is_cpu=False)), failed, (), None)
    try:
        dr.sum(x)
        wait_until(lambda: x.sycl_queue not in keeper.backlogs)
    finally:
        failed.status = Status.complete
    wait_until(lambda: not keeper.backlogs)
    assert "dpreduce-release" in [thread.name for thread in threading.enumerate()]


def test_a_probe_that_never_ran_is_not_taken_for_a_right_one(queue):
    launch = Launch("plain_copy", 1, 16, 0, {"count": 0, "per_sub_group": 0})
    kernel = loader.load_kernel(queue, launch, loader.built_in_module("plain_copy"), ())
    used = loader.MemoryUSMHost(64, queue=queue)
    with mock.patch.object(loader, "MemoryUSMHost", return_value=used):
        loader._check_sub_groups(queue, kernel, launch)
        with (
            mock.patch.object(loader, "finish_aside"),
            pytest.raises(RuntimeError, match="failed to build plain_copy"),
        ):
            loader._check_sub_groups(queue, kernel, launch)
