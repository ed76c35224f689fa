"""How dpreduce waits for work of its own: by asking, and never inside the driver.

Intel's CPU driver lacks the in-order layer if it was started before the import, and can then hang
when two threads wait at once. dpnp's host tasks are such threads, so every program has them.
"""

import functools
import time
from collections.abc import Callable

import dpctl

_COMPLETE = dpctl.event_status_type.complete
_POLL_SECONDS = 1e-4


def is_complete(event: dpctl.SyclEvent) -> bool:
    return event.execution_status is _COMPLETE


def wait_for(event: dpctl.SyclEvent) -> None:
    while not is_complete(event):
        time.sleep(_POLL_SECONDS)


@functools.cache
def _side_queue(context: dpctl.SyclContext, device: dpctl.SyclDevice) -> dpctl.SyclQueue:
    return dpctl.SyclQueue(context, device)


def finish_aside(
    queue: dpctl.SyclQueue, submit: Callable[[dpctl.SyclQueue], dpctl.SyclEvent]
) -> None:
    """For setting up: submits to a twin of `queue`, where none of the user's work is ahead."""
    aside = _side_queue(queue.sycl_context, queue.sycl_device)
    try:
        wait_for(submit(aside))
    except BaseException:
        aside.wait()  # After Ctrl-C, the caller frees what the work is using.
        raise
