"""How PyTorch spells what is timed."""

import functools
from collections.abc import Callable
from typing import Any

import torch

from dpreduce._diagnose.measure.group_norm import Case, data, error
from dpreduce._diagnose.measure.reductions import Spelling
from dpreduce._diagnose.measure.timing import sample


def with_torch(operation: str) -> Spelling:
    def floating(x: Any) -> Any:
        return x if x.is_floating_point() or x.is_complex() else x.double()

    special: dict[str, Spelling] = {
        "min": lambda x, axis: x.amin(() if axis is None else axis),
        "max": lambda x, axis: x.amax(() if axis is None else axis),
        "minmax": lambda x, axis: torch.aminmax(x, dim=axis),
        "mean": lambda x, axis: floating(x).mean(axis),
        "var": lambda x, axis: floating(x).var(axis, correction=0),
        "std": lambda x, axis: floating(x).std(axis, correction=0),
        "moments": lambda x, axis: torch.var_mean(floating(x), axis, correction=0),
        "logsumexp": lambda x, axis: x.logsumexp(tuple(range(x.ndim)) if axis is None else axis),
        "reduce_hypot": lambda x, axis: torch.linalg.vector_norm(floating(x), dim=axis),
    }
    return special.get(operation) or (
        lambda x, axis: getattr(torch, operation)(*((x,) if axis is None else (x, axis)))
    )


@functools.lru_cache(maxsize=1)
def _torch_calls(case: Case, device: str) -> dict[str | None, Callable[[], Any]]:
    x, weight, bias = (torch.from_numpy(array).to(device, copy=True) for array in data(case))
    x = x.movedim(case.axis, 1)
    copy = x.clone()

    def plain() -> Any:
        return torch.nn.functional.group_norm(x, case.model.groups, weight, bias, case.model.eps)

    return {
        None: plain,
        "silu": lambda: torch.nn.functional.silu(plain(), inplace=True),
        "copy": lambda: copy.copy_(x),
    }


def sample_torch(case: Case, device: str, work: str | None) -> float:
    call, wait = _torch_calls(case, device)[work], getattr(torch, device).synchronize
    return sample(lambda: (call(), wait()), settle=True)


def torch_error(case: Case, device: str) -> float:
    return error(case, _torch_calls(case, device)[None]().movedim(1, case.axis).cpu().numpy(), None)
