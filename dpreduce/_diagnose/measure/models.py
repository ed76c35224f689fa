"""GroupNorm as real models use it."""

from typing import NamedTuple


class Model(NamedTuple):
    name: str
    shape: tuple[int, ...]
    groups: int = 32
    eps: float = 1e-5


MODEL_SHAPES = (
    Model("Intel's benchmark", (1024, 128, 32, 32)),
    Model("Stable Diffusion UNet", (2, 320, 64, 64)),
    Model("Stable Diffusion UNet", (2, 960, 32, 32)),
    Model("Stable Diffusion UNet", (2, 1280, 8, 8)),
    Model("Stable Diffusion VAE", (1, 512, 128, 128), eps=1e-6),
    Model("Stable Diffusion VAE", (1, 128, 512, 512), eps=1e-6),
    Model("ResNet-50", (32, 256, 56, 56)),
    Model("ResNet-50", (32, 2048, 7, 7)),
    Model("wav2vec2", (1, 512, 31999), groups=512),
    Model("3D U-Net", (1, 32, 80, 170, 170), groups=8),
)

# Further shapes, which only the benchmarks use.
OTHER_SHAPES = (
    Model("a detector's feature pyramid", (1, 256, 200, 152)),
    Model("a diffusion UNet", (8, 640, 40, 40)),
    Model("a diffusion UNet", (3, 1920, 24, 24)),
    Model("an image classifier", (48, 192, 28, 28)),
)
