"""Runs GroupNorm, checks it against NumPy, and times it."""

import timeit

import dpctl
import dpnp
import numpy as np

from .._api.group_norm import group_norm
from .reference.group_norm import group_norm_error

SHAPE, GROUPS = (64, 128, 32, 32), 32


def demo(queue: dpctl.SyclQueue) -> bool:
    random = np.random.default_rng(0)
    host = random.standard_normal(SHAPE, dtype=np.float32) + 1000
    weight, bias = random.standard_normal((2, SHAPE[1]), dtype=np.float32)
    x, device_weight, device_bias = (
        dpnp.asarray(a, sycl_queue=queue) for a in (host, weight, bias)
    )
    y = dpnp.empty_like(x)

    def run() -> None:
        group_norm(x, GROUPS, device_weight, device_bias, out=y)
        queue.wait()

    run()
    error = group_norm_error(dpnp.asnumpy(y), host, GROUPS, weight, bias)
    seconds = min(timeit.repeat(run, number=1, repeat=20))
    print(f"GroupNorm of float32 {SHAPE} in {GROUPS} groups, with a mean of 1000")
    print(f"worst error against NumPy in float64: {error:.1%} of the allowed")
    print(f"time: {seconds * 1e3:.2f} ms, {2 * x.nbytes / seconds / 1e9:.1f} GB/s read and written")
    return error <= 1
