"""Compiles every shipped kernel with Intel's offline GPU compiler, and inspects the result."""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from dpreduce import _spirv
from dpreduce._device import GPU_TUNING, LANES
from dpreduce._loader import LEVEL_ZERO_OPTIONS, MODULES, OPENCL_GPU_OPTIONS
from dpreduce._plans.plan import Access, switches

HAS_FLOAT64 = {"tgllp": False, "dg2": False, "pvc": True, "bmg": True, "lnl": True}

# Kernels whose lanes each have their own address, by design.
WITHOUT_CONTIGUOUS_LOOP = re.compile("_(tiny|items|merge)_")

# A block load from a 64-bit address, as Xe-LP and its successors spell it.
BLOCK_LOAD = re.compile(r"load\.ugm\.d\d+x\d+t\.a64|send\.dc1.*block read")
SIXTEEN_BYTE_LOAD = re.compile(r"load\.ugm\.(d32x4|d64x2)\.a64")


class Job(NamedTuple):
    name: str
    module: bytes
    device: str
    work_group_size: int
    access: Access
    options: str


def ocloc(*arguments: str, folder: Path) -> subprocess.CompletedProcess[str]:
    command = ["ocloc", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)


def faults(job: Job) -> list[str]:
    """What is wrong with this module on this device."""
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        values = switches(job.work_group_size, 0, job.access, GPU_TUNING)
        (folder / "k.spv").write_bytes(_spirv.specialise(job.module, values))
        target = ("-device", job.device)
        source = ("-spirv_input", "-file", "k.spv", "-options", job.options)
        built = ocloc(
            "compile", *source, *target, "-output", "k", "-output_no_suffix", folder=folder
        )
        if built.returncode != 0:
            return [f"does not compile: {(built.stdout + built.stderr).strip()}"]
        ocloc(
            "disasm", "-file", "k.bin", "-dump", "dump", *target, folder=folder
        ).check_returncode()
        facts = (folder / "dump/.ze_info").read_text()
        (listing,) = (folder / "dump").glob(".text.__sycl_kernel_*.asm")
        code = listing.read_text()

    found = [
        f"has {kind} {size}"
        for kind, size in re.findall(r"(spill_size|private_size):\s*([1-9]\d*)", facts)
    ]
    if not re.search(rf"simd_size:\s*{LANES}\b", facts):
        found.append(f"was not built for sub-groups of {LANES}")
    contiguous = job.access.lane_stride == 1 and not WITHOUT_CONTIGUOUS_LOOP.search(job.name)
    wide_load = SIXTEEN_BYTE_LOAD if "complex128" in job.name else BLOCK_LOAD
    if contiguous and not wide_load.search(code):
        found.append("has no block load, nor one of 16 bytes per lane")
    return found


def jobs(modules: dict[str, bytes], devices: list[str]) -> list[Job]:
    """Each module is built twice, so that every switch, and each back end's options, has a turn."""
    variants = (
        (LANES * GPU_TUNING.sub_groups, Access(dense_outputs=True), LEVEL_ZERO_OPTIONS),
        (LANES, Access(lane_stride=0, variant=2), OPENCL_GPU_OPTIONS),
    )
    return [
        Job(name, module, device, *variant)
        for name, module in modules.items()
        for device in devices
        for variant in variants
        if HAS_FLOAT64[device] or not re.search("float64|complex128", name)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--match", default="", help="only kernels that match this expression")
    parser.add_argument("--devices", nargs="+", choices=HAS_FLOAT64, default=list(HAS_FLOAT64))
    arguments = parser.parse_args()
    if shutil.which("ocloc") is None:
        sys.exit("ocloc, Intel's offline GPU compiler, is not on PATH")
    paths = (
        path for path in sorted(MODULES.glob("*.spv")) if re.search(arguments.match, path.stem)
    )
    work = jobs({path.stem: path.read_bytes() for path in paths}, arguments.devices)

    failed = 0
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for done, (job, found) in enumerate(zip(work, pool.map(faults, work), strict=True), 1):
            failed += bool(found)
            if found:
                print(
                    f"{job.name} on {job.device}, {job.work_group_size} items: {'; '.join(found)}"
                )
            if done % 100 == 0:
                print(f"[{done}/{len(work)}]", flush=True)
    print(f"{len(work) - failed} passed, {failed} failed")
    sys.exit(failed > 0 or not work)


if __name__ == "__main__":
    main()
