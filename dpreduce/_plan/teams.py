"""Deals out lists of states to merge: the host's half of work_group/teams.hpp."""

from typing import NamedTuple

from .device import LANES, Device
from .plan import Access, Launch, Struct, ceil_div
from .rows import one_item_each, spread

_MOST_STATES = 2**31 - LANES * 64  # The kernels count them in an int, by steps of a work-group.


class Teams(NamedTuple):
    total: int
    per_work_group: int


def plan_teams(
    kernel: str, arguments: Struct, lists: int, states: int, state_bytes: int, device: Device
) -> Launch:
    """A lane for each short list, a sub-group for each long one, a work-group for each of a few.

    Each list has so many `states`. The teams become the last of the arguments.
    """
    if states > _MOST_STATES:
        raise ValueError(
            f"{kernel} would merge {states:,} states, and {_MOST_STATES:,} is the most"
        )
    sub_groups = min(device.sub_groups, ceil_div(device.threads, lists), states // LANES)
    if states <= LANES // 2 or lists >= device.threads * LANES:
        launch = one_item_each(kernel, lists, states, device, {})
        each = launch.work_group_size
    elif sub_groups <= 1:
        work_groups, each = spread(lists, min(device.sub_groups, device.tuning.lone_sub_groups))
        launch = Launch(kernel, work_groups, each * LANES, 0, {}, Access(sub_group_per_group=True))
    else:
        grid, each = (lists, sub_groups * LANES, 2 * sub_groups * state_bytes), 1
        launch = Launch(kernel, *grid, {}, Access(cooperative=True))
    return launch._replace(arguments=arguments | {"teams": Teams(lists, each)})
