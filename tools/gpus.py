"""The GPUs that plans are checked for, as the planners see them."""

from dpreduce._plan.device import Device
from dpreduce._plan.tuning import gpu_tuning

_KB, _MB = 1 << 10, 1 << 20
_XE_LP = gpu_tuning((8, 16, 32), 512)
_XE = gpu_tuning((8, 16, 32), 1024)
_XE2 = gpu_tuning((16, 32), 1024)

# By the name that Intel's compiler has for the architecture, and that of a product.
_DESCRIBED = {
    ("tgllp", "Iris Xe"): Device(96, 512, 64 * _KB, 3840 * _KB, False, _XE_LP),
    ("dg2", "Arc A770"): Device(512, 1024, 64 * _KB, 16 * _MB, False, _XE),
    ("mtl-h", "Meteor Lake"): Device(128, 1024, 64 * _KB, 4 * _MB, True, _XE),
    ("arl-h", "Arc 140T"): Device(128, 1024, 64 * _KB, 8 * _MB, True, _XE),
    ("pvc", "Max 1100"): Device(448, 1024, 128 * _KB, 108 * _MB, True, _XE2),
    ("bmg", "Arc B580"): Device(160, 1024, 128 * _KB, 18 * _MB, True, _XE2),
    ("lnl", "Arc 140V"): Device(64, 1024, 128 * _KB, 8 * _MB, True, _XE2),
    ("ptl-h", "Arc B390"): Device(96, 1024, 128 * _KB, 16 * _MB, True, _XE2),
}

PRODUCTS = {architecture: device for (architecture, _), device in _DESCRIBED.items()}
GPUS = {product: device for (_, product), device in _DESCRIBED.items()}
