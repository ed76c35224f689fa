"""pre_bias, and parameters with a row for each sample."""

import dpnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dpreduce as dr
from dpreduce._diagnose.reference.group_norm import group_norm_error

from ..arrays import get, put
from ..devices import EVERY_DEVICE, planning_for
from ..group_norms import Call, parameters_for, sample

# Shapes and groups that get the kernels for small groups, whole groups and split ones.
SHAPES = [((3, 8, 3), 4), ((2, 12, 700), 4), ((2, 96, 3001), 2), ((40, 256, 49), 2)]
every_kernel = pytest.mark.parametrize(("shape", "groups"), SHAPES)
both_layouts = pytest.mark.parametrize("last", [False, True])


@pytest.mark.parametrize("device", ["own", "Arc B580", "small gpu", "small cpu"])
@both_layouts
@pytest.mark.parametrize("dtype", [np.float16, np.float32])
@settings(max_examples=10)
@given(
    samples=st.integers(1, 3),
    groups=st.sampled_from([1, 2, 3, 32]),
    group_channels=st.sampled_from([1, 2, 3, 10, 64, 170]),
    positions=st.sampled_from([1, 2, 7, 16, 49, 128, 257, 1000, 4099]),
    offset=st.integers(0, 5),
)
@pytest.mark.covering(1)
def test_any_shape(queue, device, last, dtype, samples, groups, group_channels, positions, offset):
    channels = groups * group_channels
    x = sample((samples, channels, min(positions, 400_000 // channels)), dtype)
    call = Call(x, groups, parameters_for(x, "NCN"), "silu", last, offset=offset)
    with planning_for(EVERY_DEVICE[device]):
        assert call.forward_error(queue) < 1


@every_kernel
@both_layouts
@pytest.mark.parametrize("kinds", ["NN-", "-N-", "--C", "CCN"])
@pytest.mark.covering(1)
def test_each_parameter_may_be_shared_or_not(queue, any_plan, shape, groups, last, kinds):
    x = sample(shape)
    assert Call(x, groups, parameters_for(x, kinds), None, last).forward_error(queue) < 1


@every_kernel
@both_layouts
@pytest.mark.covering(1)
def test_the_sum_is_never_rounded(queue, any_plan, shape, groups, last):
    x = sample(shape)
    gaps = parameters_for(x, "N")[0]

    def error(x, pre_bias, eps=1e-5):
        parameters = [None, None, pre_bias.astype(np.float32)]
        return Call(x.astype(np.float32), groups, parameters, None, last, eps).forward_error(queue)

    assert error(x, gaps + 1e6) < 1
    assert error(x + 1e6, gaps) < 1
    assert error(x - 1e6 * gaps[..., None], 1e6 * gaps) < 1
    assert error(x * 1e-30, gaps * 1e-30, eps=0) < 1
    assert error(x * 0, gaps * 1e-30, eps=0) < 1
    assert error(x * 1e37, np.sign(gaps) * 3e38) < 1

    # Not even float64 could hold these sums.
    y, mean, _ = Call(x, groups, [None, None, gaps * 0 + 1e30], None, last).forward(queue)
    assert group_norm_error(y, x, groups) < 1
    np.testing.assert_array_equal(mean, np.float32(1e30))


@every_kernel
@both_layouts
@pytest.mark.covering(1)
def test_float16_takes_a_pre_bias_beyond_its_range(queue, any_plan, shape, groups, last):
    x = sample(shape, np.float16)
    pre_bias = parameters_for(x, "N", np.float32)[0] * np.float32(1e25)
    assert Call(x, groups, [None, None, pre_bias], None, last).forward_error(queue) < 1


@every_kernel
@both_layouts
@pytest.mark.covering(1)
def test_statistics_are_of_the_sum_and_a_bad_pre_bias_spoils_one_group(queue, shape, groups, last):
    x = sample(shape)
    pre_bias = parameters_for(x, "N")[0]
    pre_bias[0, 1], pre_bias[1, 0] = np.inf, np.nan
    y, mean, rstd = Call(x, groups, [None, None, pre_bias], None, last).forward(queue)
    spoilt = np.zeros((len(x), groups), bool)
    spoilt[:2, 0] = True
    assert (np.isnan(y).reshape(*spoilt.shape, -1) == spoilt[..., None]).all()
    sums = (x.astype(float) + pre_bias[..., None]).reshape(*spoilt.shape, -1)[~spoilt]
    np.testing.assert_allclose(mean[~spoilt], sums.mean(1), atol=2e-6)
    np.testing.assert_allclose(rstd[~spoilt], (sums.var(1) + 1e-5) ** -0.5, rtol=2e-6)


def test_halves_of_one_embedding_are_read_where_they_are(queue):
    x, embedding = sample((3, 6, 700)), sample((3, 12))
    scale, shift = dpnp.split(put(embedding, queue), 2, axis=1)
    arguments = (put(x, queue), 3, scale, shift[::-1])
    assert len(dr.explain(dr.group_norm, *arguments).launches) == 1
    y = get(dr.group_norm(*arguments))
    assert group_norm_error(y, x, 3, embedding[:, :6], embedding[::-1, 6:]) < 1


def test_parameters_that_are_transposed_or_inside_out(queue):
    host = sample((3, 6, 700))
    x = put(host, queue)
    dr.group_norm(x, 3, x[:, :, 0], pre_bias=x[::-1, 0, :6], out=x)
    assert group_norm_error(get(x), host, 3, host[:, :, 0], pre_bias=host[::-1, 0, :6]) < 1
