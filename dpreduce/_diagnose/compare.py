"""Runs a reduction on a device, and holds its result against the reference."""

from typing import Any

import dpnp

import dpreduce

from .._api.arrays import Array
from .._plan.axes import AxisArgument
from .reference.reductions import assert_matches


def check_reduction(
    name: str,
    array: Array,
    axis: AxisArgument = None,
    keepdims: bool = False,
    has_float64: bool = True,
    **options: Any,
) -> None:
    host = dpnp.asnumpy(array)
    found = getattr(dpreduce, name)(array, axis, keepdims=keepdims, **options)
    has_float64 &= array.sycl_device.has_aspect_fp64
    pairs = zip(found, ("min", "max"), strict=True) if name == "minmax" else [(found, name)]
    for result, part in pairs:
        assert_matches(dpnp.asnumpy(result), part, host, axis, keepdims, has_float64, **options)
