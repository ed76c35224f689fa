"""What the memory allows: launches the kernels of limits.cpp."""

from collections.abc import Callable

from ..._api.arrays import Array, as_usm
from ..._plan.device import LANES
from ..._plan.plan import Launch, Struct, cut
from ..._plan.rows import spread
from ..._runtime.devices import describe
from ..._runtime.loader import bind, built_in_module, load_kernel

KERNELS = ("plain_copy", "plain_read", "atomic_sum")


def launcher(kernel: str, source: Array, target: Array) -> Callable[[], object]:
    """A call that runs `kernel` over the memory of `source`, and waits."""
    queue = source.sycl_queue
    device = describe(queue.sycl_device)
    words = source.nbytes // 4
    parts = max(1, min(4 * device.threads, words // device.tuning.least_share))
    parts, part_size = cut(words, parts, 8 * LANES)
    work_groups, sub_groups = spread(parts, device.tuning.lone_sub_groups)
    share: Struct = {"count": words, "per_sub_group": part_size}
    launch = Launch(kernel, work_groups, sub_groups * LANES, 0, share)
    (bound,) = bind(load_kernel(queue, launch, built_in_module(kernel), ()), launch)
    pointers = (as_usm(source, "source")._pointer, as_usm(target, "target")._pointer, 0)
    queue.wait()

    def run(_kept_alive: object = (source, target)) -> None:
        bound.submit(queue, pointers, []).wait()

    return run
