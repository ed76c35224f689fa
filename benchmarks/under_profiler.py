"""A few calls, and little else, to run under a profiler. Prints what should appear in it.

    unitrace -d -v python benchmarks/under_profiler.py group_norm
    unitrace --chrome-kernel-logging python benchmarks/under_profiler.py min

The first prints each kernel's time and grid; the second writes a timeline. Add --opencl for a
device of that back end. This file needs only the installed package.
"""

import argparse
from collections.abc import Callable
from functools import partial

import dpctl
import dpnp
import numpy as np

import dpreduce as dr


def group_norm(queue: dpctl.SyclQueue) -> list[Callable[[], object]]:
    random = np.random.default_rng(0)
    x, weight, bias = (
        dpnp.asarray(random.standard_normal(shape, dtype=np.float32), sycl_queue=queue)
        for shape in ((1024, 128, 32, 32), 128, 128)
    )
    return [partial(dr.group_norm, x, 32, weight, bias, out=dpnp.empty_like(x))]


def minimum(queue: dpctl.SyclQueue) -> list[Callable[[], object]]:
    values = np.random.default_rng(0).integers(-(10**6), 10**6, 10**7)
    return [partial(dr.min, dpnp.asarray(values.astype(t), sycl_queue=queue)) for t in ("f4", "i4")]


def main() -> None:
    workloads = {"group_norm": group_norm, "min": minimum}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("workload", choices=workloads)
    parser.add_argument("--device", help="a filter string, such as level_zero:gpu:0")
    parser.add_argument("--calls", type=int, default=20)
    arguments = parser.parse_args()
    queue = dpctl.SyclQueue(dpctl.SyclDevice(arguments.device), property="enable_profiling")
    print(queue.sycl_device.name)
    for call in workloads[arguments.workload](queue):
        print(dr.explain(call))
        call()  # The first touch of the output's pages stays out of the timer.
        timer = dpctl.SyclTimer(time_scale=1e3)
        with timer(queue):
            for _ in range(arguments.calls):
                call()
        print(f"{timer.dt.device_dt / arguments.calls:.3f} ms for each call, by dpctl.SyclTimer")


if __name__ == "__main__":
    main()
