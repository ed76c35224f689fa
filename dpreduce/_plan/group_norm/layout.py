"""Sorts an array's strides into the layouts that GroupNorm's kernels take."""

from typing import NamedTuple

from ..axes import Shape, dense_strides


class Layout(NamedTuple):
    channels_last: bool
    strides: Shape
    """Of a dense array in this layout."""

    def fits(self, shape: Shape, strides: Shape) -> bool:
        """Whether samples with these strides are laid out so. They may lie any distance apart."""
        pairs = zip(shape[1:], strides[1:], self.strides[1:], strict=True)
        return all(size == 1 or stride == own for size, stride, own in pairs)


def nearest_layout(shape: Shape, strides: Shape, channel_axis: int) -> Layout:
    """The layout that these strides have, or else the one most like them."""
    spatial = [axis for axis in range(1, len(shape)) if axis != channel_axis]
    # Statistics do not depend on the order of the positions, so any order will do.
    spatial.sort(key=lambda axis: -abs(strides[axis]))
    steps = [abs(strides[axis]) for axis in spatial if shape[axis] > 1]
    channels_last = (
        shape[channel_axis] > 1 and bool(steps) and abs(strides[channel_axis]) < min(steps)
    )
    order = [0, *spatial, channel_axis] if channels_last else [0, channel_axis, *spatial]
    dense = dense_strides(shape, order)
    # Any stride is right for an axis of length one; other libraries read the layout from these too.
    kept = (
        old if size == 1 and old > 0 else new
        for size, old, new in zip(shape, strides, dense, strict=True)
    )
    return Layout(channels_last, tuple(kept))
