"""Threads on shared and separate queues, and the GIL."""

import multiprocessing
import pickle
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import dpctl
import dpnp
import numpy as np
import pytest
from dpctl.utils import SequentialOrderManager

import dpreduce as dr
from dpreduce._runtime import launcher, loader
from dpreduce._runtime.waiting import is_complete

from ..arrays import get, put
from ..mix import INTEGERS, L1, check_a_mix

pytestmark = pytest.mark.both_generations

ROUNDS = [5, pytest.param(500, marks=pytest.mark.soak)]


def as_a_user(function, queue, *arguments):
    """In a process of its own, which has the layer that conftest.py takes from this one."""
    arguments = (queue.sycl_device.filter_string, *arguments)
    child = multiprocessing.get_context("spawn").Process(target=function, args=arguments)
    child.start()
    child.join(timeout=600)
    child.kill()
    child.join()
    assert child.exitcode == 0


def new_queues(device, count, in_order=False):
    device = dpctl.SyclDevice(device)
    context = dpctl.SyclContext([device])
    kind = "in_order" if in_order else 0
    return [dpctl.SyclQueue(context, device, property=kind) for _ in range(count)]


def from_eight_threads(queues, work, rounds):
    """Calls `work(x, offset)` on an array of each queue, whose context has no kernel yet."""
    inputs = [put(INTEGERS, own) for own in queues]
    get((inputs[0] + 1).astype("f4"))  # dpnp can deadlock if threads make its first call together.
    start = threading.Barrier(8)

    def repeat(number):
        start.wait()
        for offset in range(number, number + rounds):
            work(inputs[number], offset)

    with (
        mock.patch.object(loader, "Kernel", wraps=loader.Kernel) as build,
        ThreadPoolExecutor(8) as pool,
    ):
        list(pool.map(repeat, range(8)))
    modules = [call.args[1] for call in build.call_args_list]
    assert 0 < len(modules) == len(set(modules))


def mix_with_dpnp(device, count, in_order, rounds):
    queues = new_queues(device, count, in_order) * (8 // count)
    from_eight_threads(queues, lambda x, offset: check_a_mix(x.sycl_queue, offset), rounds)


@pytest.mark.parametrize("rounds", ROUNDS)
@pytest.mark.parametrize(("count", "in_order"), [(1, False), (8, False), (2, True), (8, True)])
def test_eight_threads_with_dpnp_from_the_first_use_on(queue, count, in_order, rounds):
    as_a_user(mix_with_dpnp, queue, count, in_order, rounds)


def start_together(device, stored):
    """A bare array enters none of dpctl's modules, so dpreduce is the first to."""
    x = dpnp.ndarray((0, 4), "f4", device=device)
    calls = [
        lambda: dr.sum(x),
        lambda: dr.sum(x, dtype="i4"),
        lambda: dr.group_norm(x.T, 1, return_stats=True),
        lambda: pickle.loads(stored),
    ]
    start = threading.Barrier(8)
    sys.setswitchinterval(1e-6)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda call: (start.wait(), call()), calls * 2))


def test_threads_make_the_first_calls_of_a_process_together(queue):
    as_a_user(start_together, queue, pickle.dumps(dr.moments(put(INTEGERS, queue))))


def wait_together(device, rounds):
    def work(x, _):
        dr.sum(x)
        events = SequentialOrderManager[x.sycl_queue].submitted_events
        x.sycl_queue.wait()
        assert all(map(is_complete, events))

    from_eight_threads(new_queues(device, 1) * 8, work, rounds)


@pytest.mark.parametrize("rounds", [20_000, pytest.param(200_000, marks=pytest.mark.soak)])
def test_waits_for_a_shared_queue_never_return_early(queue, rounds):
    """Without the layer, about one in 30,000 does on the CPU device, unless it crashes first."""
    as_a_user(wait_together, queue, rounds)


@pytest.mark.parametrize("rounds", ROUNDS)
def test_dpreduce_adds_no_wait_inside_the_driver(queue, rounds):
    """Without the layer, the CPU driver deadlocks on two waits at once. The threads take turns."""
    one_waiter = threading.Lock()

    def work(x, offset):
        rows = slice(offset % 30, None)  # New shapes, and so new plans, while others wait.
        results = [dr.sum(x[rows]), dr.max(x[rows, :, ::3], (0, 2)), L1(x[rows], axis=1)]
        with one_waiter:
            found = [get(result) for result in results]
        host = INTEGERS[rows]
        wanted = [host.sum(), host[..., ::3].max((0, 2)), abs(host).sum(1)]
        assert all(map(np.array_equal, found, wanted, strict=True))

    from_eight_threads(new_queues(queue.sycl_device, 8), work, rounds)


def others_run_during(action):
    """With no forced switches, another thread runs only if `action` lets go of the GIL."""
    go, ran = threading.Event(), []
    other = threading.Thread(target=lambda: (go.wait(), ran.append(True)))
    other.start()
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        go.set()
        action()
        return bool(ran)
    finally:
        sys.setswitchinterval(interval)
        other.join()


def test_the_gil_is_free_while_a_kernel_is_built(queue):
    module = loader.built_in_module("logsumexp_columns_float32")
    name = "__sycl_kernel_logsumexp_columns_float32"
    assert not others_run_during(lambda: sum(range(10**6)))
    assert others_run_during(lambda: launcher.Kernel(queue, module, name, ""))


def test_the_gil_is_free_while_waiting(queue):
    x = dpnp.broadcast_to(put(INTEGERS[0, 0], queue), (300_000, 1001))
    dr.var(x)
    events = SequentialOrderManager[queue].submitted_events
    assert others_run_during(lambda: dpctl.SyclEvent.wait_for(events))
