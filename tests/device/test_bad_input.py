"""Every function that takes `out`, against every way in which one can be wrong or awkward."""

import dpctl
import dpnp
import numpy as np
import pytest

import dpreduce as dr
from dpreduce._diagnose.reference.reductions import FUNCTIONS
from dpreduce._runtime.compat import ExecutionPlacementError, tensor

from ..arrays import get, put

L1 = dr.Reduction(np.add, 0, map=abs, commutative=True)
BOTH = dr.Reduction(
    lambda a, b: (np.minimum(a[0], b[0]), np.maximum(a[1], b[1])),
    (np.inf, -np.inf),
    map=lambda x: (x, x),
)
CALLS = {
    **{n: lambda x, n=n, **o: getattr(dr, n)(x, 0, **o) for n in FUNCTIONS if n != "minmax"},
    "custom": lambda x, **options: L1(x, axis=0, **options),
    "group_norm": lambda x, **options: dr.group_norm(x, 2, **options),
}
HOST = np.random.default_rng(0).standard_normal((3, 4, 50), dtype=np.float32)


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.both_generations
def test_a_bad_out_is_named_and_left_untouched(queue, name):
    x = put(HOST, queue)
    like = CALLS[name](x)
    read_only = dpnp.ones_like(like)
    read_only.flags["W"] = False

    def with_strides(stride):
        memory = dpnp.ones_like(like).get_array()
        return tensor.usm_ndarray(like.shape, like.dtype, (stride,) * like.ndim, memory)

    for out, error, message in [
        (np.ones(like.shape, like.dtype), TypeError, "out must be an array on a SYCL device"),
        (dpnp.ones_like(like)[1:], ValueError, "out must have shape"),
        (dpnp.ones_like(like, dtype="i2"), TypeError, "out must have dtype"),
        (
            dpnp.ones_like(like, sycl_queue=dpctl.SyclQueue(queue.sycl_device)),
            ExecutionPlacementError,
            "out is on another queue",
        ),
        (read_only, ValueError, "out is read-only"),
        (with_strides(0), ValueError, "out has elements that share memory"),
        (with_strides(1), ValueError, "out has elements that share memory"),
    ]:
        with pytest.raises(error, match=message):
            CALLS[name](x, out=out)
        assert (get(out) == 1).all()


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize("offset", [0, 8, 2000])
def test_an_out_that_overlaps_x_gets_the_right_result(queue, name, offset):
    memory = put(np.concatenate([HOST.ravel()] * 2), queue)
    x = memory[: HOST.size].reshape(HOST.shape)
    expected = get(CALLS[name](x))
    place = {"buffer": memory.get_array().usm_data, "offset": offset // expected.itemsize}
    out = tensor.usm_ndarray(expected.shape, expected.dtype, **place)
    np.testing.assert_array_equal(get(CALLS[name](x, out=out)), expected)


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize("x", [None, 3.0, [1.0], "x", np.ones((3, 4))], ids=repr)
def test_what_is_no_device_array(name, x):
    with pytest.raises(TypeError, match=r"must be an array on a SYCL device.*dpnp\.asarray"):
        CALLS[name](x)


def test_outs_may_interleave_but_not_overlap_each_other(queue):
    x, memory = put(HOST[0], queue), put(np.ones(100), queue, "f4")
    for second in (memory[:50], memory[49:99], memory[::2]):
        with pytest.raises(ValueError, match="arrays in out share memory"):
            BOTH(x, axis=0, out=(memory[:50], second))
    assert (get(memory) == 1).all()
    BOTH(x, axis=0, out=(memory[::2], memory[1::2]))
    np.testing.assert_array_equal(get(memory).reshape(50, 2).T, [HOST[0].min(0), HOST[0].max(0)])


@pytest.mark.both_generations
def test_more_dimensions_than_numpy_broadcasts(queue):
    shape = (2, 4, *(1,) * 40, 50)
    x = put(HOST[:2], queue).reshape(shape)
    assert float(dr.max(x)) == HOST[:2].max()
    assert dr.group_norm(x, 2).shape == shape
    with pytest.raises(ValueError, match="broadcast"):
        dr.Reduction(np.add, 0, map=np.multiply)(x, x[..., :3])
