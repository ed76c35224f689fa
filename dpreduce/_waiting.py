"""How dpreduce waits for work of its own: by asking, and never inside the driver.

Intel's CPU driver can deadlock when one thread waits for an out-of-order queue while another waits
for any other queue. dpnp's host tasks are such threads, so even a program without threads has them.
"""

import functools
import time

import dpctl

_COMPLETE = dpctl.event_status_type.complete
_POLL_SECONDS = 1e-4


def is_complete(event: dpctl.SyclEvent) -> bool:
    return event.execution_status is _COMPLETE


def wait_for(event: dpctl.SyclEvent) -> None:
    while not is_complete(event):
        time.sleep(_POLL_SECONDS)


@functools.cache
def side_queue(context: dpctl.SyclContext, device: dpctl.SyclDevice) -> dpctl.SyclQueue:
    """For setting up: none of the user's work is ahead in it."""
    return dpctl.SyclQueue(context, device)
