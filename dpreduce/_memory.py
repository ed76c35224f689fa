"""Allocates results, and reuses the memory of those that were dropped a moment ago.

Drivers map large allocations afresh each time, and the first touch of their pages costs several
times as much as a kernel that fills them.
"""

import time
from typing import Any, NamedTuple, TypeAlias

import dpctl
from dpctl.memory import MemoryUSMDevice, MemoryUSMHost, MemoryUSMShared, USMAllocationError

from ._janitor import Janitor
from ._keep_alive import keeper
from ._launcher import advise_huge_pages

Memory: TypeAlias = Any
"""A USM allocation of any kind."""
_Request = tuple[int, str, dpctl.SyclQueue]

_CLASSES = {"device": MemoryUSMDevice, "shared": MemoryUSMShared, "host": MemoryUSMHost}
_REUSE_FROM_BYTES = 128 << 10
_HUGE_PAGES_FROM_BYTES = 4 << 20
_IDLE_SECONDS = 0.1
_IDLE_SHARE_OF_DEVICE = 1 / 16


class _Block(NamedTuple):
    request: _Request
    memory: Memory
    interface: dict[str, Any]


class _Pool:
    """Takes no lock, since finalisers give blocks back: whoever pops a block has it."""

    def __init__(self) -> None:
        self.idle: dict[int, tuple[_Block, float]] = {}
        self._janitor = Janitor("dpreduce-free", _IDLE_SECONDS / 2, self._free_stale)

    def take(self, size: int, usm_type: str, queue: dpctl.SyclQueue) -> _Block:
        request = (size, usm_type, queue)
        return self._take_idle(request) or self._make(request)

    def _take_idle(self, request: _Request) -> _Block | None:
        # The newest block is the likeliest to be in cache still.
        for key, (block, _) in reversed(self.idle.copy().items()):
            if block.request == request and self.idle.pop(key, None) is not None:
                return block
        return None

    def _make(self, request: _Request) -> _Block:
        size, usm_type, queue = request
        self.free_beyond(queue.sycl_device.global_mem_size * _IDLE_SHARE_OF_DEVICE - size)
        try:
            memory = _CLASSES[usm_type](size, queue=queue)
        except USMAllocationError:
            self.free_beyond(0)
            memory = _CLASSES[usm_type](size, queue=queue)
        if size >= _HUGE_PAGES_FROM_BYTES and queue.sycl_device.is_cpu:
            advise_huge_pages(memory._pointer, size)
        return _Block(request, memory, memory.__sycl_usm_array_interface__)

    def give_back(self, block: _Block) -> None:
        self.idle[id(block)] = (block, time.monotonic())
        self._janitor.call()

    def free_beyond(self, allowed_bytes: float) -> None:
        """Frees all but the newest blocks."""
        for key, (block, _) in reversed(self.idle.copy().items()):
            allowed_bytes -= block.memory.nbytes
            if allowed_bytes < 0:
                self.idle.pop(key, None)

    def _free_stale(self) -> bool:
        for key, (_, since) in self.idle.copy().items():
            if time.monotonic() - since > _IDLE_SECONDS:
                self.idle.pop(key, None)
        return bool(self.idle)


pool = _Pool()


class _Lease:
    """Lives for as long as any view of the block or any kernel on it does: dpctl sees to that."""

    def __init__(self, block: _Block) -> None:
        self._block = block
        self._pool = pool
        self.__sycl_usm_array_interface__ = block.interface

    def __del__(self) -> None:
        self._pool.give_back(self._block)


def allocate_bytes(size: int, usm_type: str, queue: dpctl.SyclQueue) -> Memory:
    if size < _REUSE_FROM_BYTES:
        return _CLASSES[usm_type](size, queue=queue)
    keeper.release_finished()
    return _CLASSES[usm_type](_Lease(pool.take(size, usm_type, queue)))
