"""Keeps on disk what the CPU driver makes of each module: the host's half of binaries.hpp."""

import ctypes
import functools
import hashlib
import os
import re
from collections.abc import Callable
from pathlib import Path

import dpctl

from .._compile import disk_cache
from .cpu_driver import LAYER
from .launcher import Kernel


@functools.cache
def _processor() -> list[str]:
    """Machines that share a home folder may differ in their instructions under one name."""
    with Path("/proc/cpuinfo").open() as lines:
        return re.findall(r"^(?:model|flags).*", lines.read(1 << 14).partition("\n\n")[0], re.M)


def _last_binary() -> bytes:
    fetch = ctypes.CDLL(str(LAYER)).dpreduce_last_binary
    fetch.restype = ctypes.c_size_t
    binary = ctypes.create_string_buffer(fetch(None))
    fetch(binary)
    return binary.raw


def build_once(
    queue: dpctl.SyclQueue, module: bytes, options: str, build: Callable[[bytes], Kernel]
) -> Kernel:
    """`build(module)`, or the same from its binary if an earlier process has left that."""
    is_configured = any(name.startswith("CL_CONFIG_") for name in os.environ)
    if is_configured or queue.sycl_context.device_count > 1:
        return build(module)
    driver = queue.sycl_device.driver_version
    key = [hashlib.sha256(module).hexdigest(), options, driver, _processor()]
    if binary := disk_cache.read(key):
        try:
            return build(binary)
        except RuntimeError:
            pass  # The layer is not in use, since a device was found before dpreduce was imported.
    kernel = build(module)
    if binary := _last_binary():
        disk_cache.write(key, binary)
    return kernel
