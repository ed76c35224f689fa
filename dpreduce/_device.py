"""What the planners know about a device."""

from typing import NamedTuple

import dpctl

from ._tuning import CPU_TUNING, GPU_TUNING, Tuning

# These mirror the C++ headers.
LANES = 16
TILE_SIZE = 16
BLOCK_SIZE = 8


class Device(NamedTuple):
    compute_units: int
    max_work_group_size: int
    local_bytes: int
    has_float64: bool
    tuning: Tuning

    @property
    def threads(self) -> int:
        return self.compute_units * self.tuning.threads_per_unit

    @property
    def sub_groups(self) -> int:
        """The most in one work-group."""
        return min(self.tuning.sub_groups, self.max_work_group_size // LANES)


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
