"""A call that reduces by segments, and the tables that its kernels read."""

import functools
from typing import Any

import dpctl
import dpnp
import numpy as np

from .._plan.device import Device
from .._plan.pieces import Census, Indices, Limits, cut_segments
from .._plan.plan import Plan
from .._plan.reduction import check_arguments
from .._plan.segments import SegmentPlanner
from .._runtime import devices
from .._runtime.borrowed import BorrowedQueue
from .._runtime.memory import Memory
from .._runtime.program import Program, upload
from .arrays import Shape
from .call import Call


def _uploaded(indices: Indices | None, queue: dpctl.SyclQueue) -> Memory:
    if indices is None or not indices.size:
        return None
    return upload(indices.data.cast("B"), queue)


class Tables:
    """Checked segments. Each table goes to a queue once, when a call there first needs it."""

    def __init__(self, offsets: Indices, order: Any, labelled: int | None) -> None:
        """`order` is that of labels.py. `labelled` is the number of labels, if there were any."""
        self.offsets, self.labelled, self._order = offsets, labelled, order
        self._uploads: dict[dpctl.SyclQueue, tuple[Memory, Memory]] = {}
        self._cuts: dict[tuple[dpctl.SyclQueue, Limits], tuple[Census, Memory]] = {}

    @property
    def is_permuted(self) -> bool:
        return self._order is not None

    @property
    def host_order(self) -> Any:
        return dpnp.asnumpy(self._order) if isinstance(self._order, dpnp.ndarray) else self._order

    @functools.cached_property
    def first_empty(self) -> int | None:
        empty = np.flatnonzero(self.offsets[1:] == self.offsets[:-1])
        return int(empty[0]) if empty.size else None

    def check_axis(self, size: int) -> None:
        if self.labelled not in (None, size):
            raise ValueError(f"by has {self.labelled} labels, but the axis has {size} places")
        if self.offsets[-1] > size:
            raise ValueError(
                f"by has the offset {self.offsets[-1]}, past the axis of {size} places"
            )

    def on(self, queue: dpctl.SyclQueue, limits: Limits) -> tuple[Census, tuple[Memory, ...]]:
        """The SegmentTables, with the segments cut to these limits."""
        if queue not in self._uploads:
            self._uploads[queue] = (_uploaded(self.offsets, queue), self._order_on(queue))
        if (queue, limits) not in self._cuts:
            census, pieces = cut_segments(self.offsets, limits, self.is_permuted)
            self._cuts[queue, limits] = (census, _uploaded(pieces, queue))
        census, pieces = self._cuts[queue, limits]
        return census, (*self._uploads[queue], pieces)

    def _order_on(self, queue: dpctl.SyclQueue) -> Memory:
        is_there = isinstance(self._order, dpnp.ndarray) and self._order.sycl_queue == queue
        if is_there and not isinstance(queue, BorrowedQueue):
            return self._order.get_array()
        return _uploaded(self.host_order, queue)


class SegmentedCall(Call):
    """Its results keep the reduced axis, with a place for each segment."""

    def __init__(self, whole: Call, tables: Tables) -> None:
        vars(self).update(vars(whole), _programs={})
        shape, axes = self.problem.shape, self.problem.axes
        if len(axes) != 1:
            raise ValueError(
                f"by cuts a single axis into segments, but {len(axes)} of shape {shape} would be "
                "reduced; name one with axis="
            )
        tables.check_axis(shape[axes[0]])
        self._tables = tables
        self.shape = tuple(len(tables.offsets) - 1 if i in axes else n for i, n in enumerate(shape))
        natural = self.problem._replace(shape=self.shape, axes=()).natural_strides
        self._strides = tuple(stride or 1 for stride in natural)

    def _plan(self, strides: Shape | None) -> Program:
        problem = self.problem._replace(output_strides=strides or self._strides)
        is_permuted = self._tables.is_permuted
        # The limits do not depend on the size of work-groups, which alone may change below.
        limits = SegmentPlanner(
            problem, is_permuted, devices.describe(self.queue.sycl_device)
        ).limits
        census, tables = self._tables.on(self.queue, limits)

        def planner(device: Device) -> Plan:
            plan = SegmentPlanner(problem, is_permuted, device).plan(census)
            pointers = self.operator.output_pointers + len(tables)
            check_arguments(plan, len(problem.strides), pointers, device)
            return plan

        return Program(self.queue, planner, self.operator.code, tables)
