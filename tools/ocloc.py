"""Builds a module with Intel's offline GPU compiler, as the loader would have the driver do."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple, Self

from dpreduce._compile import spirv
from dpreduce._plan.device import LANES
from dpreduce._plan.plan import Access, Launch, Switches, switches
from dpreduce._plan.tuning import GPU_TUNING, Tuning
from dpreduce._runtime.loader import gpu_options


class Variant(NamedTuple):
    """What the loader decides."""

    access: Access
    tuning: Tuning = GPU_TUNING
    lone_sub_group: bool = False
    level_zero: bool = True

    @classmethod
    def of(cls, launch: Launch, tuning: Tuning) -> Self:
        return cls(launch.access, tuning, launch.work_group_size == LANES)

    @property
    def switches(self) -> Switches:
        work_group_size = LANES * (1 if self.lone_sub_group else self.tuning.sub_groups)
        return switches(work_group_size, False, self.access, self.tuning)

    def __str__(self) -> str:
        """The switches that differ from their defaults."""
        settings = self.access._asdict() | {"lone_sub_group": self.lone_sub_group}
        usual = Access()._asdict()
        return ", ".join(f"{k}={int(v)}" for k, v in settings.items() if v != usual.get(k, False))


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

        (folder / "k.spv").write_bytes(spirv.specialise(module, variant.switches))
        options = gpu_options(variant.level_zero, module, variant.tuning)
        source = ("-spirv_input", "-file", "k.spv", "-options", options)
        run("compile", *source, "-output", "k", "-output_no_suffix")
        run("disasm", "-file", "k.bin", "-dump", "dump")
        (listing,) = (folder / "dump").glob(".text.__sycl_kernel_*.asm")
        return Binary((folder / "dump/.ze_info").read_text(), listing.read_text())
