"""Finds the device to run on, and says why an Intel GPU is not among those found."""

import os
import platform
from pathlib import Path

import dpctl
import dpnp
import numpy as np

import dpreduce

_INTEL = 0x8086
_DISPLAY_CLASS = 0x03


def _is_intel_gpu(device: dpctl.SyclDevice) -> bool:
    return bool(device.is_gpu and "Intel" in device.vendor)


def _intel_gpus_on_the_bus(root: Path) -> list[Path]:
    def number(folder: Path, name: str) -> int:
        return int((folder / name).read_text(), 16)

    return [
        folder
        for folder in sorted(root.glob("sys/bus/pci/devices/*"))
        if number(folder, "vendor") == _INTEL and number(folder, "class") >> 16 == _DISPLAY_CLASS
    ]


def why_no_gpu(root: Path = Path("/")) -> str:
    """Follows the chain from the PCI bus up to SYCL, and names its first missing link."""
    if selector := os.environ.get("ONEAPI_DEVICE_SELECTOR"):
        return f"ONEAPI_DEVICE_SELECTOR={selector} may be hiding it."
    cards = _intel_gpus_on_the_bus(root)
    nodes = [root / "dev/dri" / node.name for card in cards for node in card.glob("drm/renderD*")]
    if not cards and not (root / "dev/dxg").exists():  # WSL shows no bus, only that node.
        return "There is none on this machine's PCI bus."
    if cards and not nodes:
        return f"One is at PCI address {cards[0].name}, but neither i915 nor xe has taken it up."
    if cards and not any(node.exists() for node in nodes):
        return f"{nodes[0]} is missing. In a container, pass it in with --device /dev/dri."
    if cards and not any(os.access(node, os.R_OK | os.W_OK) for node in nodes):
        return f"You may not open {nodes[0]}. Join the group that owns it, usually render."
    return (
        "The hardware is there, but Intel's compute driver is missing or too old for it. "
        "On Ubuntu, its packages are libze1, libze-intel-gpu1 and intel-opencl-icd. "
        "Those of Ubuntu 24.04 find no Lunar Lake; the ones in Intel's PPA do."
    )


def default_device() -> dpctl.SyclDevice:
    """Where dpnp puts arrays. That need not be the first GPU listed, nor of the first back end."""
    try:
        return dpctl.select_default_device()
    except dpctl.SyclDeviceCreationError:
        raise SystemExit(
            f"No Intel GPU was found. {why_no_gpu()}\n"
            "Nor was a CPU device; the package intel-opencl-rt provides one."
        ) from None


def print_setting() -> None:
    """The versions and devices that a bug report needs."""
    packages = (f"{p.__name__} {p.__version__}" for p in (dpreduce, dpctl, dpnp, np))
    print(f"- {', '.join(packages)}, Python {platform.python_version()}, {platform.platform()}")
    devices = dpctl.get_devices()
    for device in devices:
        print(
            f"- {device.filter_string}: {device.name}, driver {device.driver_version}, "
            f"{device.max_compute_units} compute units, {device.global_mem_size / 2**30:.0f} GiB, "
            f"{'with' if device.has_aspect_fp64 else 'no'} float64"
        )
    if not any(map(_is_intel_gpu, devices)):
        print(f"- No Intel GPU was found. {why_no_gpu()}")


def open_queue(chosen: str | None) -> dpctl.SyclQueue:
    """On the device with this filter string, or else on the one that dpnp would use."""
    try:
        device = default_device() if chosen is None else dpctl.SyclDevice(chosen)
    except dpctl.SyclDeviceCreationError:
        raise SystemExit(f"There is no device {chosen!r}.") from None
    print(f"\nRunning on {device.filter_string}: {device.name}\n", flush=True)
    return dpctl.SyclQueue(device)
