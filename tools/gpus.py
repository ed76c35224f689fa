"""The GPUs that plans are checked for, as the planners see them."""

from dpreduce._plan.device import Device
from dpreduce._plan.tuning import GPU_TUNING

GPUS = {
    "Iris Xe": Device(96, 512, 64 << 10, False, GPU_TUNING),
    "Arc A770": Device(512, 1024, 64 << 10, False, GPU_TUNING),
    "Max 1100": Device(448, 1024, 128 << 10, True, GPU_TUNING),
    "Arc B580": Device(160, 1024, 128 << 10, True, GPU_TUNING),
    "Arc 140V": Device(64, 1024, 128 << 10, True, GPU_TUNING),
}

# The same GPUs, by the names that Intel's compiler has for their architectures.
PRODUCTS = dict(zip(("tgllp", "dg2", "pvc", "bmg", "lnl"), GPUS.values(), strict=True))
