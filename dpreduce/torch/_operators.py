"""GroupNorm and its backward pass as custom operators."""

from typing import Any, NoReturn

import torch
from torch import Tensor
from torch.autograd.forward_ad import unpack_dual

from .. import group_norm as forward
from .. import group_norm_backward as backward
from .._api.group_norm_arguments import Activation
from .._plan.group_norm.layout import nearest_layout


def _like_result(x: Tensor) -> Tensor:
    """Has the strides that the kernels give y, and the gradient of x."""
    if x.dim() < 2 or x.numel() == 0:
        return x.new_empty(x.shape)
    return x.new_empty_strided(x.shape, nearest_layout(tuple(x.shape), x.stride(), 1).strides)


@torch.library.custom_op("dpreduce::group_norm", mutates_args=())  # type: ignore[untyped-decorator]
def _forward(
    x: Tensor,
    num_groups: int,
    weight: Tensor | None,
    bias: Tensor | None,
    pre_bias: Tensor | None,
    eps: float,
    activation: str | None,
) -> tuple[Tensor, Tensor, Tensor]:
    options: dict[str, Any] = {"pre_bias": pre_bias, "activation": activation}
    y, mean, rstd = forward(x, num_groups, weight, bias, eps, return_stats=True, **options)
    return y, mean, rstd


def _forward_shapes(x: Tensor, num_groups: int, *_: Any) -> tuple[Tensor, Tensor, Tensor]:
    mean = x.new_empty((x.shape[0], num_groups), dtype=torch.promote_types(x.dtype, torch.float32))
    return _like_result(x), mean, torch.empty_like(mean)


@torch.library.custom_op("dpreduce::group_norm_backward", mutates_args=())  # type: ignore[untyped-decorator]
def _backward(
    grad: Tensor,
    x: Tensor,
    mean: Tensor,
    rstd: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    pre_bias: Tensor | None,
    activation: str | None,
) -> list[Tensor]:
    """The gradients of x, and of those parameters that are given."""
    options: dict[str, Any] = {"pre_bias": pre_bias, "activation": activation}
    gradients = backward(grad, x, mean, rstd, weight, bias, **options)
    return [gradient for gradient in gradients if gradient is not None]


def _backward_shapes(_grad: Tensor, x: Tensor, _mean: Tensor, _rstd: Tensor, *rest: Any) -> Any:
    return [_like_result(x), *(p.new_empty(p.shape) for p in rest[:3] if p is not None)]


def _keep_for_backward(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
    x, _, *parameters, _, ctx.activation = inputs
    _, mean, rstd = output
    ctx.mark_non_differentiable(mean, rstd)
    ctx.set_materialize_grads(False)
    ctx.save_for_backward(x, mean, rstd, *parameters)


def _gradients(ctx: Any, grad: Tensor | None, *_: None) -> tuple[Tensor | None, ...]:
    x, mean, rstd, *parameters = ctx.saved_tensors
    if grad is None:
        return (None,) * 7
    of_x, *given = _backward(grad, x, mean, rstd, *parameters, ctx.activation)
    return of_x, None, *(None if p is None else given.pop(0) for p in parameters), None, None


def _refuse_second_derivative(*_: Any) -> NoReturn:
    raise NotImplementedError("dpreduce's GroupNorm has no second derivative")


_forward.register_fake(_forward_shapes)
_forward.register_autograd(_gradients, setup_context=_keep_for_backward)
_backward.register_fake(_backward_shapes)
_backward.register_autograd(_refuse_second_derivative)


def group_norm(
    x: Tensor,
    num_groups: int,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
    *,
    activation: Activation | None = None,
    pre_bias: Tensor | None = None,
) -> Tensor:
    """`dpreduce.group_norm` on a tensor shaped (N, C, ...), with gradients.

    The result has x's dtype, also under autocast: the arithmetic is in float32 in any case. There
    a parameter may have any 16-bit dtype. Only x, the parameters and the statistics are kept.
    """
    parameters = [weight, bias, pre_bias]
    # An operator would drop a tangent without a word.
    if any(t is not None and unpack_dual(t).tangent is not None for t in (x, *parameters)):
        raise NotImplementedError("dpreduce's GroupNorm has no forward-mode derivative")
    if torch.is_autocast_enabled(x.device.type):
        wide = torch.promote_types(x.dtype, torch.float32)
        parameters = [p if p is None or p.dtype == x.dtype else p.to(wide) for p in parameters]
    return _forward(x, num_groups, *parameters, eps, activation)[0]
