"""Builds every shipped kernel and some of users' kinds for Intel's GPUs, and inspects them."""

import argparse
import os
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from tqdm import tqdm

from dpreduce._device import LANES
from dpreduce._loader import MODULES, OPENCL_GPU_OPTIONS
from dpreduce._plans.plan import Access, ItemLoads

from . import ocloc, sample_operators
from .ocloc import HAS_FLOAT64, Variant

# Kernels whose lanes each have their own address, by design.
WITHOUT_CONTIGUOUS_LOOP = re.compile("_(small|merge)_|^(plain|atomic)_")

# A block load from a 64-bit address, as Xe-LP and its successors spell it.
BLOCK_LOAD = re.compile(r"load\.ugm\.d\d+x\d+t\.a64|send\.dc1.*block read")
SIXTEEN_BYTE_LOAD = re.compile(r"load\.ugm\.(d32x4|d64x2)\.a64|send\.dc1.*rd:8;.* read")

# Between them, every switch that a GPU's plans set and each back end's options have a turn.
VARIANTS = (
    Variant(
        Access(
            dense_outputs=True,
            variant=1,
            item_loads=ItemLoads.SIDE_BY_SIDE,
            single_run=True,
            grouped_columns=True,
            consecutive_positions=True,
        )
    ),
    Variant(Access(lane_stride=0, variant=2, half_arrays=3), LANES, OPENCL_GPU_OPTIONS),
    Variant(Access(lane_stride=0, is_split=True)),
)


class Job(NamedTuple):
    name: str
    module: bytes
    device: str
    variant: Variant


def faults(job: Job) -> list[str]:
    """What is wrong with this module on this device."""
    try:
        facts, listing = ocloc.build(job.module, job.device, job.variant)
    except ocloc.RefusedError as error:
        return [f"does not compile: {error}"]
    found = [
        f"has {kind} {size}"
        for kind, size in re.findall(r"(spill_size|private_size):\s*([1-9]\d*)", facts)
    ]
    if not re.search(rf"simd_size:\s*{LANES}\b", facts):
        found.append(f"was not built for sub-groups of {LANES}")
    contiguous = job.variant.access.lane_stride == 1
    wide_load = SIXTEEN_BYTE_LOAD if re.search("complex128|128bit", job.name) else BLOCK_LOAD
    if (
        contiguous
        and not WITHOUT_CONTIGUOUS_LOOP.search(job.name)
        and not wide_load.search(listing)
    ):
        found.append("has no block load, nor one of 16 bytes per lane")
    return found


def check_the_check() -> None:
    for name, sign in (("TooWide", "spill_size"), ("StrayDouble", "(?i)double|fp64")):
        found = faults(Job(name, sample_operators.planted(name), "dg2", VARIANTS[0]))
        caught = [line for line in "\n".join(found).splitlines() if re.search(sign, line)]
        if not caught:
            sys.exit(f"the fault that is planted in {name} went unnoticed: {found}")
        print(f"caught, as it should be: {name} on dg2: {caught[0]}")


def jobs(modules: dict[str, bytes], devices: list[str]) -> list[Job]:
    return [
        Job(name, module, device, variant)
        for name, module in modules.items()
        for device in devices
        for variant in VARIANTS[: 3 if "_items_" in name else 2]
        if HAS_FLOAT64[device] or not re.search("float64|complex128", name)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--match", default="", help="only kernels that match this expression")
    parser.add_argument("--devices", nargs="+", choices=HAS_FLOAT64, default=list(HAS_FLOAT64))
    arguments = parser.parse_args()
    print(f"ocloc {ocloc.require()}")
    check_the_check()
    modules = {path.stem: path.read_bytes() for path in sorted(MODULES.glob("*.spv"))}
    for sample in sample_operators.SAMPLES:
        modules |= sample_operators.modules_of(*sample)
    chosen = {name: m for name, m in modules.items() if re.search(arguments.match, name)}
    work = jobs(chosen, arguments.devices)

    failed = 0
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for job, found in zip(tqdm(work, disable=None), pool.map(faults, work), strict=True):
            if found:
                failed += 1
                variant = VARIANTS.index(job.variant)
                tqdm.write(f"{job.name} on {job.device}, variant {variant}: {'; '.join(found)}")
    print(f"{len(work) - failed} passed, {failed} failed")
    sys.exit(failed > 0 or not work)


if __name__ == "__main__":
    main()
