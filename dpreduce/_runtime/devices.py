"""Describes a SYCL device to the planners."""

import dpctl

from .._plan.device import LANES, Device
from .._plan.tuning import CPU_TUNING, GPU_TUNING


def describe(device: dpctl.SyclDevice) -> Device:
    if LANES not in device.sub_group_sizes:
        raise ValueError(f"dpreduce needs sub-groups of {LANES} items, and {device.name} has none")
    return Device(
        device.max_compute_units,
        device.max_work_group_size,
        device.local_mem_size,
        device.has_aspect_fp64,
        CPU_TUNING if device.is_cpu else GPU_TUNING,
    )
