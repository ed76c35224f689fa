"""What the PyTorch examples share: their device, their check and their clock."""

import copy
import statistics
import sys
import time
from collections.abc import Callable

import torch
from torch import Tensor, nn

DEVICE = torch.device("xpu" if torch.xpu.is_available() else "cpu")


def now() -> float:
    """The time, once the device has finished."""
    getattr(torch, DEVICE.type).synchronize()
    return time.perf_counter()


def in_float64(model: nn.Module) -> nn.Module:
    """A copy on the CPU: many GPUs have no float64."""
    return copy.deepcopy(model).cpu().double()


def check(name: str, found: Tensor, expected: Tensor, scale: Tensor | None = None) -> None:
    """Exits unless each error is under 1e-5 of `scale`: by default, the largest expected value."""
    scale = expected.abs().max() if scale is None else scale
    error = float(((found.cpu() - expected).abs() / scale).max())
    print(f"{name}: differs from PyTorch in float64 by {error:.1e}")
    if not error < 1e-5:
        sys.exit("that is more than 1e-5")


def median_seconds(call: Callable[[], object], runs: int) -> float:
    times = []
    for _ in range(runs):
        start = now()
        call()
        times.append(now() - start)
    return statistics.median(times)
