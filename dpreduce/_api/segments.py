"""The Segments class."""

import operator
import weakref
from collections.abc import Sequence
from typing import Any, Self

import dpnp
import numpy as np

from .._plan.pieces import Indices
from .._runtime import devices
from .arrays import Array, as_usm, is_tensor, to_host
from .call import Call
from .labels import sort_labels
from .segmented_call import SegmentedCall, Tables


class Segments:
    """Which places on an axis go together. Pass it as `by=`, to get a result for each segment.

    It keeps its own copy of what it was made from, and serves any number of calls, on any device.
    `len()` gives the number of segments.
    """

    def __init__(self, *_: object) -> None:
        raise TypeError("make Segments with Segments.from_offsets or Segments.from_labels")

    @classmethod
    def from_offsets(cls, offsets: Array | Sequence[int]) -> Self:
        """Segment i has the places from `offsets[i]` up to `offsets[i + 1]`, as in a CSR matrix."""
        given = _integers(offsets, "offsets")
        own = (given if isinstance(given, np.ndarray) else dpnp.asnumpy(given)).astype(np.int64)
        if not own.size:
            raise ValueError("offsets must have at least one element: n + 1, for n segments")
        if own[0] < 0:
            raise ValueError(f"offsets must lie on the axis, but the first is {int(given[0])}")
        if (falls := own[1:] < own[:-1]).any():
            i = int(falls.argmax())
            raise ValueError(
                f"offsets must not fall, but {own[i]} at {i} is followed by {own[i + 1]}"
            )
        return cls._of(own, None, None)

    @classmethod
    def from_labels(cls, labels: Array | Sequence[int], n: int) -> Self:
        """Segment i of n has the places whose label is i. A negative label leaves one out."""
        if not hasattr(n, "__index__") or isinstance(n, bool):
            raise TypeError(f"n must be an integer, not {n!r}")
        if (n := operator.index(n)) < 0:
            raise ValueError(f"n must be zero or more, not {n}")
        given = _integers(labels, "labels")
        return cls._of(*sort_labels(given, n), given.size)

    @classmethod
    def _of(cls, offsets: Indices, order: Any, labelled: int | None) -> Self:
        segments = cls.__new__(cls)
        segments.__setstate__({"offsets": offsets, "order": order, "labelled": labelled})
        return segments

    def __getstate__(self) -> dict[str, Any]:
        tables = self._tables
        return {"offsets": tables.offsets, "order": tables.host_order, "labelled": tables.labelled}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._tables = Tables(state["offsets"], state["order"], state["labelled"])
        # Each lasts no longer than this, nor than the remembered call that it comes of.
        self._calls: weakref.WeakKeyDictionary[Call, Call] = weakref.WeakKeyDictionary()

    def __len__(self) -> int:
        return len(self._tables.offsets) - 1

    def __repr__(self) -> str:
        offsets = self._tables.offsets
        return f"<dpreduce.Segments: {len(self)}, of {offsets[-1] - offsets[0]} places>"


Segments.__module__ = "dpreduce"  # Pickles name the class by its public path.


def segmented(whole: Call, by: Segments, needs_elements: bool = False) -> Call:
    """The call that reduces by segments what `whole` reduces at once."""
    if not isinstance(by, Segments):
        raise TypeError(
            f"by must be a Segments, not {type(by).__name__}; "
            "make one with Segments.from_offsets or Segments.from_labels"
        )
    if needs_elements and (empty := by._tables.first_empty) is not None:
        remedy = "" if whole.operator.kernels.indexed else "; pass initial= for what it should give"
        raise ValueError(f"{whole.operator.name} of no elements: segment {empty} is empty{remedy}")
    call = by._calls.get(whole)
    if call is None:
        call = by._calls[whole] = SegmentedCall(whole, by._tables)
    return call


def _integers(given: Any, name: str) -> Any:
    """An array of NumPy's; or of dpnp's, if it is long enough for its device to sort it sooner."""
    if isinstance(given, np.ndarray | Sequence):
        array = np.asarray(given) if np.size(given) else np.zeros(np.shape(given), np.int64)
    else:
        array = as_usm(given, name, needs_no_gradient=True)
    if array.dtype.kind not in "iu":
        raise TypeError(f"{name} must be integers, not {array.dtype}")
    if array.ndim != 1:
        raise ValueError(f"{name} must have one dimension, not shape {array.shape}")
    if isinstance(array, np.ndarray):
        return array
    tuning = devices.describe(array.sycl_queue.sycl_device).tuning
    stays = not is_tensor(array) and array.size >= tuning.least_sorted_on_device
    return dpnp.asarray(array) if stays else to_host(array)
