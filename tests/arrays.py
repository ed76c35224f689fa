"""Moving test data to the device, as plain arrays and as awkward views."""

import dpnp
import numpy as np
import pytest
from hypothesis import strategies as st


def put(host, queue, dtype=None, **options):
    """A copy on the device, with the same order of axes in memory."""
    host = np.asarray(host, dtype=dtype)
    if host.dtype in (np.float64, np.complex128) and not queue.sycl_device.has_aspect_fp64:
        pytest.skip("the device has no float64")
    order = np.argsort([-abs(stride) for stride in host.strides], kind="stable")
    packed = dpnp.asarray(host.transpose(order).copy(), sycl_queue=queue, **options)
    return packed.transpose(tuple(np.argsort(order).tolist())) if host.ndim else packed


def get(array):
    return dpnp.asnumpy(array)


def strides_of(array):
    return array.get_array().strides


def need_memory(queue, size, copies=1):
    device = queue.sycl_device
    if size > device.max_mem_alloc_size or size * copies > 0.4 * device.global_mem_size:
        pytest.skip("the device cannot hold this array")


class Guarded:
    """A contiguous array in the middle of a poisoned buffer."""

    def __init__(self, host, queue, offset, poison):
        self._inside = slice(256 + offset, 256 + offset + host.size)
        self._expected = np.full(self._inside.stop + 256, poison, dtype=host.dtype)
        self._expected[self._inside] = host.ravel()
        self._buffer = put(self._expected, queue)
        self.array = self._buffer[self._inside].reshape(host.shape)

    def assert_guards_intact(self):
        found = get(self._buffer)
        found[self._inside] = self._expected[self._inside]
        np.testing.assert_array_equal(found, self._expected)


@st.composite
def views(draw, shape, fill, queue, broadcast=True):
    """A device array of this shape, perhaps transposed, sliced, flipped and broadcast."""
    if not shape:
        return put(fill(()), queue)
    choices = [1, 1, 1, 1, 1, -1, 2, *[0] * broadcast]
    steps = [draw(st.sampled_from(choices)) for _ in shape]
    order = draw(st.just(range(len(shape))) | st.permutations(range(len(shape))))
    whole = [size * abs(step) or 1 for size, step in zip(shape, steps, strict=True)]
    array = put(fill([whole[axis] for axis in order]).transpose(np.argsort(order)), queue)
    array = array[tuple(slice(None, None, step or 1) for step in steps)]
    return dpnp.broadcast_to(array, shape) if 0 in steps else array
