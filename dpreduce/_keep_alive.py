"""Holds on to a kernel's arrays until it has finished.

dpctl does this with a host task, which costs more than a small kernel. Here a call releases what
earlier ones have finished with, and a janitor releases what is left after the last call.
"""

import atexit
import threading
from collections import deque

import dpctl

from ._janitor import Janitor
from ._waiting import is_complete, wait_for


class _Keeper:
    def __init__(self) -> None:
        self._held: deque[tuple[dpctl.SyclEvent, object]] = deque()
        self._lock = threading.RLock()  # Releasing an array can run any finaliser.
        self.janitor = Janitor("dpreduce-release", 0.01, self._release_all_finished)
        atexit.register(self._wait_for_all)

    def hold(self, event: dpctl.SyclEvent, arrays: object) -> None:
        self._held.append((event, arrays))
        self.janitor.call()

    def release_finished(self) -> None:
        """Stops at the first unfinished kernel, so a long backlog costs a call nothing."""
        with self._lock:
            while self._held and is_complete(self._held[0][0]):
                self._held.popleft()

    def _release_all_finished(self) -> bool:
        with self._lock:
            for _ in range(len(self._held)):
                if self._held and is_complete(self._held[0][0]):
                    self._held.popleft()
                else:
                    self._held.rotate(-1)
        return bool(self._held)

    def _wait_for_all(self) -> None:
        with self._lock:
            while self._held:
                wait_for(self._held[0][0])
                self._held.popleft()


keeper = _Keeper()
