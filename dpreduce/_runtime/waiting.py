"""How dpreduce waits for work of its own, and learns that a device has failed."""

import functools
import time
from collections.abc import Callable

import dpctl

_COMPLETE = dpctl.event_status_type.complete
_UNDER_WAY = (dpctl.event_status_type.submitted, dpctl.event_status_type.running)
_POLL_SECONDS = 5e-5


def _status(event: dpctl.SyclEvent) -> dpctl.event_status_type | None:
    """None for work that the driver reports as failed, which dpctl has no status for."""
    try:
        return event.execution_status
    except ValueError:
        return None


def is_complete(event: dpctl.SyclEvent) -> bool:
    return _status(event) is _COMPLETE


def wait_for(event: dpctl.SyclEvent, device: dpctl.SyclDevice) -> None:
    """Returns once the work is done, and raises if it never will be.

    A GPU's driver notices a hang only in a real wait. Intel's CPU driver must not get one: if it
    was started before the import it lacks the in-order layer, and two waits at once can deadlock
    it. dpnp's host tasks wait from threads of their own, so that can happen in any program.
    """
    if device.is_cpu:
        while _status(event) in _UNDER_WAY:
            time.sleep(_POLL_SECONDS)
    else:
        event.wait()  # dpctl drops the driver's error, so only the status can tell.
    if not is_complete(event):
        raise RuntimeError(
            f"{device.name} failed to finish its work: it has hung, or was reset or removed. "
            "Its arrays are lost; run with DPCTL_VERBOSITY=warning to see the driver's error"
        )


def finish_in_order(event: dpctl.SyclEvent, queue: dpctl.SyclQueue) -> None:
    """As wait_for, with no delay: on an in-order queue, the CPU driver can be given a real wait."""
    event.wait()
    if not is_complete(event):
        wait_for(event, queue.sycl_device)


def drain(queue: dpctl.SyclQueue) -> None:
    """Waits for all that was submitted. On a lost device, `queue.wait()` aborts the process."""
    wait_for(queue.submit_barrier(), queue.sycl_device)


@functools.cache
def _side_queue(context: dpctl.SyclContext, device: dpctl.SyclDevice) -> dpctl.SyclQueue:
    return dpctl.SyclQueue(context, device)


def finish_aside(
    queue: dpctl.SyclQueue, submit: Callable[[dpctl.SyclQueue], dpctl.SyclEvent]
) -> None:
    """For setting up: submits to a twin of `queue`, where none of the user's work is ahead."""
    aside = _side_queue(queue.sycl_context, queue.sycl_device)
    try:
        wait_for(submit(aside), aside.sycl_device)
    except BaseException:
        drain(aside)  # After Ctrl-C, the caller frees what the work is using.
        raise
