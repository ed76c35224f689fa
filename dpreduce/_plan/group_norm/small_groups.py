"""An item for each group: the host's half of group_norm/small_groups.hpp."""

from ..device import LANES, Device
from ..plan import Access, ItemLoads, Launch, Struct
from ..rows import one_item_each
from .problem import Problem


def _transposes(problem: Problem, device: Device) -> bool:
    fits = problem.group_size <= device.tuning.most_transposed_group
    is_plain = not (problem.pre_bias or problem.parameters_by_sample)
    return fits and is_plain and problem.groups_are_contiguous and problem.rows >= LANES


def has_small_groups(problem: Problem, device: Device) -> bool:
    if problem.groups_are_contiguous:
        return problem.group_size <= device.tuning.most_alone or _transposes(problem, device)
    sample_size = problem.groups * problem.group_size
    return (
        problem.group_size <= device.tuning.most_alone
        and sample_size <= device.tuning.most_small_sample
    )


def plan_small_groups(problem: Problem, device: Device) -> Launch:
    run = problem.group_size if problem.groups_are_contiguous else problem.group_channels
    access = Access(
        run_size=device.tuning.known_run(run, problem.rows * problem.group_size),
        item_loads=ItemLoads.TRANSPOSED if _transposes(problem, device) else ItemLoads.GATHERED,
        single_run=problem.groups_are_contiguous,
    )
    kernel = problem.kernel("small", problem.activation)
    arguments: Struct = {
        "shape": problem.forward_shape(),
        "rows": problem.rows,
        "channel_stride": 1 if problem.channels_last else problem.positions,
        "position_stride": problem.channels if problem.channels_last else 1,
    }
    launch = one_item_each(kernel, problem.rows, problem.group_size, device, arguments)
    data = problem.input_bytes
    return problem.switched(launch._replace(access=access)).moving(data, data)
