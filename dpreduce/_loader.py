"""Builds kernels for a device on first use, once per context and device."""

import threading
from pathlib import Path

import dpctl

from ._compiler import ENTRY_PREFIX
from ._device import LANES
from ._launcher import Kernel
from ._plans.plan import Switches
from ._spirv import specialise

MODULES = Path(__file__).parent / "kernels"

OPENCL_CPU_OPTIONS = "-cl-fp32-correctly-rounded-divide-sqrt"
OPENCL_GPU_OPTIONS = f"{OPENCL_CPU_OPTIONS} -cl-intel-greater-than-4GB-buffer-required"
LEVEL_ZERO_OPTIONS = (
    "-ze-fp32-correctly-rounded-divide-sqrt -ze-opt-greater-than-4GB-buffer-required"
)


# dpctl never frees a Level Zero module, so dropping a kernel from here would only leak it.
_kernels: dict[tuple[dpctl.SyclContext, dpctl.SyclDevice, str, Switches], Kernel] = {}
_loading = threading.Lock()


def _build_options(device: dpctl.SyclDevice) -> str:
    if device.backend == dpctl.backend_type.level_zero:
        return LEVEL_ZERO_OPTIONS
    return OPENCL_CPU_OPTIONS if device.is_cpu else OPENCL_GPU_OPTIONS


def load_kernel(queue: dpctl.SyclQueue, name: str, switches: Switches) -> Kernel:
    key = (queue.sycl_context, queue.sycl_device, name, switches)
    with _loading:
        if key not in _kernels:
            module = specialise((MODULES / f"{name}.spv").read_bytes(), switches)
            kernel = Kernel(queue, module, ENTRY_PREFIX + name, _build_options(queue.sycl_device))
            if kernel.sub_group_size != LANES:
                raise RuntimeError(
                    f"the driver built {name} for sub-groups of {kernel.sub_group_size} items "
                    f"instead of {LANES}"
                )
            _kernels[key] = kernel
        return _kernels[key]
