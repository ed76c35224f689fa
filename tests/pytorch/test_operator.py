"""dpreduce.torch.group_norm, under autograd and PyTorch's other machinery."""

import functools

import pytest
import torch
from torch.autograd import forward_ad
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

import dpreduce.torch as drt

ACTIVATIONS = [None, "relu", "silu", "gelu"]
LAYOUTS = [torch.contiguous_format, torch.channels_last]


def leaves(shape=(2, 6, 4, 5), dtype=torch.float32, layout=torch.contiguous_format, mean=0):
    """x, a weight for each sample, a shared bias, and a pre_bias."""
    x = (torch.randn(shape, dtype=dtype) + mean).to(memory_format=layout)
    parameters = (torch.randn(size, dtype=dtype) for size in (shape[:2], shape[1], shape[:2]))
    return [tensor.requires_grad_() for tensor in (x, *parameters)]


def ours(x, weight, bias, pre_bias, activation="silu"):
    return drt.group_norm(x, 2, weight, bias, activation=activation, pre_bias=pre_bias)


def theirs(x, weight, bias, pre_bias, activation="silu"):
    y = functional.group_norm((x + pre_bias[..., None, None]).contiguous(), 2)
    y = y * weight[..., None, None] + bias[:, None, None]
    return getattr(functional, activation)(y) if activation else y


def value_and_gradients(function, inputs):
    y = function(*inputs)
    grad = torch.randn(y.shape, generator=torch.Generator().manual_seed(1)).to(y.dtype)
    return y, *torch.autograd.grad(y, inputs, grad)


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("mean", [0, 1e4])
def test_against_autograd_in_float64(activation, layout, mean):
    inputs = leaves((3, 20, 17, 19), layout=layout, mean=mean)
    exact = [tensor.detach().double().requires_grad_() for tensor in inputs]
    for found, expected in zip(
        value_and_gradients(functools.partial(ours, activation=activation), inputs),
        value_and_gradients(functools.partial(theirs, activation=activation), exact),
        strict=True,
    ):
        assert (found - expected).abs().max() < 1e-5 * expected.abs().max()


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_gradcheck(activation, layout):
    function = functools.partial(ours, activation=activation)
    assert torch.autograd.gradcheck(function, leaves(dtype=torch.float64, layout=layout))


def test_other_derivatives_raise():
    inputs = leaves()
    (gradient,) = torch.autograd.grad(ours(*inputs).sum(), inputs[0], create_graph=True)
    with pytest.raises(NotImplementedError, match="no second derivative"):
        gradient.sum().backward()
    with forward_ad.dual_level(), pytest.raises(NotImplementedError, match="forward-mode"):
        ours(forward_ad.make_dual(inputs[0].detach(), inputs[0].detach()), *inputs[1:])


def test_only_the_inputs_and_the_statistics_are_kept():
    inputs, kept = leaves(), []
    with torch.autograd.graph.saved_tensors_hooks(kept.append, lambda _: None):
        ours(*inputs)
    own = [tensor.shape for tensor in kept if not any(tensor is given for given in inputs)]
    assert own == [(2, 2), (2, 2)]


@pytest.mark.parametrize(
    "view",
    [
        lambda x: x,
        lambda x: x.to(memory_format=torch.channels_last).bfloat16(),
        lambda x: x[:, :, ::2, 1:2],
        lambda x: x[:0],
    ],
)
def test_opcheck(view):
    x, weight, _, pre_bias = leaves()
    x = view(x.detach()).requires_grad_()
    weight, pre_bias = (p.detach()[: len(x)].requires_grad_() for p in (weight, pre_bias))
    arguments = (x, 2, weight, None, pre_bias, 1e-5, "silu")
    results = torch.library.opcheck(torch.ops.dpreduce.group_norm, arguments)
    assert set(results.values()) == {"SUCCESS"}

    y, *statistics = torch.ops.dpreduce.group_norm(*arguments)
    saved = [tensor.detach() for tensor in (y, x, *statistics, weight, pre_bias)]
    arguments = (*saved[:5], None, saved[5], "silu")
    torch.library.opcheck(torch.ops.dpreduce.group_norm_backward, arguments)


@pytest.mark.parametrize(
    ("backend", "dynamic"), [("inductor", False), ("aot_eager", True)], ids=["inductor", "dynamic"]
)
def test_compile_has_no_graph_break(backend, dynamic):
    def block(x, *parameters):
        return ours(x * 2, *parameters) + x

    compiled = torch.compile(block, backend=backend, fullgraph=True, dynamic=dynamic)
    for shape in ((2, 6, 4, 5), (3, 10, 7, 9))[: 1 + dynamic]:
        inputs = leaves(shape, layout=torch.channels_last)
        torch.testing.assert_close(*(value_and_gradients(f, inputs) for f in (compiled, block)))


@pytest.mark.parametrize("x_dtype", [torch.float32, torch.bfloat16])
def test_autocast(x_dtype):
    def block(norm, x, weight, bias, embedding):
        with torch.autocast("cpu", torch.bfloat16):
            return norm(x.to(x_dtype), weight, bias, embedding @ torch.eye(6)).to(x_dtype)

    inputs = leaves()
    found, expected = (
        value_and_gradients(functools.partial(block, norm), inputs) for norm in (ours, theirs)
    )
    torch.testing.assert_close(found, expected, rtol=0.05, atol=0.1)
    with torch.autocast("cpu", torch.bfloat16):
        assert drt.group_norm(inputs[0].to(x_dtype), 2, inputs[2]).dtype == x_dtype


@pytest.mark.parametrize("reentrant", [False, True])
def test_checkpointing(reentrant):
    inputs = leaves()
    checkpoint(ours, *inputs, use_reentrant=reentrant).sum().backward()
    expected = torch.autograd.grad(ours(*inputs).sum(), inputs)
    torch.testing.assert_close([tensor.grad for tensor in inputs], list(expected), rtol=0, atol=0)
