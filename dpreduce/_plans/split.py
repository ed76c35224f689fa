"""When one result's elements are shared between work-groups, at the price of a second launch."""

from .._device import LANES, Device
from .plan import ceil_div

# An item counts its elements in its working type, which for float32 is exact up to 2^24.
_MOST_PER_ITEM = 1 << 22


def count_pieces(sub_groups: int, share: int, device: Device) -> int:
    """Into how many pieces to cut work that would give `sub_groups` a `share` of elements each."""
    pieces = 1
    rounds = ceil_div(sub_groups, device.threads)
    if sub_groups < 0.8 * rounds * device.threads:
        wanted = ceil_div(device.threads * device.tuning.waves, sub_groups)
        pieces = min(wanted, share // device.tuning.least_split_share)
    return max(pieces, ceil_div(share, _MOST_PER_ITEM * LANES))
