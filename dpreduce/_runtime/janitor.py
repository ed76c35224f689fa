"""A background thread that tidies up after the last call, and sleeps when nothing is left."""

import queue
import threading
import time
from collections.abc import Callable


class Janitor:
    def __init__(self, name: str, seconds: float, sweep: Callable[[], bool]) -> None:
        """`sweep` runs `seconds` after a call, and again for as long as it returns True."""
        self._seconds = seconds
        self._sweep = sweep
        self._due = False
        self._calls: queue.SimpleQueue[None] = queue.SimpleQueue()
        self._name = name
        self._started = threading.Lock()

    def start(self) -> None:
        """Any number of times. Not at import, since a process that forks would lose the thread."""
        if self._started.acquire(blocking=False):
            threading.Thread(target=self._work, name=self._name, daemon=True).start()

    def call(self) -> None:
        if not self._due:
            self._due = True
            self._calls.put(None)

    def _work(self) -> None:
        while True:
            self._calls.get()
            time.sleep(self._seconds)
            self._due = False
            if self._sweep():
                self.call()
