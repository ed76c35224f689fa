"""Builds a module with Intel's offline GPU compiler, as the loader would have the driver do."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from dpreduce import _spirv
from dpreduce._device import LANES
from dpreduce._loader import LEVEL_ZERO_OPTIONS
from dpreduce._plans.plan import Access, switches
from dpreduce._tuning import GPU_TUNING

HAS_FLOAT64 = {"tgllp": False, "dg2": False, "pvc": True, "bmg": True, "lnl": True}


class Variant(NamedTuple):
    """What the loader decides."""

    access: Access
    work_group_size: int = LANES * GPU_TUNING.sub_groups
    options: str = LEVEL_ZERO_OPTIONS


class Binary(NamedTuple):
    facts: str
    """Its .ze_info section."""
    listing: str


class RefusedError(Exception):
    """The compiler's own message."""


def require() -> str:
    """The version of ocloc, which has to be there."""
    if shutil.which("ocloc") is None:
        sys.exit("ocloc, Intel's offline GPU compiler, is not on PATH")
    return subprocess.check_output(["ocloc", "--version"], text=True).strip()


def build(module: bytes, device: str, variant: Variant) -> Binary:
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)

        def run(*arguments: str) -> None:
            command = ["ocloc", *arguments, "-device", device]
            done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
            if done.returncode != 0:
                raise RefusedError((done.stdout + done.stderr).strip())

        values = switches(variant.work_group_size, False, variant.access, GPU_TUNING)
        (folder / "k.spv").write_bytes(_spirv.specialise(module, values))
        source = ("-spirv_input", "-file", "k.spv", "-options", variant.options)
        run("compile", *source, "-output", "k", "-output_no_suffix")
        run("disasm", "-file", "k.bin", "-dump", "dump")
        (listing,) = (folder / "dump").glob(".text.__sycl_kernel_*.asm")
        return Binary((folder / "dump/.ze_info").read_text(), listing.read_text())
