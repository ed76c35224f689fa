"""What the seeded random tests draw."""

import math

import numpy as np

from .devices import EVERY_DEVICE

SIZES = [1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 33, 127, 129, 161, 255, 256, 257, 1031, 8209]


def draw_shape(draw, dimensions, most_exponent=5.3):
    most, shape = 10 ** draw.uniform(1, most_exponent), []
    for _ in range(dimensions):
        shape.append(draw.choice([n for n in SIZES if n * math.prod(shape) <= most]))
    draw.shuffle(shape)
    return tuple(shape)


def draw_device(draw):
    """Half the time the real one, whose plans have the most paths."""
    return draw.choice([None, draw.choice(list(EVERY_DEVICE.values()))])


def stretched(values, draw, most_exponent):
    """Perhaps far from zero, and as large or small as 2^most_exponent and its inverse."""
    offset = draw.choice([0, 0, 30 if values.dtype == np.float16 else 1e4])
    exponent = draw.choice(
        [0, 0, most_exponent, -most_exponent, draw.uniform(-1, 1) * most_exponent]
    )
    with np.errstate(under="ignore"):
        return ((values + offset) * 2.0 ** int(exponent)).astype(values.dtype)


def to_host(array):
    """Without a strided copy by dpctl, whose own reads are not under test."""
    array.sycl_queue.wait()
    interface = array.__sycl_usm_array_interface__
    strides = [stride * array.itemsize for stride in array.strides]
    start = interface["offset"] * array.itemsize
    return np.ndarray(array.shape, array.dtype, array.usm_data, start, strides).copy()
