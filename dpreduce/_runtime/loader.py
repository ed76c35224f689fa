"""Builds kernels for a device on first use, once per context and device."""

import functools
import threading
from pathlib import Path

import dpctl
from dpctl.memory import MemoryUSMHost

from .._compile.compiler import ENTRY_PREFIX
from .._compile.packing import unpack
from .._compile.spirv import specialise, uses_float64
from .._plan.device import LANES
from .._plan.plan import Launch, Switches, pack
from .._plan.tuning import Tuning
from . import devices, launcher
from .cpu_binaries import build_once
from .launcher import Kernel
from .waiting import finish_aside

MODULES = Path(__file__).parents[1] / "kernels"

MOST_ITEMS = 2**31 - 1  # dpctl is built to refuse a range that does not fit in an int.

_OPENCL_CPU_OPTIONS = "-cl-fp32-correctly-rounded-divide-sqrt"

# Those for every kernel, and the one that doubles a kernel's registers.
_OPENCL_GPU_OPTIONS = (
    f"{_OPENCL_CPU_OPTIONS} -cl-intel-greater-than-4GB-buffer-required",
    "-cl-intel-256-GRF-per-thread",
)
_LEVEL_ZERO_OPTIONS = (
    "-ze-fp32-correctly-rounded-divide-sqrt -ze-opt-greater-than-4GB-buffer-required",
    "-ze-opt-large-register-file",
)


# dpctl never frees a Level Zero module, so dropping a kernel from here would only leak it.
_kernels: dict[tuple[dpctl.SyclContext, dpctl.SyclDevice, bytes], Kernel] = {}
_loading = threading.Lock()


def gpu_options(level_zero: bool, module: bytes, tuning: Tuning) -> str:
    """A float64 takes two registers. A GPU that has few can double them, for half its threads."""
    usual, doubled = _LEVEL_ZERO_OPTIONS if level_zero else _OPENCL_GPU_OPTIONS
    return f"{usual} {doubled}" if tuning.registers < 128 and uses_float64(module) else usual


def build_options(device: dpctl.SyclDevice, module: bytes) -> str:
    if device.is_cpu:
        return _OPENCL_CPU_OPTIONS
    level_zero = device.backend == dpctl.backend_type.level_zero
    return gpu_options(level_zero, module, devices.describe(device).tuning)


def built_in_names(pattern: str = "*") -> list[str]:
    """Those of the shipped kernels that match a shell pattern."""
    return [path.stem for path in MODULES.glob(f"{pattern}.xz")]


@functools.cache
def built_in_module(name: str) -> bytes:
    return unpack((MODULES / f"{name}.xz").read_bytes())


_specialised = functools.cache(specialise)


def bind(kernel: Kernel, launch: Launch) -> list[launcher.Launch]:
    """One launch, unless its grid is more than dpctl takes at once."""
    local_bytes = max(launch.local_bytes, 8)  # Drivers refuse a local argument of no size.
    size, most = launch.work_group_size, MOST_ITEMS // launch.work_group_size
    return [
        launcher.Launch(
            kernel,
            min(most, launch.work_groups - first),
            size,
            pack((first, launch.arguments)),
            local_bytes,
        )
        for first in range(0, launch.work_groups, most)
    ]


def ask_probe(queue: dpctl.SyclQueue, kernel: Kernel, launch: Launch) -> list[int]:
    """For each lane of one sub-group, the number that a shuffle brings it from its neighbour."""
    answers = MemoryUSMHost(4 * LANES, queue=queue)
    memoryview(answers)[:] = bytes(answers.nbytes)  # It may hold another kernel's right answer.
    # No pointer is null: the CPU compiler may load a first element before it looks at the probe.
    pointers = (answers._pointer,) * (kernel.argument_count - 2)
    probe = launch._replace(work_groups=1, work_group_size=LANES, local_bytes=0)
    (bound,) = bind(kernel, probe)
    finish_aside(queue, lambda aside: bound.submit(aside, pointers, []))
    return memoryview(answers).cast("i").tolist()


def _check_sub_groups(queue: dpctl.SyclQueue, kernel: Kernel, launch: Launch) -> None:
    """A kernel without working sub-groups of the planned size would give wrong results."""
    neighbours = [lane ^ 1 for lane in range(LANES)]
    if kernel.sub_group_size != LANES or ask_probe(queue, kernel, launch) != neighbours:
        raise RuntimeError(
            f"the driver of {queue.sycl_device.name} failed to build {launch.kernel} "
            f"for sub-groups of {LANES} items"
        )


def _build(queue: dpctl.SyclQueue, module: bytes, entry: str) -> Kernel:
    options = build_options(queue.sycl_device, module)

    def build(code: bytes) -> Kernel:
        return Kernel(queue, code, entry, options)

    return build_once(queue, module, options, build) if queue.sycl_device.is_cpu else build(module)


def load_kernel(
    queue: dpctl.SyclQueue, launch: Launch, module: bytes, switches: Switches
) -> Kernel:
    # By content, so that switches which a module never reads cause no second build.
    module = _specialised(module, switches)
    key = (queue.sycl_context, queue.sycl_device, module)
    with _loading:
        if key not in _kernels:
            kernel = _build(queue, module, ENTRY_PREFIX + launch.kernel)
            _check_sub_groups(queue, kernel, launch)
            _kernels[key] = kernel
        return _kernels[key]
