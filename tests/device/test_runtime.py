"""Array classes, ordering with dpnp, and the lifetime of memory."""

import gc
import subprocess
import sys
import weakref
from unittest import mock

import dpctl
import dpnp
import numpy as np
import pytest
from dpctl.memory import MemoryUSMDevice
from dpctl.utils import SequentialOrderManager

import dpreduce as dr
from dpreduce._diagnose.compare import check_reduction
from dpreduce._diagnose.reference.group_norm import group_norm_error
from dpreduce._runtime import launcher, loader, memory
from dpreduce._runtime.compat import tensor

from ..arrays import get, put
from ..devices import MINIATURES, planning_for
from ..waiting import wait_until

pytestmark = pytest.mark.both_generations

HOST = np.random.default_rng(0).standard_normal((4, 8, 4000), dtype=np.float32)


class Foreign:
    """Another library's array."""

    def __init__(self, array):
        self.array = array
        self.__sycl_usm_array_interface__ = array.__sycl_usm_array_interface__


@pytest.mark.parametrize("usm_type", ["device", "shared", "host"])
@pytest.mark.parametrize("positions", [10, 4000])
def test_results_follow_their_input(queue, usm_type, positions):
    x = put(HOST[..., :positions], queue, usm_type=usm_type)
    for array, kind in ((x, dpnp.ndarray), (x.get_array(), tensor.usm_ndarray)):
        for result in dr.group_norm(array, 2, return_stats=True):
            assert (type(result), result.usm_type, result.sycl_queue) == (kind, usm_type, queue)


def test_foreign_arrays_are_viewed_without_a_copy(queue):
    x = put(HOST, queue)
    foreign = Foreign(x)
    assert dr.group_norm(foreign, 2, out=foreign) is foreign
    assert group_norm_error(get(x), HOST, 2) < 1


@pytest.mark.parametrize("in_order", [False, True])
def test_calls_are_ordered_with_those_of_dpnp(queue, any_plan, in_order):
    queue = dpctl.SyclQueue(queue.sycl_device, property="in_order" if in_order else 0)
    x, source = put(HOST, queue), put(HOST, queue)
    total = dpnp.zeros_like(x)
    for _ in range(50):
        x[...] = source
        y = dr.group_norm(x, 2)
        x[...] = np.nan
        total += y
    assert group_norm_error(get(total) / 50, HOST, 2) < 1


def test_a_deleted_input_outlives_its_kernel_and_no_more(queue):
    foreign = Foreign(put(HOST, queue))
    alive = weakref.ref(foreign)
    y = dr.group_norm(foreign, 2)
    del foreign
    dpnp.full(HOST.shape, np.nan, dtype="f4", sycl_queue=queue)
    assert group_norm_error(get(y), HOST, 2) < 1
    wait_until(lambda: alive() is None)


def test_a_dropped_result_is_reused_and_then_freed(queue):
    x = put(HOST, queue)
    y = dr.group_norm(x, 2)
    address = y.get_array()._pointer
    queue.wait()
    del y
    for _ in range(100):  # The block is kept only briefly, which a stalled machine can miss.
        y = dr.group_norm(x, 2)
        queue.wait()
        previous, address = address, y.get_array()._pointer
        del y
        if address == previous:
            break
    assert address == previous
    wait_until(lambda: any(shelf.idle for shelf in memory.pool.shelves.copy().values()))
    wait_until(lambda: not memory.pool.shelves)


def test_memory_that_only_a_kernel_of_dpnp_holds_counts_as_shared(queue):
    x = dpnp.broadcast_to(put(HOST[0, 0], queue), (200_000, 4000))
    watched = [MemoryUSMDevice(4, queue=queue)]
    assert len(launcher.unshared(watched)) == 1
    for _ in range(2):  # The first round builds the kernels.
        queue.wait()
        dr.var(x)  # Keeps the next kernel waiting.
        dpnp.ndarray((), "f4", buffer=tensor.usm_ndarray((), "f4", buffer=watched[0])).copy()
    is_shared = not launcher.unshared(watched)
    assert is_shared or not SequentialOrderManager[queue].submitted_events
    wait_until(lambda: launcher.unshared(watched))


def test_a_result_that_lasts_is_left_to_its_owner(queue):
    y = dr.group_norm(put(HOST, queue), 2)
    wait_until(lambda: not memory.pool.shelves)
    assert group_norm_error(get(y), HOST, 2) < 1


@pytest.mark.parametrize(
    "keep",
    [
        lambda y: y[...],
        lambda y: dpnp.from_dlpack(y),
        lambda y: y.to_device(dpctl.SyclQueue(y.sycl_device)),
        lambda y: dpnp.asarray(Foreign(y)),
        lambda y: tensor.usm_ndarray(y.shape, "f4", buffer=MemoryUSMDevice(y.get_array().usm_data)),
    ],
)
def test_memory_is_not_reused_while_anything_refers_to_it(queue, keep):
    y = dr.group_norm(put(HOST, queue), 2)
    queue.wait()
    kept = keep(y)
    del y
    gc.collect()
    for _ in range(3):
        dr.group_norm(put(-HOST, queue), 2)
        queue.wait()
    assert group_norm_error(get(kept), HOST, 2) < 1


def test_exit_with_work_in_flight(queue):
    script = (
        "import sys, dpnp, dpreduce\n"
        "x = dpnp.ones((16, 64, 16384), dtype='f4', device=sys.argv[1])\n"
        "for _ in range(5): x = dpreduce.group_norm(x, 32) + 1\n"
        "dpreduce.group_norm(x, 32)\n"
    )
    command = [sys.executable, "-W", "ignore", "-c", script, queue.sycl_device.filter_string]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
    assert (result.returncode, result.stderr) == (0, "")


def test_a_grid_that_takes_several_launches(queue):
    x = put(HOST, queue)
    with planning_for(MINIATURES["small gpu"]), mock.patch.object(loader, "MOST_ITEMS", 200):
        for axis in (None, 0, 2, (0, 1), ()):
            check_reduction("var", x, axis)
        for view, axis in ((x, 1), (x.reshape(-1, 8, 2), 1), (x.reshape(4, -1, 8), 2)):
            y, host = (
                np.moveaxis(get(a), axis, 1)
                for a in (dr.group_norm(view, 2, channel_axis=axis), view)
            )
            assert group_norm_error(y, host, 2) < 1


def test_a_module_that_the_driver_refuses(queue):
    with pytest.raises(RuntimeError, match="DPCTL_VERBOSITY"):
        launcher.Kernel(queue, bytes(64), "nothing", "")


@pytest.mark.both_generations
def test_a_dlpack_producer_is_viewed_where_it_is(queue):
    class Producer:
        def __init__(self, array):
            self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__

    x = dpnp.arange(12, dtype="f4", device=queue.sycl_device).reshape(3, 4)
    out = dpnp.zeros(3, dtype="f4", device=queue.sycl_device)
    assert dpnp.asnumpy(dr.sum(Producer(x[:, ::2]), 1)).tolist() == [2, 10, 18]
    dr.max(Producer(x), 1, out=Producer(out))
    assert dpnp.asnumpy(out).tolist() == [3, 7, 11]
    with pytest.raises(TypeError, match="not Producer; copy it"):
        dr.sum(Producer(np.ones(3)))
