"""Threads, processes, sub-devices, interrupts and failures."""

import contextlib
import multiprocessing
import signal
import subprocess
import sys
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from unittest import mock

import dpctl
import dpnp
import numpy as np
import pytest
from dpctl.memory import USMAllocationError
from dpctl.utils import SequentialOrderManager

import dpreduce as dr
from dpreduce import _call_cache, _launcher, _loader, _waiting
from dpreduce._keep_alive import keeper
from dpreduce._reference.group_norm import group_norm_error

from .arrays import get, put

INTEGERS = np.random.default_rng(0).integers(-100, 100, (40, 6, 1001), dtype=np.int32)
L1 = dr.Reduction(np.add, 0, map=abs, commutative=True)
ROUNDS = [5, pytest.param(200, marks=pytest.mark.soak)]


def check_a_mix(queue, offset=0, usm_type="device", x=None):
    host = INTEGERS + offset
    x = (put(INTEGERS, queue, usm_type=usm_type) if x is None else x) + offset
    results = [dr.sum(x), dr.max(x, 0), dr.argmin(x[..., :7], 2), L1(x, axis=(0, 2))]
    y = dr.group_norm(x.astype("f4"), 3)
    wanted = [host.sum(), host.max(0), host[..., :7].argmin(2), abs(host).sum((0, 2))]
    for found, expected in zip(results, wanted, strict=True):
        assert (found.usm_type, found.sycl_queue) == (usm_type, queue)
        np.testing.assert_array_equal(get(found), expected)
    assert group_norm_error(get(y), host.astype("f4"), 3) < 1
    return int(results[0])


@pytest.mark.parametrize("usm_type", ["device", "shared", "host"])
def test_every_kind_of_memory(queue, any_plan, usm_type):
    check_a_mix(queue, usm_type=usm_type)


def from_eight_threads(queues, work, rounds):
    """Calls `work(x, offset)` on arrays of each queue, whose context has no kernel yet."""
    # In dpnp alone, threads can deadlock on a function's first call, or on uploads to one queue.
    inputs = [put(INTEGERS, own) for own in queues]
    get((inputs[0] + 1).astype("f4"))
    start = threading.Barrier(8)

    def repeat(number):
        start.wait()
        return [work(inputs[number], number + i) for i in range(rounds)]

    with (
        mock.patch.object(_loader, "Kernel", wraps=_loader.Kernel) as build,
        ThreadPoolExecutor(8) as pool,
    ):
        assert len(list(pool.map(repeat, range(8)))) == 8
    modules = [call.args[1] for call in build.call_args_list]
    assert 0 < len(modules) == len(set(modules))


def new_queues(device, count, in_order=False):
    context = dpctl.SyclContext([device])
    kind = "in_order" if in_order else 0
    return [dpctl.SyclQueue(context, device, property=kind) for _ in range(count)]


@pytest.mark.parametrize("rounds", ROUNDS)
@pytest.mark.parametrize("shared", [True, False])
def test_eight_threads_with_dpnp_from_the_first_use_on(queue, shared, rounds):
    device = queue.sycl_device
    queues = new_queues(device, 1) * 8 if shared else new_queues(device, 8, in_order=True)
    from_eight_threads(queues, lambda x, offset: check_a_mix(x.sycl_queue, offset, x=x), rounds)


@pytest.mark.parametrize("rounds", ROUNDS)
def test_eight_threads_on_out_of_order_queues_that_take_turns_to_wait(queue, rounds):
    """The CPU driver deadlocks on two waits at once, so this fails if dpreduce adds any."""
    one_waiter = threading.Lock()

    def work(x, offset):
        rows = slice(offset % 30, None)  # New shapes, and so new plans, while others wait.
        results = [dr.sum(x[rows]), dr.max(x[rows, :, ::3], (0, 2)), L1(x[rows], axis=1)]
        with one_waiter:
            found = [get(result) for result in results]
        host = INTEGERS[rows]
        wanted = [host.sum(), host[..., ::3].max((0, 2)), abs(host).sum(1)]
        assert all(map(np.array_equal, found, wanted))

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
    module = _loader.built_in_module("logsumexp_columns_float32")
    name = "__sycl_kernel_logsumexp_columns_float32"
    assert not others_run_during(lambda: sum(range(10**6)))
    assert others_run_during(lambda: _launcher.Kernel(queue, module, name, ""))


