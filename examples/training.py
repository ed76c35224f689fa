"""Trains a small network to take noise out of images, with and without dpreduce's GroupNorm."""

import argparse
import copy
import itertools
import statistics

import torch
from torch import Tensor, nn

import dpreduce.torch as drt

from .comparing import DEVICE, check, in_float64, now


def denoiser(width: int = 64) -> nn.Module:
    layers: list[nn.Module] = []
    for given, made in itertools.pairwise((1, width, width)):
        layers += nn.Conv2d(given, made, 3, padding=1), nn.GroupNorm(8, made), nn.SiLU()
    return nn.Sequential(*layers, nn.Conv2d(width, 1, 3, padding=1))


def train(model: nn.Module, steps: int, size: int) -> tuple[Tensor, float]:
    """The loss of each step, and a step's median time. Every run sees the same images."""
    random, like = torch.Generator().manual_seed(0), next(model.parameters())
    optimiser = torch.optim.SGD(model.parameters(), lr=0.003, momentum=0.5)
    losses, times = [], []
    for _ in range(steps):
        clean = nn.functional.interpolate(torch.randn(8, 1, 4, 4, generator=random), size)
        noisy = (clean + 0.3 * torch.randn(clean.shape, generator=random)).to(like)
        start = now()
        optimiser.zero_grad()
        loss = nn.functional.mse_loss(model(noisy), clean.to(like))
        loss.backward()
        optimiser.step()
        times.append(now() - start)
        losses.append(loss.item())
    return torch.tensor(losses, dtype=torch.float64), statistics.median(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=20)
    parser.add_argument("--size", type=int, default=64, help="the side of the images")
    arguments = parser.parse_args()
    torch.manual_seed(0)
    model = denoiser().to(DEVICE)
    contenders = {
        "PyTorch in float64": in_float64(model),
        "dpreduce": drt.patch(copy.deepcopy(model)),
        "PyTorch": model,
    }
    curves = {}
    for who, one in contenders.items():
        losses, seconds = train(one, arguments.steps, arguments.size)
        curves[who] = losses
        print(f"{who}: loss {losses[0]:.6f} to {losses[-1]:.6f}, {1e3 * seconds:.1f} ms a step")
    check("the losses with dpreduce", curves["dpreduce"], curves["PyTorch in float64"])


if __name__ == "__main__":
    main()
