"""When one result's elements are shared between work-groups, at the price of a second launch."""

import sys

from .._device import LANES, Device
from .plan import ceil_div

# A user's operator may count its elements in float32, which is exact up to 2^24.
MOST_COUNTED = 1 << 24
MOST_PER_ITEM = MOST_COUNTED // 4


def affordable_pieces(input_bytes: int, bytes_per_piece: int) -> int:
    """How many pieces keep the partial results under 1% of the input, or 1 MB."""
    return (max(input_bytes // 100, 1_000_000) - 1) // bytes_per_piece


def count_pieces(sub_groups: int, share: int, device: Device, most: int = sys.maxsize) -> int:
    """Into how many pieces to cut work that would give `sub_groups` a `share` of elements each."""
    pieces = 1
    rounds = ceil_div(sub_groups, device.threads)
    if sub_groups < device.tuning.least_fill * rounds * device.threads:
        wanted = ceil_div(device.threads * device.tuning.waves, sub_groups)
        pieces = min(wanted, share // device.tuning.least_split_share, most)
    return max(pieces, ceil_div(share, MOST_PER_ITEM * LANES))
