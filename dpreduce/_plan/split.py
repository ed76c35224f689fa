"""When one result's elements are shared between work-groups, at the price of a second launch."""

import sys
from collections.abc import Iterable

from .device import TILE_SIZE, Device
from .plan import ceil_div
from .tuning import Tuning

LONGEST_STRETCH = 32 * TILE_SIZE  # As in stretch.hpp.
LONGEST_CHAIN = 32


def pieces_against_drift(elements: int, link: int, state_bytes: int) -> int:
    """Into how many pieces to cut an item's `elements`, of which it folds `link` at a time.

    It then chains few links, and the merge is a tree. But a piece has at least 16 elements for each
    byte of its state, which bounds the scratch memory.
    """
    most = max(LONGEST_CHAIN * min(link, LONGEST_STRETCH), 16 * state_bytes)
    return max(ceil_div(elements, most), 1)


def affordable_pieces(input_bytes: int, bytes_per_piece: int, tuning: Tuning) -> int:
    """How many pieces keep the partial states under 2% of the input, and past 1 MB, under 1%."""
    allowed = max(input_bytes // 100, min(input_bytes // 50, 1_000_000), tuning.free_scratch_bytes)
    return max(allowed - 1, 0) // bytes_per_piece


def fills(sub_groups: int, device: Device) -> bool:
    """Whether so many sub-groups with equal shares keep enough threads busy.

    After two whole rounds they have drifted apart, and a last short round matters little.
    """
    rounds = ceil_div(sub_groups, device.threads)
    return rounds > 2 or sub_groups >= device.tuning.least_fill * rounds * device.threads


def first_filling[Cut](cuts: Iterable[tuple[int, Cut]], device: Device) -> Cut:
    """The first of these ways to cut the work that has a sub-group for enough of the threads.

    Each comes with its number of sub-groups. If none has enough, it is the one with the most.
    """
    tried = []
    for sub_groups, cut in cuts:
        if sub_groups >= device.tuning.least_fill * device.threads:
            return cut
        tried.append((sub_groups, cut))
    return max(tried, key=lambda one: one[0])[1]


def count_pieces(sub_groups: int, share: int, device: Device, most: int = sys.maxsize) -> int:
    """Into how many pieces to cut work that would give `sub_groups` a `share` of elements each."""
    if fills(sub_groups, device):
        return 1
    wanted = max(device.threads * device.tuning.waves // sub_groups, 2)
    return max(min(wanted, share // device.tuning.least_split_share, most), 1)
