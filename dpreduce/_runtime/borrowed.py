"""Queues on which the arrays belong to another library, and not to dpctl."""

import ctypes
from typing import Any

import dpctl

_CAPSULE_NAME = b"SyclQueueRef"  # A capsule keeps the address of its name, and no copy.
_new_capsule = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p
)(("PyCapsule_New", ctypes.pythonapi))


def queue_capsule(address: int) -> object:
    """What dpctl copies a queue from, for the `sycl::queue` at this address. It owns nothing."""
    return _new_capsule(address, _CAPSULE_NAME, None)


class BorrowedQueue(dpctl.SyclQueue):  # type: ignore[misc]
    """An in-order queue. Calls on it bypass dpreduce's pool and backlog, and dpctl's ordering.

    That is safe in either of two ways: the library's allocator reuses memory only in the queue's
    order, or each call finishes before it returns.
    """

    finishes_calls: bool

    def allocate_bytes(self, size: int) -> Any:
        """The library's own memory, with its address as `_pointer`."""
        raise NotImplementedError

    def upload(self, content: bytes | memoryview) -> Any:
        """As `allocate_bytes`, with this in it."""
        raise NotImplementedError
