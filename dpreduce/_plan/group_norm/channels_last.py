"""Each group is a few columns: the host's half of group_norm/channels_last.hpp."""

from ..device import Device
from ..plan import Launch, Struct
from .panels import PanelTasks, split_panels, whole_panels
from .problem import Problem


class ChannelsLast:
    def __init__(self, problem: Problem, device: Device) -> None:
        self._problem, self._device = problem, device

    def whole_groups(self) -> Launch | None:
        """There is none if the groups are better cut into pieces."""
        data = self._problem.input_bytes
        tasks = whole_panels(self._problem, data, self._device)
        return tasks and self._launch(tasks, 0).moving(data * (2 - tasks.stays_in_cache), data)

    def measured_groups(self, states: int) -> Launch:
        """For groups that earlier launches have measured, into so many `states` each."""
        problem, data = self._problem, self._problem.input_bytes
        tasks = split_panels(problem, problem.rows * problem.state_bytes, self._device)
        launch = self._launch(tasks, states)
        fetched = launch.work_groups * tasks.groups * states * problem.state_bytes
        # Only one line has slots, for its maps.
        local_bytes = launch.local_bytes // tasks.grid.shape.bands
        return launch._replace(local_bytes=local_bytes).moving(data + fetched, data)

    def _launch(self, tasks: PanelTasks, states: int) -> Launch:
        problem = self._problem
        arguments: Struct = {"shape": problem.forward_shape(states), "tasks": tasks.struct}
        kernel = problem.kernel("channels_last", problem.activation)
        launch = tasks.launch(kernel, problem, arguments, states)
        return problem.switched(launch, is_split=states > 0)
