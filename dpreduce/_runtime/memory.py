"""Allocates results, and reuses the memory of those that were dropped a moment ago.

Drivers map large allocations afresh each time, and the first touch of their pages costs several
times as much as a kernel that fills them. A small allocation is a sixth of a small call.
"""

import threading
from collections import defaultdict
from typing import Any

import dpctl
from dpctl.memory import MemoryUSMDevice, MemoryUSMHost, MemoryUSMShared, USMAllocationError
from dpctl.utils import SequentialOrderManager

from .backlog import MOST_CALLS, keeper
from .janitor import Janitor
from .launcher import advise_huge_pages, unshared
from .waiting import wait_for

type Memory = Any
"""A USM allocation of any kind."""

_CLASSES = {"device": MemoryUSMDevice, "shared": MemoryUSMShared, "host": MemoryUSMHost}
_PAGE_BYTES = 4 << 10
LARGE_BYTES = 4 << 20
_SWEEP_SECONDS = 0.1
_WATCHED_SWEEPS = 50
_MOST_WATCHED = 2 * (MOST_CALLS + 2)  # A full backlog of calls that have two like results.
_IDLE_SHARE_OF_DEVICE = 1 / 16


class _Shelf:
    """The blocks of one size, kind and queue. A block is freed when its last owner lets go."""

    def __init__(self) -> None:
        self.lent: list[Memory] = []
        self.idle: list[Memory] = []
        self.sweeps_left = 0

    def collect(self) -> None:
        """Takes back the blocks that no array and no kernel has any more."""
        dropped = unshared(self.lent)
        self.lent = [memory for memory in self.lent if memory not in dropped]
        self.idle += dropped


class _Pool:
    def __init__(self) -> None:
        self.shelves: defaultdict[tuple[int, str, dpctl.SyclQueue], _Shelf] = defaultdict(_Shelf)
        self._lock = threading.RLock()  # The garbage collector can run any finaliser meanwhile.
        self._janitor = Janitor("dpreduce-free", _SWEEP_SECONDS, self._sweep)

    def take(self, size: int, usm_type: str, queue: dpctl.SyclQueue) -> Memory:
        with self._lock:
            shelf = self.shelves[size, usm_type, queue]
            shelf.sweeps_left = _WATCHED_SWEEPS
            if dropped := unshared(shelf.lent):
                return dropped[0]  # Always the first, which is so the likeliest to be in cache.
            self._janitor.start()
            self._janitor.call()
            memory = shelf.idle.pop() if shelf.idle else self._make(size, usm_type, queue)
            shelf.lent = [*shelf.lent[1 - _MOST_WATCHED :], memory]
            return memory

    def _make(self, size: int, usm_type: str, queue: dpctl.SyclQueue) -> Memory:
        if size >= LARGE_BYTES:
            self.free_beyond(queue.sycl_device.global_mem_size * _IDLE_SHARE_OF_DEVICE - size)
        memory = _CLASSES[usm_type](size, queue=queue)
        if size >= LARGE_BYTES and queue.sycl_device.is_cpu:
            advise_huge_pages(memory._pointer, size)
        return memory

    def free_beyond(self, allowed_bytes: float) -> None:
        with self._lock:
            for (size, _, _), shelf in reversed(self.shelves.copy().items()):
                shelf.collect()
                allowed_bytes -= size * len(shelf.idle)
                if allowed_bytes < 0:
                    shelf.idle.clear()

    def _sweep(self) -> bool:
        """Frees what was idle since the last sweep, and stops watching results that last."""
        with self._lock:
            for request, shelf in self.shelves.copy().items():
                shelf.idle.clear()
                shelf.collect()
                shelf.sweeps_left -= 1
                if shelf.sweeps_left <= 0 or not (shelf.lent or shelf.idle):
                    del self.shelves[request]
            return bool(self.shelves)


pool = _Pool()


def _make_room(queue: dpctl.SyclQueue) -> None:
    """Gives back all memory that only work in flight, or the pool, still has."""
    for event in SequentialOrderManager[queue].host_task_events:  # These hold dpnp's arrays.
        wait_for(event, queue.sycl_device)
    keeper.wait_for_all()
    pool.free_beyond(0)


def allocate_bytes(size: int, usm_type: str, queue: dpctl.SyclQueue) -> Memory:
    if size > _PAGE_BYTES:  # For less, a second block is cheaper than asking the device.
        keeper.catch_up(queue)
    try:
        return pool.take(size, usm_type, queue)
    except USMAllocationError:
        _make_room(queue)
    try:
        return pool.take(size, usm_type, queue)
    except USMAllocationError as error:
        device = queue.sycl_device
        error.add_note(
            f"dpreduce asked for {size:,} bytes. {device.name} has {device.global_mem_size:,}, "
            f"and gives at most {device.max_mem_alloc_size:,} at once."
        )
        if device.backend == dpctl.backend_type.level_zero and size > device.max_mem_alloc_size:
            error.add_note("UR_L0_ENABLE_RELAXED_ALLOCATION_LIMITS=1 lifts the second limit.")
        raise
