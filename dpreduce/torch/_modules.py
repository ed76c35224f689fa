"""The modules, and putting them into a model."""

import functools
from typing import Any

from torch import Tensor, nn
from torch.nn.utils import parametrize

from .._api.group_norm_arguments import Activation, check_activation
from ._operators import group_norm

_FUSED: dict[type, Activation] = {nn.ReLU: "relu", nn.SiLU: "silu", nn.GELU: "gelu"}


class GroupNorm(nn.GroupNorm):  # type: ignore[misc]
    """A `torch.nn.GroupNorm`, with the same arguments and state, that may end in an activation."""

    activation: Activation | None = None

    def __init__(self, *arguments: Any, activation: Activation | None = None, **options: Any):
        check_activation(activation)
        super().__init__(*arguments, **options)
        self.activation = activation

    def forward(
        self, input: Tensor, *, pre_bias: Tensor | None = None, activation: Activation | None = None
    ) -> Tensor:
        """An `activation` takes the place of the module's own."""
        parameters = (self.weight, self.bias, self.eps)
        activation = activation or self.activation
        return group_norm(
            input, self.num_groups, *parameters, activation=activation, pre_bias=pre_bias
        )

    def extra_repr(self) -> str:
        return f"{super().extra_repr()}, activation={self.activation!r}"


def _is_watched(module: nn.Module) -> bool:
    """Whether anything but its caller would notice a change to what it returns."""
    hooks = (module._forward_hooks, module._backward_hooks, module._backward_pre_hooks)
    return any(len(some) > 0 for some in hooks) or "forward" in module.__dict__


def _fused_activation(norm: nn.Module, after: nn.Module) -> Activation | None:
    """The name of `after`, if `norm` can do its work."""
    if type(norm) is not GroupNorm or norm.activation or type(after) not in _FUSED:
        return None
    if _is_watched(norm) or _is_watched(after) or len(after._forward_pre_hooks) > 0:
        return None
    return _FUSED[type(after)] if getattr(after, "approximate", "none") == "none" else None


class Sequential(nn.Sequential):  # type: ignore[misc]
    """A `torch.nn.Sequential` in which a GroupNorm takes on the activation that follows it.

    They are paired on each call, and stay as they are. So either is still right if it is taken out
    by its index, is shared with another part of the model, or gets a hook later.
    """

    def forward(self, input: Any) -> Any:
        modules, at = list(self), 0
        while at < len(modules):
            module, at = modules[at], at + 1
            if activation := at < len(modules) and _fused_activation(module, modules[at]):
                input, at = module(input, activation=activation), at + 1
            else:
                input = module(input)
        return input


# Pickles name the classes by their public paths.
GroupNorm.__module__ = Sequential.__module__ = "dpreduce.torch"


@functools.cache
def _replacement(original: type, ours: type) -> type:
    """For PyTorch's class, ours. A subclass keeps its own methods, and gets ours beneath them."""
    if original in ours.__bases__:
        return ours

    def reduce(module: nn.Module, _protocol: int) -> Any:
        return _unpickle, (original, ours), module.__getstate__()

    return type(original.__name__, (original, ours), {"__reduce_ex__": reduce})


def _unpickle(original: type, ours: type) -> object:
    return object.__new__(_replacement(original, ours))


def _swap(module: nn.Module, ours: type) -> None:
    # PyTorch has given a parametrized module a class of its own, and counts on finding it again.
    if not isinstance(module, ours) and not parametrize.is_parametrized(module):
        original: type = type(module)
        module.__class__ = _replacement(original, ours)


def patch[Model: nn.Module](model: Model) -> Model:
    """Turns each GroupNorm in `model` into dpreduce's, and each Sequential that has one too.

    Only their classes change: the modules, parameters, hooks and state dict are the same.
    """
    if not isinstance(model, nn.Module):
        raise TypeError(f"model must be a torch.nn.Module, not {type(model).__name__}")
    for module in model.modules():
        if isinstance(module, nn.GroupNorm):
            _swap(module, GroupNorm)
        elif isinstance(module, nn.Sequential) and any(isinstance(m, nn.GroupNorm) for m in module):
            _swap(module, Sequential)
    return model
