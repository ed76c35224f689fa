"""Runs a diffusers UNet and VAE decoder with every ResNet block's GroupNorms fused.

The models are built from a small configuration, with random weights.
"""

import argparse
import copy
import statistics
from collections.abc import Iterator
from typing import Any

import torch
from diffusers import UNet2DModel
from diffusers.models.autoencoders.vae import Decoder
from torch import Tensor, nn

from .comparing import DEVICE, check, in_float64, now
from .fused_resnet import fuse


class NormClock:
    """Times a model's runs, and within each its GroupNorms and the activations on their results."""

    def __init__(self, model: nn.Module) -> None:
        self._model, self._start, self._inside = model, 0.0, 0.0

    def _enter(self, *_: Any) -> None:
        self._start = now()

    def _leave(self, module: nn.Module, _inputs: Any, output: Tensor) -> None:
        if isinstance(module, nn.GroupNorm) or output.dim() > 2:  # Embeddings are matrices.
            self._inside += now() - self._start

    def run(self, *inputs: Any) -> tuple[float, float]:
        """The seconds in all, and those in GroupNorm and its activations."""
        hooks = []
        for module in self._model.modules():
            if isinstance(module, nn.GroupNorm | nn.SiLU):
                hooks.append(module.register_forward_pre_hook(self._enter))
                hooks.append(module.register_forward_hook(self._leave))
        self._inside, start = 0.0, now()
        self._model(*inputs)
        seconds = now() - start
        for hook in hooks:
            hook.remove()
        return seconds, self._inside


def unet(time_embedding: str) -> nn.Module:
    return UNet2DModel(
        in_channels=4,
        out_channels=4,
        block_out_channels=(128, 256),
        down_block_types=("DownBlock2D", "DownBlock2D"),
        up_block_types=("UpBlock2D", "UpBlock2D"),
        layers_per_block=1,
        attention_head_dim=64,
        resnet_time_scale_shift=time_embedding,
    )


def models(size: int) -> Iterator[tuple[str, nn.Module, list[Tensor]]]:
    """Each with its inputs."""
    noisy = [torch.randn(2, 4, size, size), torch.tensor([10, 700])]
    yield "UNet", unet("default"), noisy
    yield "UNet with scale and shift", unet("scale_shift"), noisy
    decoder = Decoder(4, 3, ("UpDecoderBlock2D",) * 3, (64, 128, 128), layers_per_block=1)
    yield "VAE decoder", decoder, [torch.randn(1, 4, size // 2, size // 2)]


def image(output: Any) -> Tensor:
    return getattr(output, "sample", output)


def compare(name: str, model: nn.Module, inputs: list[Tensor], runs: int) -> None:
    for module in model.modules():
        if isinstance(module, nn.GroupNorm):  # They start as ones and zeros, which hide mistakes.
            module.weight.normal_(1, 0.2)
            module.bias.normal_(0, 0.2)
    expected = in_float64(model)(*(x.double() if x.is_floating_point() else x for x in inputs))
    model, inputs = model.eval().to(DEVICE), [x.to(DEVICE) for x in inputs]
    contenders = {"PyTorch": model, "dpreduce": fuse(copy.deepcopy(model))}
    check(name, image(contenders["dpreduce"](*inputs)), image(expected))

    rounds = [[NormClock(one).run(*inputs) for one in contenders.values()] for _ in range(runs)]
    for who, times in zip(contenders, zip(*rounds, strict=True), strict=True):
        whole, norms = (1e3 * statistics.median(part) for part in zip(*times, strict=True))
        print(f"  {who}: {whole:.1f} ms, of which GroupNorm and its activation take {norms:.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=64, help="the side of the UNet's images")
    parser.add_argument("--runs", type=int, default=7)
    parser.add_argument("--channels-last", action="store_true")
    arguments = parser.parse_args()
    layout = torch.channels_last if arguments.channels_last else torch.contiguous_format
    torch.manual_seed(0)
    with torch.no_grad():
        for name, model, inputs in models(arguments.size):
            compare(name, model.to(memory_format=layout), inputs, arguments.runs)


if __name__ == "__main__":
    main()
