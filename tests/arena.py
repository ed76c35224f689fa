"""Memory in which a stray access shows: poison around and between the elements, then fences."""

import ctypes
import mmap

import numpy as np
from dpctl.memory import MemoryUSMShared

from dpreduce._runtime.compat import tensor

_libc = ctypes.CDLL(None)
_MARGIN = 300


class Placed:
    """`device` and `host` are the same strided view; `surroundings` is all the poisoned memory."""

    def __init__(self, device, host, surroundings):
        self.device, self.host, self._surroundings = device, host, surroundings
        self._values, self._bytes = host.copy(), surroundings.tobytes()

    def assert_nothing_else_changed(self):
        self.host[...] = self._values
        self.assert_unchanged()

    def assert_unchanged(self):
        assert self._surroundings.tobytes() == self._bytes


class Arena:
    """On the CPU device, touching the page before or after it ends the process."""

    def __init__(self, queue, size=64 << 20):
        self._queue, self._size = queue, size
        self._memory = MemoryUSMShared(
            size + 2 * mmap.PAGESIZE, queue=queue, alignment=mmap.PAGESIZE
        )

    def _protect(self, protection):
        for offset in (0, mmap.PAGESIZE + self._size) if self._queue.sycl_device.is_cpu else ():
            page = ctypes.c_void_p(self._memory._pointer + offset)
            assert _libc.mprotect(page, mmap.PAGESIZE, protection) == 0

    def __enter__(self):
        self._protect(0)
        return self

    def __exit__(self, *_):
        self._queue.wait()
        self._protect(mmap.PROT_READ | mmap.PROT_WRITE)

    def place(self, values, random, broadcast=False):
        """As a random view, against a fence or at an odd distance from one."""
        self._queue.wait()
        shape, dtype = values.shape, values.dtype
        order = list(range(values.ndim))
        if random.random() < 0.3:
            random.shuffle(order)
        steps = [1] * values.ndim
        while steps and random.random() < 0.35:
            steps[random.randrange(len(steps))] = random.choice(
                [-2, -1, -1, 2, 2, 3, 4, 5, 8, *[0] * broadcast]
            )
        strides, reach = [0] * values.ndim, 1
        for axis in reversed(order):
            strides[axis] = reach * steps[axis]
            reach *= (shape[axis] + (random.random() < 0.1)) * abs(steps[axis]) or 1
        ends = [(size - 1) * stride for size, stride in zip(shape, strides, strict=True)]
        span, room = sum(map(abs, ends)) + 1, self._size // dtype.itemsize
        if span + _MARGIN > room:
            return self.place(values, random, broadcast)

        gap = random.choice([0, 0, 1, 3, 17])
        low = random.choice([gap, room - span - gap])
        every = np.frombuffer(self._memory, dtype, room, mmap.PAGESIZE)
        surroundings = every[max(low - _MARGIN, 0) : low + span + _MARGIN]
        surroundings[...] = np.nan if dtype.kind in "fc" else random.choice([0, 101])
        first = mmap.PAGESIZE // dtype.itemsize + low - sum(end for end in ends if end < 0)
        byte_strides = [stride * dtype.itemsize for stride in strides]
        host = np.ndarray(shape, dtype, self._memory, first * dtype.itemsize, byte_strides)
        host[...] = values
        device = tensor.usm_ndarray(shape, dtype, tuple(strides), self._memory, first)
        return Placed(device, host, surroundings)