def test_the_gil_is_free_while_waiting(queue):
    x = dpnp.broadcast_to(put(INTEGERS[0, 0], queue), (300_000, 1001))
    dr.var(x)
    events = SequentialOrderManager[queue].submitted_events
    assert others_run_during(lambda: dpctl.SyclEvent.wait_for(events))


@pytest.mark.parametrize("in_order", [False, True])
@pytest.mark.parametrize("steps", [60, pytest.param(5000, marks=pytest.mark.soak)])
def test_a_long_chain_with_dpnp_and_no_wait(queue, any_plan, in_order, steps):
    def chain(xp, reduce, x):
        for step in range(steps):
            rows, columns, whole = reduce.sum(x, 2), reduce.max(x, 0), reduce.argmax(x)
            x[step % 8] = 0  # Right after the calls that read it.
            x += rows[..., None] + columns + whole
            x %= 1009
            reduce.min(x[1:], 0, out=x[0])
        return x

    queue = dpctl.SyclQueue(queue.sycl_device, property="in_order" if in_order else 0)
    host = INTEGERS[:8].astype(np.int64)
    np.testing.assert_array_equal(get(chain(dpnp, dr, put(host, queue))), chain(np, np, host))


@pytest.mark.parametrize("one_context", [False, True])
def test_sub_devices(queue, one_context):
    try:
        parts = queue.sycl_device.create_sub_devices(partition=1)[:2]
    except dpctl.SyclSubDeviceCreationError:
        pytest.skip("the device cannot be partitioned")
    for part in reversed(parts):
        check_a_mix(dpctl.SyclQueue(dpctl.SyclContext(parts if one_context else part), part))


def in_a_new_process(device, offset):
    queue = dpctl.SyclQueue(device)
    return check_a_mix(queue, offset), dr.moments(put(INTEGERS + offset, queue, "f4"))


def test_spawned_processes(queue):
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        devices = [queue.sycl_device.filter_string] * 2
        (first, a), (second, b) = pool.map(in_a_new_process, devices, [0, 10])
    assert second - first == 10 * INTEGERS.size
    assert float(a.merge(b).var()) == pytest.approx(INTEGERS.var() + 25)


def test_import_starts_no_thread_and_looks_for_no_device():
    """Either would break a process that forks after its imports."""
    script = (
        "import os, threading, dpnp, dpreduce\n"
        "assert threading.active_count() == 1\n"
        "assert 'libintelocl' not in open('/proc/self/maps').read()\n"
    )
    subprocess.run([sys.executable, "-W", "ignore", "-c", script], check=True)


def test_ctrl_c_with_work_in_flight(queue):
    script = (
        "import signal, sys, dpnp, dpreduce\n"
        # A job in the background starts with the signal ignored.
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "x = dpnp.ones((16, 64, 4096), dtype='f4', device=sys.argv[1])\n"
        "for step in range(10**9):\n"
        "    total = dpreduce.var(dpreduce.group_norm(x, 32))\n"
        "    if step % 50 == 0: float(total)\n"
        "    if step == 75: print(flush=True)\n"
    )
    command = [sys.executable, "-W", "ignore", "-c", script, queue.sycl_device.filter_string]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        child.stdout.readline()
        for _ in range(3):  # Python drops an interrupt that it notices within a finaliser.
            child.send_signal(signal.SIGINT)
            with contextlib.suppress(subprocess.TimeoutExpired):
                child.wait(timeout=40)
        child.kill()
        _, errors = child.communicate()
    assert child.returncode == -signal.SIGINT
    assert errors.decode().splitlines()[-1] == "KeyboardInterrupt"


@pytest.mark.parametrize(
    "step", [(keeper, "hold"), (_waiting, "wait_for")], ids=["launch", "set-up"]
)
def test_an_interrupt_right_after_a_submission_leaves_no_work_on_freed_memory(queue, step):
    x = dpnp.broadcast_to(put(INTEGERS[0, 0], queue), (1000, 2, 50, 1001))
    _call_cache.forget_calls()
    with (
        mock.patch.object(*step, side_effect=KeyboardInterrupt) as interrupted,
        pytest.raises(KeyboardInterrupt),
    ):
        dr.var(x)
    assert _waiting.is_complete(interrupted.call_args.args[0])
    check_a_mix(queue)


def test_a_failed_allocation_leaves_the_library_usable(queue):
    vast = dpnp.broadcast_to(put([1, 2], queue, "f4"), (2**25, 2**23, 2))
    for call in (lambda: dr.sum(vast, 2), lambda: dr.group_norm(vast, 1)):
        with pytest.raises(USMAllocationError):
            call()
    check_a_mix(queue)
