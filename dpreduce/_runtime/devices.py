"""Describes a SYCL device to the planners."""

import dpctl

from .._plan.device import LANES, Device
from .._plan.tuning import CPU_TUNING, gpu_tuning


def describe(device: dpctl.SyclDevice) -> Device:
    if LANES not in device.sub_group_sizes:
        raise ValueError(f"dpreduce needs sub-groups of {LANES} items, and {device.name} has none")
    limits = (device.sub_group_sizes, device.max_work_group_size)
    tuning = CPU_TUNING if device.is_cpu else gpu_tuning(*limits)
    # The CPU driver reports the cache of a single core.
    cache_bytes = max(device.global_mem_cache_size, tuning.cached_below_bytes)
    return Device(
        device.max_compute_units,
        device.max_work_group_size,
        device.local_mem_size,
        cache_bytes,
        device.has_aspect_fp64,
        tuning,
    )
