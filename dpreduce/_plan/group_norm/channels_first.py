"""Each group is a row: the host's half of group_norm/channels_first.hpp."""

import sys

from ..device import BLOCK_SIZE, LANES, TILE_SIZE, Device
from ..dtypes import working_dtype
from ..plan import Launch, Struct, ceil_div, cut
from ..rows import TILE_STEP, RowGrid, deal_out, plan_rows, reads_streams
from .problem import Problem, stays_in_cache


class ChannelsFirst:
    def __init__(self, problem: Problem, device: Device) -> None:
        self._problem, self._device = problem, device
        self._has_short_channels = problem.positions <= BLOCK_SIZE
        held_bytes = int(4 * device.tuning.registers * device.tuning.held_share)
        tiles = held_bytes // working_dtype(problem.dtype).itemsize // TILE_SIZE
        self._held = 0 if self._has_short_channels else tiles * TILE_STEP
        """How many elements a sub-group can keep in registers."""

    def whole_groups(self) -> Launch | None:
        """A team for each group, unless those are too few and too large to fill the device."""
        problem, data = self._problem, self._problem.input_bytes
        tuning = self._device.tuning
        is_awkward = problem.pre_bias and problem.positions < tuning.least_measured_channel
        if is_awkward and not problem.is_small(self._device):
            return None
        tuning = tuning._replace(
            sub_groups=tuning.holding_sub_groups, most_share=self._held or tuning.most_share
        )
        device = self._device._replace(tuning=tuning)
        if problem.group_size <= device.sub_groups * self._held or problem.is_small(device):
            device = device._replace(tuning=tuning._replace(least_split_share=sys.maxsize))
        grid = plan_rows(problem.rows, problem.group_size, device)
        if grid.tasks.pieces > 1:
            return None
        launch, share = self._launch(grid, 0), grid.tasks.share_size
        read_twice = data * max(share - self._held, 0) // share
        tasks = launch.work_groups * grid.tasks.per_team
        is_cached = stays_in_cache(grid.sub_groups, read_twice, tasks, device)
        return launch.moving(data if is_cached else data + read_twice, data)

    def measured_groups(self, states: int) -> Launch:
        """For groups that earlier launches have measured, into so many `states` each."""
        problem, device, size = self._problem, self._device, self._problem.group_size
        if self._held:
            # Items hold all of their elements, so every load is on its way while the states merge.
            most = min(device.tuning.lone_sub_groups, device.sub_groups) * self._held
            _, piece = cut(size, ceil_div(size, most), TILE_STEP)
            grid = deal_out(problem.rows, size, piece, self._held, piece, device)
        else:
            grid = plan_rows(problem.rows, size, device)
        read_bytes = problem.input_bytes + grid.tasks.total * states * problem.state_bytes
        return self._launch(grid, states).moving(read_bytes, problem.input_bytes)

    def _launch(self, grid: RowGrid, states: int) -> Launch:
        problem, itemsize = self._problem, self._problem.dtype.itemsize
        kernel = problem.kernel("channels_first", problem.activation)
        arguments: Struct = {"shape": problem.forward_shape(states), "tasks": grid.tasks}
        launch = grid.launch(kernel, problem.state_bytes, arguments)
        run = problem.positions if problem.pre_bias else problem.group_size
        loadable = problem.group_size - (itemsize < 4)  # One may be out of line.
        return problem.switched(
            launch,
            is_split=states > 0,
            reads_streams=not states and reads_streams(grid, run, itemsize, self._device),
            held_blocks=min(self._held, grid.tasks.share_size, loadable) // (BLOCK_SIZE * LANES),
            run_size=problem.positions if self._has_short_channels else 0,
        )
