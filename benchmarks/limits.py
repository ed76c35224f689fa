"""What the memory allows: launches the kernels of limits.cpp."""

import functools
from collections.abc import Callable
from pathlib import Path

import dpctl

import dpreduce
from dpreduce import _compiler, _launcher
from dpreduce._arrays import Array
from dpreduce._device import LANES, describe
from dpreduce._plans.plan import cut, pack
from dpreduce._plans.rows import spread


@functools.cache
def load(queue: dpctl.SyclQueue, source: str, *options: str) -> dict[str, _launcher.Kernel]:
    """The kernels of a source file in this folder."""
    path, include = Path(__file__).with_name(source), f"-I{dpreduce.get_include()}"
    modules = _compiler.compile_kernels(_compiler.find_icpx(), path, [include, *options])
    return {
        name: _launcher.Kernel(queue, module, _compiler.ENTRY_PREFIX + name, "")
        for name, module in modules.items()
    }


def launcher(kernel: str, source: Array, target: Array) -> Callable[[], object]:
    """A call that runs `kernel` over the memory of `source`, and waits."""
    queue = source.sycl_queue
    device = describe(queue.sycl_device)
    words = source.nbytes // 4
    parts = max(1, min(4 * device.threads, words // device.tuning.least_share))
    parts, part_size = cut(words, parts, 8 * LANES)
    work_groups, sub_groups = spread(parts, device.sub_groups)
    grid = (work_groups, sub_groups * LANES)
    launch = _launcher.Launch(load(queue, "limits.cpp")[kernel], *grid, pack((words, part_size)), 8)
    pointers = (source.get_array()._pointer, target.get_array()._pointer, 0)

    def run(_kept_alive: object = (source, target)) -> None:
        launch.submit(queue, pointers, []).wait()

    return run
