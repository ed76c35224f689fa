"""A few calls of every kind, checked against NumPy."""

import numpy as np

import dpreduce as dr
from dpreduce._diagnose.reference.group_norm import group_norm_error

from .arrays import get, put

INTEGERS = np.random.default_rng(0).integers(-100, 100, (40, 6, 1001), dtype=np.int32)
L1 = dr.Reduction(np.add, 0, map=abs, commutative=True)


def check_a_mix(queue, offset=0, usm_type="device"):
    host = INTEGERS + offset
    x = put(INTEGERS, queue, usm_type=usm_type) + offset
    results = [dr.sum(x), dr.max(x, 0), dr.argmin(x[..., :7], 2), L1(x, axis=(0, 2))]
    y = dr.group_norm(x.astype("f4"), 3)
    wanted = [host.sum(), host.max(0), host[..., :7].argmin(2), abs(host).sum((0, 2))]
    for found, expected in zip(results, wanted, strict=True):
        assert (found.usm_type, found.sycl_queue) == (usm_type, queue)
        np.testing.assert_array_equal(get(found), expected)
    assert group_norm_error(get(y), host.astype("f4"), 3) < 1
    return int(results[0])
