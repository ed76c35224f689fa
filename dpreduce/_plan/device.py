"""What the planners know about a device."""

from typing import NamedTuple

from .tuning import Tuning

# These mirror the C++ headers.
LANES = 16
TILE_SIZE = 16
BLOCK_SIZE = 8  # Of RowWriter.


class Device(NamedTuple):
    compute_units: int
    max_work_group_size: int
    local_bytes: int
    cache_bytes: int
    """Of the last level."""
    has_float64: bool
    tuning: Tuning

    @property
    def threads(self) -> int:
        return self.compute_units * self.tuning.threads_per_unit

    @property
    def sub_groups(self) -> int:
        """The most in one work-group."""
        return min(self.tuning.sub_groups, self.max_work_group_size // LANES)
