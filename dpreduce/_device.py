"""What the planners know about a device, and every tuning value."""

from typing import NamedTuple

import dpctl

# These mirror the C++ headers.
LANES = 16
TILE_SIZE = 16
BLOCK_SIZE = 8


class Tuning(NamedTuple):
    block_messages: bool
    """Whether a sub-group moves contiguous data with one address, and not one for each lane."""
    prefetch_bytes: int
    """How far ahead of a run of loads to prefetch."""
    cached_below_bytes: int
    """Smaller inputs are likely in cache: they get no prefetching, and narrower panels."""
    few_registers: bool
    """Whether to use small tiles, and give each team a single task."""
    threads_per_unit: int
    """Sub-groups that one compute unit runs at a time."""
    waves: int
    """Sub-groups to aim at for each hardware thread, so that no thread idles at the end."""
    sub_groups: int
    """The most in one work-group."""
    most_known_stride: int
    """Lanes up to this far apart get a kernel built for their stride."""
    most_known_run: int
    """Runs up to this long get a kernel built for their length."""
    most_transposed: int
    """The longest run that items read together, and swap by shuffles."""
    most_side_by_side: int
    """The longest columns that items take without local memory, however wide their matrix."""
    small_matrix_bytes: int
    """Nor do the columns of a matrix up to this size need any: it stays in cache."""
    lone_items: int
    """The size of a work-group whose items do not cooperate."""
    most_alone: int
    """The longest row that one item takes by itself."""
    least_share: int
    """The fewest elements worth a sub-group of their own within a launch."""
    least_split_share: int
    """The fewest elements per sub-group worth a second launch."""
    most_merged_by_last: int
    """The most partial states for the last work-group to merge, which spares that launch."""
    least_panel_bytes: int
    """The narrowest that rows are cut into panels."""
    least_line_bytes: int
    """Narrower rows are joined into lines."""
    panel_slots: int
    """The most column states in local memory."""
    mapped_columns: int
    mapped_line_bytes: int
    """Those two for GroupNorm, whose second pass reads local memory for every element."""
    block_lines: int
    """Lines that a sub-group reads before it turns to its next strip."""


# Measured, on two cores of an AMD EPYC with AVX-512.
CPU_TUNING = Tuning(
    block_messages=False,  # The compiler transposes what a block load brings.
    prefetch_bytes=4096,  # Without it, reading speed halves or not as the code happens to lie.
    cached_below_bytes=16 << 20,
    few_registers=False,
    threads_per_unit=1,
    waves=4,
    sub_groups=1,  # Barriers spill every live value.
    most_known_stride=8,
    most_known_run=16,
    most_transposed=160,
    most_side_by_side=24,
    small_matrix_bytes=128 << 10,
    lone_items=1024,
    most_alone=32,
    least_share=16384,
    least_split_share=600_000,  # A second launch takes 70 us on an out-of-order queue.
    most_merged_by_last=32768,
    least_panel_bytes=2048,
    least_line_bytes=2048,
    panel_slots=16384,
    mapped_columns=1024,
    mapped_line_bytes=1024,
    block_lines=16,  # More lines are more streams than the prefetchers follow.
)

# Reasoned from the hardware's figures; none of this is measured.
GPU_TUNING = Tuning(
    block_messages=True,
    prefetch_bytes=0,  # Other threads hide the latency.
    cached_below_bytes=0,
    few_registers=True,
    threads_per_unit=8,
    waves=2,
    sub_groups=32,  # 512 items, the most on Iris Xe. Few large groups at a time can stay in cache.
    most_known_stride=1,  # Every address is a lane's own anyway.
    most_known_run=0,
    most_transposed=0,
    most_side_by_side=64,
    small_matrix_bytes=0,
    lone_items=128,
    most_alone=16,
    least_share=512,  # 32 elements for each item, beside which the group step is small.
    least_split_share=1024,
    most_merged_by_last=0,
    least_panel_bytes=512,  # One block message of float32.
    least_line_bytes=512,
    panel_slots=1024,
    mapped_columns=1024,
    mapped_line_bytes=512,
    block_lines=512,
)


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
