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


def check(name: str, found: Tensor, expected: Tensor, allowed: float = 1e-5) -> None:
    """Exits unless they agree. The error counts as a share of the largest expected value."""
    error = float((found.cpu() - expected).abs().max() / expected.abs().max())
    print(f"{name}: differs from PyTorch in float64 by {error:.1e}")
    if not error < allowed:
        sys.exit(f"that is more than {allowed}")


def median_seconds(call: Callable[[], object], runs: int) -> float:
    times = []
    for _ in range(runs):
        start = now()
        call()
        times.append(now() - start)
    return statistics.median(times)
