"""A plan made ready for one queue."""

import contextlib
import threading
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar

import dpctl
from dpctl.utils import SequentialOrderManager

from .._api.arrays import Usm
from .._plan.device import Device
from .._plan.operator import Code
from .._plan.plan import Plan, pack, switches
from . import devices
from .backlog import keeper
from .borrowed import BorrowedQueue
from .loader import bind, built_in_module, load_kernel
from .memory import Memory, allocate_bytes
from .waiting import drain, finish_aside, finish_in_order, is_complete

_Events = list[dpctl.SyclEvent]

_recording: ContextVar[list[Program] | None] = ContextVar("recording", default=None)


@contextlib.contextmanager
def recorded_programs() -> Iterator[list[Program]]:
    """Within this, and in this thread alone, programs are listed instead of run."""
    programs: list[Program] = []
    token = _recording.set(programs)
    try:
        yield programs
    finally:
        _recording.reset(token)


def _uninitialised(size: int, queue: dpctl.SyclQueue) -> Memory:
    if isinstance(queue, BorrowedQueue):
        return queue.allocate_bytes(size)
    return allocate_bytes(size, "device", queue)


def upload(content: bytes | memoryview, queue: dpctl.SyclQueue) -> Memory:
    if isinstance(queue, BorrowedQueue):
        return queue.upload(content)
    memory = allocate_bytes(len(content), "device", queue)
    finish_aside(queue, lambda aside: aside.memcpy_async(memory, content, len(content)))
    return memory


def _address(memory: Memory) -> int:
    return 0 if memory is None else memory._pointer


class _KeptScratch:
    """Starts as zeros, and passes from each run to the next.

    The order manager has no lock, so it is not trusted to keep the runs of threads apart.
    """

    def __init__(self, size: int, queue: dpctl.SyclQueue) -> None:
        self.memory = upload(bytes(size), queue)
        self.turn = threading.RLock()
        self.users: _Events = []

    def unfinished_users(self) -> _Events:
        return [event for event in self.users if not is_complete(event)]


class Program:
    def __init__(
        self,
        queue: dpctl.SyclQueue,
        planner: Callable[[Device], Plan],
        code: Code | None = None,
        tables: Sequence[Memory] = (),
    ) -> None:
        """Each launch gets the `tables` after the call's arrays. They last as long as this."""
        device = devices.describe(queue.sycl_device)
        while True:
            plan = planner(device)
            built_in = (built_in_module(launch.kernel) for launch in plan.launches)
            modules, kernels = code.modules(plan.launches) if code else built_in, []
            for launch, module in zip(plan.launches, modules, strict=True):
                prefetches = launch.should_prefetch(plan.touched_bytes, device.tuning)
                values = switches(launch.work_group_size, prefetches, launch.access, device.tuning)
                kernels.append(load_kernel(queue, launch, module, values))
            # A kernel's own limit can be below its device's, and is known only once it is built.
            limit = min(kernel.max_work_group_size for kernel in kernels)
            if all(launch.work_group_size <= limit for launch in plan.launches):
                break
            device = device._replace(max_work_group_size=limit)

        keeper.janitor.start()
        self.plan, self.code = plan, code
        self._queue, self._is_borrowed = queue, isinstance(queue, BorrowedQueue)
        self._launches = [
            (part, launch.pointers and launch.own_pointers)
            for kernel, launch in zip(kernels, plan.launches, strict=True)
            for part in bind(kernel, launch)
        ]
        own_table = upload(pack(plan.table), queue) if plan.table else None
        self._tables = () if plan.table is None else (*tables, own_table)
        self._table_pointers = tuple(map(_address, self._tables))
        self._kept = _KeptScratch(plan.scratch_bytes, queue) if plan.keeps_scratch else None

    def run(
        self,
        pointers: tuple[int, ...],
        arrays: Sequence[Usm | None],
        numbers: bytes = b"",
        scratch: Memory = None,
    ) -> None:
        """Submits after dpnp's earlier work, and before its later. `arrays` outlive the kernels.

        On a borrowed queue, both are up to the library that lent it.
        """
        if (programs := _recording.get()) is not None:
            programs.append(self)
            return
        if kept := self._kept:
            with kept.turn:
                after = kept.unfinished_users()
                kept.users = [self._submit(pointers, arrays, numbers, kept.memory, after)]
        else:
            if self.plan.scratch_bytes:
                scratch = _uninitialised(self.plan.scratch_bytes, self._queue)
            self._submit(pointers, arrays, numbers, scratch, [])
        if not self._is_borrowed:
            keeper.catch_up(self._queue)  # Now, while the device is busy.

    def _submit(
        self,
        pointers: tuple[int, ...],
        arrays: Sequence[Usm | None],
        numbers: bytes,
        scratch: Memory,
        after: _Events,
    ) -> dpctl.SyclEvent:
        queue = self._queue
        pointers += (*self._table_pointers, _address(scratch), 0)
        if not self._is_borrowed:
            order = SequentialOrderManager[queue]
            after += order.submitted_events
        try:
            for launch, choose in self._launches:
                own = choose(pointers) if choose else pointers
                event = launch.submit(queue, own, after, numbers)
                after = [event]
            if not self._is_borrowed:
                keeper.hold(queue, event, arrays, (scratch, self))
                order.add_event_pair(event, event)
            elif queue.finishes_calls:
                finish_in_order(event, queue)
        except BaseException:
            drain(queue)  # Ctrl-C can come between a launch and the holding of its arrays.
            raise
        return event
