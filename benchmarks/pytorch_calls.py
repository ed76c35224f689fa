"""What the `pytorch` suite times. Each of its two processes has these calls for one case."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

import dpreduce as dr
import dpreduce.torch as drt
from dpreduce._diagnose.measure.group_norm import Case, data
from dpreduce._diagnose.measure.timing import sample
from dpreduce._diagnose.reference.reductions import WrongResultError

DEVICE = "xpu" if torch.xpu.is_available() else "cpu"


class _Calls:
    """All end in SiLU. Those whose names start with "torch" are PyTorch's own steps."""

    def __init__(self, case: Case) -> None:
        dtype, self.model = getattr(torch, case.dtype), case.model
        host = data(case._replace(dtype="float32"))
        x, weight, bias = (torch.from_numpy(array).to(DEVICE, dtype, copy=True) for array in host)
        self.x, self.grad = x.movedim(case.axis, 1), x.flip(-1).movedim(case.axis, 1)
        self.affine = weight, bias
        self.scale, self.shift = torch.randn(2, *self.x.shape[:2]).to(DEVICE, dtype)
        self.by_sample = weight * self.scale, bias * self.scale + self.shift

    def _norm(self, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        return nn.functional.group_norm(x, self.model.groups, weight, bias, self.model.eps)

    def _fused(self, x: Tensor, weight: Tensor, bias: Tensor, **options: Any) -> Tensor:
        groups, eps = self.model.groups, self.model.eps
        return drt.group_norm(x, groups, weight, bias, eps, activation="silu", **options)

    def _per_channel(self, parameter: Tensor) -> Tensor:
        return parameter.view(*parameter.shape, *[1] * (self.x.dim() - 2))

    def _backward(self, forward: Callable[..., Tensor]) -> Callable[[], Tensor]:
        inputs = [tensor.detach().requires_grad_() for tensor in (self.x, *self.affine)]
        y = forward(*inputs)
        return lambda: torch.autograd.grad(y, inputs, self.grad, retain_graph=True)[0]

    def _torch_scale_and_shift(self) -> Tensor:
        y = self._norm(self.x, *self.affine)
        torch.addcmul(self._per_channel(self.shift), y, self._per_channel(self.scale), out=y)
        return nn.functional.silu(y, inplace=True)

    def _torch_pre_bias(self) -> Tensor:
        y = self._norm(self.x + self._per_channel(self.shift), *self.affine)
        return nn.functional.silu(y, inplace=True)

    def make(self, name: str) -> Callable[[], Tensor]:
        x, affine = self.x, self.affine
        if name == "float16":
            return functools.partial(self._fused, *(tensor.half() for tensor in (x, *affine)))
        if name == "backward":
            return self._backward(self._fused)
        if name == "torch backward":
            return self._backward(lambda *inputs: nn.functional.silu(self._norm(*inputs)))
        words = [t.as_strided((t.numel(),), (1,)).view(torch.float32) for t in (x, self.grad)]
        calls: dict[str, Callable[[], Tensor]] = {
            "plain": lambda: self._fused(x, *affine),
            "pre_bias": lambda: self._fused(x, *affine, pre_bias=self.shift),
            "scale and shift": lambda: self._fused(x, *self.by_sample),
            "torch pre_bias": self._torch_pre_bias,
            "torch scale and shift": self._torch_scale_and_shift,
            "torch add": lambda: words[0] + words[1],
            "torch read": lambda: words[0].sum() + words[1].sum(),
        }
        return calls[name]


_calls = functools.lru_cache(maxsize=1)(_Calls)


def sample_call(case: Case, name: str) -> float:
    call, wait = _calls(case).make(name), getattr(torch, DEVICE).synchronize
    return sample(lambda: (call(), wait()), settle=True)


def check(case: Case) -> None:
    """Holds a slice of each result against PyTorch's, which guards against timing other work."""
    calls = _calls(case)
    for name in ("pre_bias", "scale and shift", "backward"):
        ours, theirs = (calls.make(n)()[-1, -2:].float() for n in (name, f"torch {name}"))
        if not (ours - theirs).abs().max() < 0.05 * theirs.abs().max():
            raise WrongResultError(f"{case} {case.dtype}: {name} differs from PyTorch's")


def sample_fixed_cost(function: str) -> float:
    x, wait = torch.linspace(0, 1, 128).reshape(1, 8, 16).to(DEVICE), getattr(torch, DEVICE)
    call = smallest_calls(x)[function]
    return sample(lambda: (call(), wait.synchronize()))


def smallest_calls(x: Any) -> dict[str, Callable[[], Any]]:
    return {"sum": lambda: dr.sum(x), "group_norm": lambda: dr.group_norm(x, 1)}
