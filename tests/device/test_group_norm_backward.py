import dpctl
import dpnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dpreduce as dr
from dpreduce._diagnose.reference.group_norm import gradient_error, gradients
from dpreduce._runtime.compat import ExecutionPlacementError

from ..arrays import get, put, strides_of, views
from ..devices import EVERY_DEVICE, planning_for
from ..group_norms import Call, parameters_for, sample

# Shapes and groups for short channels, whole groups, and groups that are split on any device.
SHAPES = [((5, 24, 3), 4), ((3, 12, 700), 4), ((1, 6, 230_001), 1)]
every_plan = pytest.mark.parametrize(("shape", "groups"), SHAPES)
both_layouts = pytest.mark.parametrize("last", [False, True])


@pytest.mark.parametrize("device", ["own", "Arc A770", "Arc B580", "small gpu", "small cpu"])
@both_layouts
@pytest.mark.parametrize("dtype", [np.float16, np.float32])
@settings(max_examples=10)
@given(
    samples=st.sampled_from([1, 2, 3, 20]),
    groups=st.sampled_from([1, 2, 3, 32, 67]),
    group_channels=st.sampled_from([3, 4, 10, 64, 170]),
    positions=st.sampled_from([1, 2, 7, 15, 16, 17, 49, 128, 129, 143, 144, 257, 1000, 4099]),
    offset=st.integers(0, 5),
)
@pytest.mark.covering(1)
def test_any_shape(queue, device, last, dtype, samples, groups, group_channels, positions, offset):
    channels = groups * group_channels
    x = sample((samples, channels, min(positions, 600_000 // (samples * channels))), dtype)
    with planning_for(EVERY_DEVICE[device]):
        call = Call(x, groups, parameters_for(x, "CCN"), "silu", last, offset=offset)
        call.assert_gradients_right(queue)


@every_plan
@both_layouts
@pytest.mark.parametrize("activation", [None, "relu", "silu", "gelu"])
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("kinds", ["---", "CC-", "NN-", "-CC", "N-N"])
@pytest.mark.covering(1)
def test_every_activation_dtype_and_fusion(queue, shape, groups, last, activation, dtype, kinds):
    x = sample(shape, dtype)
    parameters = parameters_for(x, kinds, np.promote_types(dtype, np.float32))
    Call(x, groups, parameters, activation, last).assert_gradients_right(queue)


@every_plan
@both_layouts
@pytest.mark.parametrize("activation", [None, "silu"])
@pytest.mark.covering(2)
def test_a_mean_that_dwarfs_the_spread(queue, any_plan, shape, groups, last, activation):
    x = sample(shape)
    weight, bias, pre_bias = parameters_for(x, "CCN")
    in_one_group = np.zeros_like(x)
    in_one_group[-1, -shape[1] // groups :] = 3e4
    for data, addend in (
        (x + 1e4, pre_bias),
        (x - 1e6, pre_bias),
        (x + in_one_group, pre_bias),
        (x, pre_bias + 1e5),
    ):
        Call(data, groups, [weight, bias, addend], activation, last).assert_gradients_right(queue)


@both_layouts
@pytest.mark.parametrize("scale", [1e-30, 3e37])
def test_any_magnitude(queue, last, scale):
    x = sample((3, 12, 700)) * np.float32(scale)
    grad = sample((3, 12, 700))[::-1] * np.float32(scale**0.5)
    Call(x, 4, parameters_for(x, "CC-"), "silu", last, eps=0).assert_gradients_right(queue, grad)


@pytest.mark.parametrize("activation", ["relu", "silu", "gelu"])
def test_an_activation_has_the_right_slope_everywhere(queue, any_plan, activation):
    """With no weight, bias is the activation's input, and its gradient is the slope."""
    bias = np.float32([*np.linspace(-12, 12, 995), 0, -50, 50, -3e38, 3e38])
    x = sample((1, len(bias), 1))
    parameters = [bias * 0, bias, None]
    found = Call(x, 1, parameters, activation).backward(np.ones_like(x), queue)[2]
    expected = gradients(np.ones_like(x), x, 1, parameters, activation=activation)[2]
    np.testing.assert_allclose(found, expected, rtol=0, atol=6e-7)


@both_layouts
def test_long_sums_do_not_drift(queue, any_plan, last):
    x = sample((1, 2, 3_000_000))
    call = Call(x, 1, parameters_for(x, "CC-"), None, last)
    np.testing.assert_allclose(call.backward(np.full_like(x, 0.1), queue)[2], 3e5, rtol=2e-6)


@both_layouts
def test_a_channel_that_is_a_whole_group(queue, last):
    x = sample((3, 20, 300))
    Call(x, 20, parameters_for(x, "CCN"), "silu", last).assert_gradients_right(queue)


@every_plan
@both_layouts
@pytest.mark.covering(1)
def test_the_same_bits_on_every_run(queue, any_plan, shape, groups, last):
    x = sample(shape)
    call = Call(x, groups, parameters_for(x, "CCN"), "silu", last)
    runs = {b"".join(a.tobytes() for a in call.backward(x[::-1], queue)) for _ in range(10)}
    assert len(runs) == 1


@both_layouts
@pytest.mark.parametrize("where", ["x", "grad"])
def test_nan_stays_in_its_group(queue, last, where):
    arrays = {"x": sample((3, 12, 700)), "grad": sample((3, 12, 700))[::-1].copy()}
    arrays[where][1, 4, 699] = np.nan
    call = Call(arrays["x"], 4, parameters_for(arrays["x"], "CC-"), "silu", last)
    of_x, of_weight, *_ = call.backward(arrays["grad"], queue)
    assert np.isnan(of_x[1, 3:6]).all()
    assert np.isnan(of_x).sum() == 3 * 700
    assert np.flatnonzero(np.isnan(of_weight)).tolist() == ([3, 4, 5] if where == "x" else [4])


@pytest.mark.both_generations
@settings(max_examples=15)
@given(data=st.data())
def test_any_views(queue, data):
    shape = (2, 6, *data.draw(st.lists(st.integers(3, 7), min_size=1, max_size=2)))
    x = data.draw(views(shape, lambda s: sample(tuple(s)), queue, broadcast=False))
    grad = data.draw(views(shape, lambda s: np.sin(sample(tuple(s))), queue))
    weight = put(sample((2, 6)), queue)[0, ::-1]
    y, *statistics = dr.group_norm(x, 2, weight, return_stats=True)
    found = dr.group_norm_backward(grad, x, *map(dpnp.asfortranarray, statistics), weight)
    expected = gradients(get(grad), get(x), 2, [get(weight), None, None])
    assert strides_of(found.x) == strides_of(y)
    assert gradient_error(get(found.x), expected[0]) < 1
    assert gradient_error(get(found.weight), expected[1]) < 1


@pytest.mark.parametrize("shape", [(0, 6, 10), (2, 6, 0), (2, 0, 5)])
def test_empty_input(queue, shape):
    x = dpnp.empty(shape, dtype="f4", sycl_queue=queue)
    weight = dpnp.ones(shape[1], dtype="f4", sycl_queue=queue)
    found = dr.group_norm_backward(x, x, *dr.group_norm(x, 3, return_stats=True)[1:], weight)
    assert found.x.shape == shape
    assert get(found.weight).tolist() == [0] * shape[1]


def test_bad_arguments_are_named(queue):
    def ones(*shape, dtype="f4", queue=queue):
        return dpnp.ones(shape, dtype=dtype, sycl_queue=queue)

    good = {"grad": ones(2, 6, 5), "x": ones(2, 6, 5), "mean": ones(2, 3), "rstd": ones(2, 3)}
    dr.group_norm_backward(**good)
    for name, value, error in [
        ("x", ones(2, 6, 5, dtype="i4"), TypeError),
        ("grad", ones(2, 6, 4), ValueError),
        ("grad", ones(2, 6, 5, dtype="f2"), TypeError),
        ("grad", ones(2, 6, 5, queue=dpctl.SyclQueue(queue.sycl_device)), ExecutionPlacementError),
        *(("mean", ones(*shape), ValueError) for shape in ((6,), (3, 3), (2, 4), (2, 0))),
        ("mean", ones(2, 3, dtype="f2"), TypeError),
        ("rstd", ones(2, 2), ValueError),
        ("rstd", None, TypeError),
        ("pre_bias", ones(3, 6), ValueError),
        ("activation", "tanh", ValueError),
        ("channel_axis", 0, ValueError),
    ]:
        with pytest.raises(error, match=f"^{name} "):
            dr.group_norm_backward(**good | {name: value})
