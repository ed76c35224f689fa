"""Runs the first layer of wav2vec2 on speech: convolution, GroupNorm in 512 groups, and GELU.

Downloads the weights of facebook/wav2vec2-base-960h, and compares with PyTorch in float64.
"""

import argparse
import sys
import timeit
import wave
from pathlib import Path

import dpnp
import numpy as np
import torch
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from safetensors import safe_open

import dpreduce as dr

MODEL = "facebook/wav2vec2-base-960h"
LAYER = "wav2vec2.feature_extractor.conv_layers.0"
CHANNELS, TAPS, HOP = 512, 10, 5


def read_speech(path: Path) -> NDArray[np.float32]:
    """The samples, with mean 0 and variance 1 as the model expects."""
    with wave.open(str(path)) as sound:
        if (sound.getnchannels(), sound.getsampwidth(), sound.getframerate()) != (1, 2, 16000):
            sys.exit(f"{path} is not mono, 16-bit and 16 kHz; try: sox IN -c 1 -b 16 -r 16000 OUT")
        samples = np.frombuffer(sound.readframes(sound.getnframes()), "<i2").astype(np.float32)
    return np.asarray((samples - samples.mean()) / np.sqrt(samples.var() + 1e-7))


def read_weights() -> list[NDArray[np.float32]]:
    with safe_open(hf_hub_download(MODEL, "model.safetensors"), "numpy") as weights:
        names = ("conv.weight", "layer_norm.weight", "layer_norm.bias")
        return [weights.get_tensor(f"{LAYER}.{name}") for name in names]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wav", type=Path, help="mono, 16-bit, 16 kHz")
    host = [read_speech(parser.parse_args().wav), *read_weights()]

    speech, filters, weight, bias = map(dpnp.asarray, host)
    frames = (len(speech) - TAPS) // HOP + 1
    windows = dpnp.stack([speech[tap::HOP][:frames] for tap in range(TAPS)])
    features = (filters[:, 0] @ windows)[None]

    def ours() -> dpnp.ndarray:
        y = dr.group_norm(features, CHANNELS, weight, bias, activation="gelu")
        y.sycl_queue.wait()
        return y

    functional = torch.nn.functional
    torch_speech, torch_filters, *affine = map(torch.from_numpy, host)

    def theirs(x: torch.Tensor) -> torch.Tensor:
        return functional.gelu(functional.group_norm(x, CHANNELS, *(p.to(x.dtype) for p in affine)))

    same_features = torch.from_numpy(dpnp.asnumpy(features))
    exact_features = functional.conv1d(
        torch_speech[None, None].double(), torch_filters.double(), stride=HOP
    )
    y = dpnp.asnumpy(ours())
    print(f"{features.shape} on {features.sycl_device.name}")
    worst = 0.0
    for name, x in (
        ("whole layer", exact_features),
        ("GroupNorm and GELU", same_features.double()),
    ):
        expected = theirs(x).numpy()
        error = (np.abs(y - expected) / (1 + np.abs(expected))).max()
        print(f"{name}: worst |error| / (1 + |y|) against PyTorch in float64 is {error:.1e}")
        worst = max(worst, error)
    for name, call in (("dpreduce", ours), ("PyTorch CPU", lambda: theirs(same_features))):
        seconds = np.median(timeit.repeat(call, number=1, repeat=21))
        print(f"GroupNorm and GELU, {name}: {seconds * 1e3:.2f} ms")
    sys.exit(not worst < 1e-5)


if __name__ == "__main__":
    main()
