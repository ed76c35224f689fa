"""Runs the first layer of wav2vec2 on speech: convolution, GroupNorm in 512 groups, and GELU.

Downloads the weights of facebook/wav2vec2-base-960h, and compares with PyTorch in float64.
"""

import argparse
import copy
import functools
import sys
import wave
from pathlib import Path

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from safetensors import safe_open
from torch import Tensor, nn

import dpreduce.torch as drt

from .comparing import DEVICE, check, in_float64, median_seconds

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


def first_layer() -> nn.Sequential:
    convolution = nn.Conv1d(1, CHANNELS, TAPS, HOP, bias=False)
    return nn.Sequential(convolution, nn.GroupNorm(CHANNELS, CHANNELS), nn.GELU())


def read_weights() -> dict[str, Tensor]:
    names = {
        "0.weight": "conv.weight",
        "1.weight": "layer_norm.weight",
        "1.bias": "layer_norm.bias",
    }
    with safe_open(hf_hub_download(MODEL, "model.safetensors"), "pt") as weights:
        return {ours: weights.get_tensor(f"{LAYER}.{theirs}") for ours, theirs in names.items()}


def compare(layer: nn.Sequential, speech: Tensor) -> None:
    exact = in_float64(layer)
    layer, speech = layer.to(DEVICE), speech.to(DEVICE)
    patched, features = drt.patch(copy.deepcopy(layer)), layer[0](speech)
    print(f"{tuple(features.shape)} on {DEVICE}")
    for name, first, x in (("whole layer", 0, speech), ("GroupNorm and GELU", 1, features)):
        expected = exact[first:](x.cpu().double())
        check(name, patched[first:](x), expected, 1 + expected.abs())
    for who, model in (("PyTorch", layer), ("dpreduce", patched)):
        whole = median_seconds(functools.partial(model, speech), 11)
        norm = median_seconds(functools.partial(model[1:], features), 11)
        print(f"  {who}: {1e3 * whole:.1f} ms; GroupNorm and GELU alone take {1e3 * norm:.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wav", type=Path, help="mono, 16-bit, 16 kHz")
    speech = torch.from_numpy(read_speech(parser.parse_args().wav))
    layer = first_layer()
    layer.load_state_dict(read_weights())
    with torch.no_grad():
        compare(layer, speech[None, None])


if __name__ == "__main__":
    main()
