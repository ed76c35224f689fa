"""The calls in flight: keeps their arrays alive, and keeps their number and memory bounded.

dpctl keeps arrays alive with a host task, which costs more than a small kernel. Here a call
releases what earlier ones have finished with, and a janitor releases what the last one leaves.
"""

import atexit
import dataclasses
import itertools
import threading
from collections import deque
from collections.abc import Sequence
from typing import Any

import dpctl

from .janitor import Janitor
from .waiting import is_complete, wait_for

# For each queue. Each submission, dpnp's too, takes longer for every call that is in flight.
MOST_CALLS = 16
MOST_SHARE_OF_MEMORY = 1 / 16


@dataclasses.dataclass(slots=True)
class _Call:
    event: dpctl.SyclEvent
    arrays: Sequence[Any]
    """usm_ndarrays, with None for those that were not given."""
    others: object
    own_bytes: int | None = None
    """Of its allocations that the next call does not use, and that it may be the last to hold."""

    def allocations(self) -> dict[int, int]:
        memories = [array.usm_data for array in self.arrays if array is not None]
        return {memory._pointer: memory.nbytes for memory in memories}


class _Backlog:
    """One queue's calls, oldest first."""

    def __init__(self, device: dpctl.SyclDevice) -> None:
        self.device = device
        self.calls: deque[_Call] = deque()
        self._most_bytes = device.global_mem_size * MOST_SHARE_OF_MEMORY

    def release_finished(self) -> None:
        while self.calls and is_complete(self.calls[0].event):
            self.calls.popleft()

    def is_too_long(self) -> bool:
        """The newest call never counts towards the bytes, so the device always has work."""
        held_bytes = 0
        for call, later in itertools.pairwise(tuple(self.calls)):
            if call.own_bytes is None:
                own, shared = call.allocations(), later.allocations()
                call.own_bytes = sum(own[address] for address in own.keys() - shared)
            held_bytes += call.own_bytes
        return len(self.calls) > MOST_CALLS or held_bytes > self._most_bytes


class _Keeper:
    def __init__(self) -> None:
        self.backlogs: dict[dpctl.SyclQueue, _Backlog] = {}
        self._lock = threading.RLock()  # Releasing an array can run any finaliser.
        self.janitor = Janitor("dpreduce-release", 0.01, self._sweep)
        atexit.register(self.wait_for_all)

    def hold(
        self, queue: dpctl.SyclQueue, event: dpctl.SyclEvent, arrays: Sequence[Any], others: object
    ) -> None:
        """Keeps `arrays` and `others` alive until `event`."""
        with self._lock:
            backlog = self.backlogs.get(queue)
            if backlog is None:
                backlog = self.backlogs[queue] = _Backlog(queue.sycl_device)
            backlog.calls.append(_Call(event, arrays, others))
        self.janitor.call()

    def catch_up(self, queue: dpctl.SyclQueue) -> None:
        """Releases the queue's finished calls, and waits for more while it has too many."""
        while backlog := self.backlogs.get(queue):
            with self._lock:
                backlog.release_finished()
                if not backlog.is_too_long():
                    return
                oldest = backlog.calls[0].event
            wait_for(oldest, backlog.device)

    def wait_for_all(self) -> None:
        """Waits for the calls that are in flight now, on any queue, and releases them."""
        with self._lock:
            pending = [(c.event, b.device) for b in self.backlogs.values() for c in b.calls]
        for event, device in pending:
            wait_for(event, device)
        self._sweep()

    def _sweep(self) -> bool:
        with self._lock:
            for queue, backlog in self.backlogs.copy().items():
                backlog.release_finished()
                if not backlog.calls:
                    self.backlogs.pop(queue, None)
            return bool(self.backlogs)


keeper = _Keeper()
