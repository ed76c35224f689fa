"""When one result's elements are shared between work-groups, at the price of a second launch."""

import sys

from .device import TILE_SIZE, Device
from .plan import ceil_div

_LONGEST_STRETCH = 32 * TILE_SIZE  # As in stretch.hpp.
LONGEST_CHAIN = 32


def pieces_against_drift(elements: int, link: int, state_bytes: int) -> int:
    """Into how many pieces to cut an item's `elements`, of which it folds `link` at a time.

    It then chains few links, and the merge is a tree. But a piece has at least 16 elements for each
    byte of its state, which bounds the scratch memory.
    """
    most = max(LONGEST_CHAIN * min(link, _LONGEST_STRETCH), 16 * state_bytes)
    return max(ceil_div(elements, most), 1)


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
    return max(pieces, 1)
