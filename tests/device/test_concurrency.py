"""Long chains, processes, sub-devices, interrupts and failures."""

import multiprocessing
import signal
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from unittest import mock

import dpctl
import dpnp
import numpy as np
import pytest
from dpctl.memory import USMAllocationError

import dpreduce as dr
from dpreduce._api import call_cache
from dpreduce._runtime import waiting
from dpreduce._runtime.backlog import keeper

from ..arrays import get, put
from ..mix import INTEGERS, check_a_mix

pytestmark = pytest.mark.both_generations


@pytest.mark.parametrize("usm_type", ["device", "shared", "host"])
@pytest.mark.covering(1)
def test_every_kind_of_memory(queue, any_plan, usm_type):
    check_a_mix(queue, usm_type=usm_type)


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
        "signal.alarm(120)\n"
        "x = dpnp.ones((16, 64, 4096), dtype='f4', device=sys.argv[1])\n"
        "for step in range(10**9):\n"
        "    total = dpreduce.var(dpreduce.group_norm(x, 32))\n"
        "    if step % 50 == 0: float(total)\n"
        "    if step == 75: print(flush=True)\n"
    )
    command = [sys.executable, "-W", "ignore", "-c", script, queue.sycl_device.filter_string]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        child.stdout.readline()
        child.send_signal(signal.SIGINT)
        _, errors = child.communicate()
    assert child.returncode == -signal.SIGINT
    assert errors.decode().splitlines()[-1] == "KeyboardInterrupt"


@pytest.mark.parametrize(
    "step", [(keeper, "hold"), (waiting, "wait_for")], ids=["launch", "set-up"]
)
def test_an_interrupt_right_after_a_submission_leaves_no_work_on_freed_memory(queue, step):
    x = dpnp.broadcast_to(put(INTEGERS[0, 0], queue), (1000, 2, 50, 1001))
    call_cache.forget_calls()
    once = {"side_effect": [KeyboardInterrupt, mock.DEFAULT], "wraps": getattr(*step)}
    with mock.patch.object(*step, **once) as interrupted, pytest.raises(KeyboardInterrupt):
        dr.var(x)
    (event,) = (a for a in interrupted.call_args_list[0].args if isinstance(a, dpctl.SyclEvent))
    assert waiting.is_complete(event)
    check_a_mix(queue)


def test_a_failed_allocation_leaves_the_library_usable(queue):
    vast = dpnp.broadcast_to(put([1, 2], queue, "f4"), (2**25, 2**23, 2))
    for call in (lambda: dr.sum(vast, 2), lambda: dr.group_norm(vast, 1)):
        with pytest.raises(USMAllocationError):
            call()
    check_a_mix(queue)
