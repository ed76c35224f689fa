"""Shapes, strides, alignment and overlap."""

import dpnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dpreduce as dr
from dpreduce._diagnose.reference.group_norm import group_norm_error

from ..arrays import Guarded, get, put, strides_of, views
from ..devices import EVERY_DEVICE, planning_for
from ..group_norms import sample

rng = np.random.default_rng(0)
SIZES = [1, 2, 3, 7, 15, 16, 17, 49, 127, 128, 129, 255, 256, 257, 1000, 4099]


@pytest.mark.parametrize("device", EVERY_DEVICE)
@pytest.mark.parametrize("channels_last", [False, True])
@given(
    samples=st.integers(1, 3),
    groups=st.sampled_from([1, 2, 3, 8, 32, 67]),
    group_channels=st.sampled_from([1, 2, 3, 4, 10, 16, 30, 64, 170, 1100]),
    positions=st.sampled_from(SIZES),
    dtype=st.sampled_from([np.float16, np.float32]),
    offsets=st.tuples(st.integers(0, 9), st.integers(0, 9)),
)
@pytest.mark.covering(1)
def test_every_plan_stays_inside_its_arrays(
    queue, device, channels_last, samples, groups, group_channels, positions, dtype, offsets
):
    channels = groups * group_channels
    x = sample((samples, channels, min(positions, 600_000 // channels)), dtype)
    weight, bias = sample((2, channels), np.float32)
    axis = -1 if channels_last else 1
    source = Guarded(np.moveaxis(x, 1, axis), queue, offsets[0], np.nan)
    target = Guarded(np.moveaxis(x * np.nan, 1, axis), queue, offsets[1], 77)
    with planning_for(EVERY_DEVICE[device]):
        parameters = put(weight, queue), put(bias, queue)
        dr.group_norm(source.array, groups, *parameters, channel_axis=axis, out=target.array)
    assert group_norm_error(np.moveaxis(get(target.array), axis, 1), x, groups, weight, bias) < 1
    target.assert_guards_intact()


@given(data=st.data(), in_place=st.booleans())
def test_any_view(queue, any_plan, data, in_place):
    shape = (data.draw(st.integers(1, 3)), 6, *data.draw(st.lists(st.integers(1, 7), max_size=3)))
    channel_axis = data.draw(st.integers(1, len(shape) - 1))
    view = data.draw(views(shape, lambda s: sample(tuple(s)), queue, broadcast=not in_place))
    host, x = get(view), dpnp.moveaxis(view, 1, channel_axis)
    y = dr.group_norm(x, 2, channel_axis=channel_axis, out=x if in_place else None)
    assert group_norm_error(np.moveaxis(get(y), channel_axis, 1), host, 2) < 1


@pytest.mark.parametrize("offset", [0, 1])
def test_odd_float16_shape(queue, any_plan, offset):
    x = sample((3, 3, 7), np.float16)
    y = dr.group_norm(Guarded(x, queue, offset, np.nan).array, 3)
    assert group_norm_error(get(y), x, 3) < 1


@pytest.mark.parametrize("shape", [(2, 64, 5, 7), (2, 64, 3, 5, 7), (2048, 384, 1, 1)])
def test_channels_last_strides_are_kept(queue, any_plan, shape):
    host = sample(shape)
    x = dpnp.moveaxis(dpnp.asarray(np.moveaxis(host, 1, -1).copy(), sycl_queue=queue), -1, 1)
    y = dr.group_norm(x, 32)
    assert strides_of(y) == strides_of(x)
    assert group_norm_error(get(y), host, 32) < 1


def test_out_in_another_layout(queue):
    host = sample((2, 6, 50))
    out = dpnp.moveaxis(dpnp.empty((2, 50, 6), dtype="f4", sycl_queue=queue), -1, 1)
    assert dr.group_norm(put(host, queue), 3, out=out) is out
    assert group_norm_error(get(out), host, 3) < 1


@pytest.mark.parametrize("shift", [1, -1, 300])
@pytest.mark.parametrize("step", [1, -1])
def test_out_that_overlaps_x(queue, any_plan, shift, step):
    buffer = put(sample((1, 2000)).ravel(), queue)
    x = buffer[400:1600].reshape(4, 6, 50)[::step]
    out = buffer[400 + shift : 1600 + shift].reshape(4, 6, 50)
    host = get(x)
    dr.group_norm(x, 3, out=out)
    assert group_norm_error(get(out), host, 3) < 1


def test_parameters_that_are_strided_or_inside_out(queue, any_plan):
    host = sample((3, 6, 5000))
    x = put(host, queue)
    weight, bias = x[0, 0, :6], x[0, ::-1, 0]
    parameters = get(weight), get(bias)
    dr.group_norm(x, 3, weight, bias, out=x)
    assert group_norm_error(get(x), host, 3, *parameters) < 1


@pytest.mark.parametrize("weight_dtype", [np.float16, np.float32])
@pytest.mark.parametrize("bias_dtype", [np.float16, np.float32])
def test_float16_takes_either_kind_of_parameter(queue, weight_dtype, bias_dtype):
    host = sample((2, 6, 50), np.float16)
    weight, bias = rng.normal(size=6).astype(weight_dtype), rng.normal(size=6).astype(bias_dtype)
    y, mean, rstd = dr.group_norm(
        put(host, queue), 3, put(weight, queue), put(bias, queue), return_stats=True
    )
    assert mean.dtype == rstd.dtype == np.float32
    assert group_norm_error(get(y), host, 3, weight, bias) < 1


@pytest.mark.parametrize("shape", [(0, 6, 10, 10), (2, 6, 0), (2, 0, 5)])
def test_empty_input(queue, shape):
    x = dpnp.empty(shape, dtype="f4", sycl_queue=queue)
    y, mean, rstd = dr.group_norm(x, 3, return_stats=True)
    assert y.shape == shape
    assert mean.shape == rstd.shape == (shape[0], 3)
    assert np.isnan(get(mean)).all()


@pytest.mark.parametrize("positions", [1, 2, 8, 9, 15, 16, 49, 64, 127, 128, 200])
@pytest.mark.parametrize("dtype", [np.float16, np.float32])
@pytest.mark.covering(1)
def test_borders_between_channels_fall_anywhere_in_a_block(queue, any_plan, positions, dtype):
    host = sample((3, 2 * 301, positions), dtype)
    weight, bias = sample((2, host.shape[1]), dtype)
    y = dr.group_norm(put(host, queue), 2, put(weight, queue), put(bias, queue))
    assert group_norm_error(get(y), host, 2, weight, bias) < 1
