"""Each group is a few columns: the host's half of group_norm/channels_last.hpp."""

import math
from collections.abc import Iterator

from ..columns import Columns
from ..device import LANES, Device
from ..plan import Divisor, Launch, Struct, ceil_div, round_up
from ..split import count_pieces, fills, first_filling
from .problem import Problem, stays_in_cache


class ChannelsLast:
    def __init__(self, problem: Problem, device: Device) -> None:
        tuning = device.tuning._replace(
            least_line_bytes=device.tuning.mapped_line_bytes,
            panel_slots=device.tuning.mapped_columns,
        )
        self._problem, self._device = problem, device._replace(tuning=tuning)
        self._channels = problem.groups * problem.group_channels
        sizes = (problem.dtype.itemsize, problem.state_bytes, problem.input_bytes)
        self._columns = Columns(*sizes, True, self._device)
        holding = device._replace(tuning=tuning._replace(sub_groups=tuning.holding_sub_groups))
        self._whole_columns = Columns(*sizes, True, holding)

    def whole_groups(self) -> Launch | None:
        """Panels of whole groups: the widest that fill the device and, if any can, stay in cache.

        There are none if the groups are better cut into pieces.
        """
        device, data = self._device, self._problem.input_bytes
        is_small = self._problem.is_small(device)
        least_bytes = device.tuning.least_measured_panel_bytes
        narrowest = LANES if is_small else least_bytes // self._problem.dtype.itemsize
        launches = [self._launch(width) for width in self._widths(narrowest)]
        usable = [launch for launch in launches if fills(launch.sub_groups, device)]
        if launches and not usable:
            most = launches[-1].sub_groups
            share = data // self._problem.dtype.itemsize // most
            usable = launches[-1:] if is_small or count_pieces(most, share, device) == 1 else []
        for launch in usable:
            if stays_in_cache(launch, data, launch.work_groups, device):
                return launch.moving(data, data)
        return usable[0].moving(2 * data, data) if usable else None

    def measured_groups(self, states: int) -> Launch:
        """For groups that earlier launches have measured, into so many `states` each."""
        problem, data = self._problem, self._problem.input_bytes
        # Each piece fetches its groups' states, and all of them together 1% of the input at most.
        most_pieces = max(data // 100 // (problem.rows * problem.state_bytes), 1)

        def with_width(width: int) -> tuple[int, Launch]:
            launch = self._launch(width, states, most_pieces)
            fetched = (
                launch.work_groups * self._groups_in_panel(width) * states * problem.state_bytes
            )
            return launch.sub_groups, launch.moving(data + fetched, data)

        widths = self._columns.panel_widths(problem.samples, self._channels, 1)
        return first_filling(map(with_width, widths), self._device)

    def _widths(self, narrowest: int) -> Iterator[int]:
        """Those of panels of whole groups, each about half of the one before."""
        groups, size = self._problem.groups, self._problem.group_channels
        whole_strips = LANES // math.gcd(size, LANES)
        while True:
            if groups * size <= self._columns.slots:
                yield groups * size
            half = ceil_div(groups, 2)
            half = round_up(half, whole_strips) if half > whole_strips else half
            if half == groups or half * size < narrowest:
                return
            groups = half

    def _groups_in_panel(self, width: int) -> int:
        size = self._problem.group_channels
        return min(ceil_div(width, size) + (width % size > 0), self._problem.groups)

    def _launch(self, width: int, states: int = 0, most_pieces: int = 1) -> Launch:
        problem = self._problem
        panels, rows = ceil_div(self._channels, width), problem.positions
        grid = (self._columns if states else self._whole_columns).plan_panels(
            problem.samples * panels,
            rows,
            rows,
            width,
            self._channels,
            rows_touch=panels == 1,
            may_band=True,
            most_pieces=most_pieces,
        )
        arguments: Struct = {
            "shape": problem.shape(states),
            "panel_shape": grid.shape,
            "panels": Divisor.of(panels),
            "pieces": Divisor.of(grid.pieces),
            "panel_width": width,
            "piece_rows": grid.piece_rows,
        }
        kernel = problem.kernel("channels_last", problem.activation)
        launch = grid.launch(kernel, problem.state_bytes, arguments)
        if states:  # Then only one line has slots, for its maps.
            launch = launch._replace(local_bytes=launch.local_bytes // grid.shape.bands)
        merged = max(min(problem.group_channels, width), states)
        return launch.switched(
            is_split=states > 0,
            sub_group_per_group=grid.merges_by_sub_group(self._groups_in_panel(width), merged),
        )
