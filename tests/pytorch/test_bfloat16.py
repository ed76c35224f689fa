import numpy as np
import pytest
import torch

import dpreduce as dr
from dpreduce._diagnose.reference.group_norm import gradient_error, gradients, group_norm_error
from dpreduce._diagnose.reference.reductions import FUNCTIONS, expected, random_data
from dpreduce._plan.dtypes import BFLOAT16

from ..group_norms import parameters_for, sample


def short(host):
    return torch.from_numpy(host).bfloat16()


def to_host(tensor):
    return tensor.view(torch.uint16).numpy().view(BFLOAT16)


EVERY_VALUE = torch.arange(1 << 16).to(torch.uint16).view(torch.bfloat16)


@pytest.mark.parametrize("name", [name for name in FUNCTIONS if name != "minmax"])
@pytest.mark.parametrize(("shape", "axis"), [((50_001,), 0), ((3001, 67), 0), ((3001, 3), 1)])
@pytest.mark.covering(1)
def test_reductions_at_any_magnitude(any_plan, name, shape, axis):
    for scale in (1,) if name == "prod" else (1, 1e-30, 1e17, 1e32):
        x = short(random_data(name, shape, "f4") * np.float32(scale))
        with np.errstate(all="ignore"):
            result, dtype, allowed = expected(name, x.float().numpy(), axis)
            found = getattr(dr, name)(x, axis)
            if dtype.kind != "f":
                np.testing.assert_array_equal(found.numpy(), result, strict=True)
                continue
            low, high = (np.float32(result + side * allowed).astype(BFLOAT16) for side in (-1, 1))
        assert ((low <= to_host(found)) & (to_host(found) <= high)).all()


def test_every_value_comes_through_unchanged():
    for result in (*dr.minmax(EVERY_VALUE[:, None], 1), dr.mean(EVERY_VALUE.expand(2, -1), 0)):
        torch.testing.assert_close(result, EVERY_VALUE, rtol=0, atol=0, equal_nan=True)


def test_results_are_rounded_once_to_nearest_even():
    """With constant data, GroupNorm gives its float32 bias."""
    ends = torch.tensor([0, 1, 0x7FFF, 0x8000, 0x8001, 0xFFFF], dtype=torch.int32)
    bias = (EVERY_VALUE.float().view(torch.int32)[:, None] | ends).view(torch.float32).flatten()
    y = dr.group_norm(torch.zeros(1, len(bias), dtype=torch.bfloat16), 1, None, bias)
    torch.testing.assert_close(y[0], bias.bfloat16(), rtol=0, atol=0, equal_nan=True)

    ties = torch.tensor([[256, 1], [258, 1]], dtype=torch.bfloat16)
    assert dr.sum(ties, 1).tolist() == [256, 260]
    assert dr.sum(ties, 1, dtype=torch.float32).tolist() == [257, 259]


def test_the_whole_range():
    greatest = torch.finfo(torch.bfloat16).max
    x = torch.tensor([greatest, -greatest] * 500, dtype=torch.bfloat16)
    assert dr.mean(x.abs()).item() == dr.std(x).item() == greatest
    assert dr.group_norm(x[None, None], 1).flatten().tolist() == [1, -1] * 500


@pytest.mark.parametrize(
    ("shape", "groups"), [((3, 8, 3), 2), ((2, 12, 700), 4), ((1, 6, 230_001), 1)]
)
@pytest.mark.parametrize("last", [False, True])
@pytest.mark.parametrize("kinds", ["CC-", "NNN"])
@pytest.mark.covering(1)
def test_group_norm_and_its_gradients(any_plan, shape, groups, last, kinds):
    for scale, eps in ((1, 1e-5), (1e30, 1e-5), (1e-30, 0)):
        x, grad = short(sample(shape) * np.float32(scale)), short(sample(shape)).flip(0)
        if last:
            x, grad = (tensor.mT.contiguous().mT for tensor in (x, grad))
        parameters = [p if p is None else short(p) for p in parameters_for(x, kinds, np.float32)]
        options = {"activation": "silu", "pre_bias": parameters[2]}
        y, *statistics = dr.group_norm(
            x, groups, *parameters[:2], eps, return_stats=True, **options
        )
        found = dr.group_norm_backward(grad, x, *statistics, *parameters[:2], **options)

        given = [p if p is None else to_host(p) for p in parameters]
        arguments = (to_host(x), groups, *given[:2], eps, "silu", given[2])
        assert group_norm_error(to_host(y), *arguments) < 1
        wanted = gradients(to_host(grad), to_host(x), groups, given, eps, "silu")
        for ours, theirs in zip(found, wanted, strict=True):
            assert ours is theirs is None or gradient_error(to_host(ours), theirs) < 1


def test_traced_operators_compute_in_float32():
    x = torch.full((1001,), 3 * 2.0**50, dtype=torch.bfloat16)
    facts = dr.Reduction(
        lambda a, b: tuple(map(np.add, a, b, strict=True)),
        (0, 0, 0),
        map=lambda v: (v * v * 2.0**-100, v.astype(np.float32), v > 1e15),
    )
    rounded, wide, count = facts(x)
    assert (rounded.dtype, wide.dtype, count.dtype) == (torch.bfloat16, torch.float32, torch.int64)
    assert (rounded.item(), wide.item(), count.item()) == (9024, 3003 * 2.0**50, 1001)
