"""Allocates results, and reuses the memory of those that were dropped a moment ago.

Drivers map large allocations afresh each time, and the first touch of their pages costs several
times as much as a kernel that fills them.
"""

import time
from collections import deque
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
_MOST_UNPOOLED_BYTES = 4 << 10  # Up to a page, drivers reuse memory themselves.
_LARGE_BYTES = 4 << 20
_IDLE_SECONDS = 0.1
_IDLE_SHARE_OF_DEVICE = 1 / 16


class _Block(NamedTuple):
    request: _Request
    memory: Memory
    interface: dict[str, Any]


class _Pool:
    """Takes no lock, since finalisers give blocks back: whoever pops a block has it."""

    def __init__(self) -> None:
        self.idle: dict[_Request, deque[tuple[_Block, float]]] = {}
        self._janitor = Janitor("dpreduce-free", _IDLE_SECONDS / 2, self._free_stale)

    def take(self, size: int, usm_type: str, queue: dpctl.SyclQueue) -> _Block:
        request = (size, usm_type, queue)
        try:
            return self.idle[request].pop()[0]  # The newest is the likeliest to be in cache still.
        except LookupError:
            pass
        return self._make(request)

    def _make(self, request: _Request) -> _Block:
        size, usm_type, queue = request
        self._janitor.start()
        if size >= _LARGE_BYTES:
            self.free_beyond(queue.sycl_device.global_mem_size * _IDLE_SHARE_OF_DEVICE - size)
        try:
            memory = _CLASSES[usm_type](size, queue=queue)
        except USMAllocationError:
            self.free_beyond(0)
            memory = _CLASSES[usm_type](size, queue=queue)
        if size >= _LARGE_BYTES and queue.sycl_device.is_cpu:
            advise_huge_pages(memory._pointer, size)
        return _Block(request, memory, memory.__sycl_usm_array_interface__)

    def give_back(self, block: _Block) -> None:
        self.idle.setdefault(block.request, deque()).append((block, time.monotonic()))
        self._janitor.call()

    def free_beyond(self, allowed_bytes: float) -> None:
        for request, blocks in reversed(self.idle.copy().items()):
            allowed_bytes -= request[0] * len(blocks)
            if allowed_bytes < 0:
                self.idle.pop(request, None)

    def _free_stale(self) -> bool:
        oldest = time.monotonic() - _IDLE_SECONDS
        for request, blocks in self.idle.copy().items():
            try:
                while blocks[0][1] < oldest:
                    blocks.popleft()
            except IndexError:
                self.idle.pop(request, None)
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
    if size <= _MOST_UNPOOLED_BYTES:
        return _CLASSES[usm_type](size, queue=queue)
    keeper.release_finished()
    return _CLASSES[usm_type](_Lease(pool.take(size, usm_type, queue)))
