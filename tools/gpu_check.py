"""Builds every shipped kernel and some of users' kinds for Intel's GPUs, and inspects them.

Each kernel is built with the switches that real plans for that GPU give it.
"""

import argparse
import itertools
import os
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from tqdm import tqdm

from dpreduce._compile.entry_points import PATTERNS, SEGMENT_PATTERNS
from dpreduce._plan.device import LANES
from dpreduce._plan.plan import Access
from dpreduce._runtime.loader import built_in_module, built_in_names

from . import gpu_variants, ocloc, sample_operators
from .gpus import PRODUCTS
from .ocloc import Variant

# Kernels whose lanes each have their own address, by design: those that convert are among them.
WITHOUT_CONTIGUOUS_LOOP = re.compile("_(small|merge|means|parameters)_|^(plain|atomic)_|_as_[fiu]")

# A block load from a 64-bit address, as Xe-LP and its successors spell it.
BLOCK_LOAD = re.compile(r"load\.ugm\.d\d+x\d+t\.a64|send\.dc1.*block read")
SIXTEEN_BYTE_LOAD = re.compile(r"load\.ugm\.(d32x4|d64x2)\.a64|send\.dc1.*rd:8;.* read")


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
    contiguous = job.variant.access.lane_stride == 1 and not job.variant.access.is_permuted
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
        found = faults(Job(name, sample_operators.planted(name), "dg2", Variant(Access())))
        caught = [line for line in "\n".join(found).splitlines() if re.search(sign, line)]
        if not caught:
            sys.exit(f"the fault that is planted in {name} went unnoticed: {found}")
        print(f"caught, as it should be: {name} on dg2: {caught[0]}")


def jobs(device: str, match: str, strength: int) -> list[Job]:
    """Fails if the plans leave out a kernel that the device could run."""
    has_float64 = PRODUCTS[device].has_float64
    modules = {name: built_in_module(name) for name in built_in_names()}
    variants = gpu_variants.every_variant(PRODUCTS[device])
    # With float64, integers are never computed in float32.
    unused = "_in_float32" if has_float64 else "float64|complex128"
    if missing := [name for name in modules.keys() - variants if not re.search(unused, name)]:
        sys.exit(f"no plan for {device} launches {', '.join(missing)}")
    samples = {
        operator.kernels.name(pattern): operator
        for operator, _ in sample_operators.operators(has_float64)
        for pattern in PATTERNS
    }
    for is_segmented, patterns in enumerate((PATTERNS, SEGMENT_PATTERNS)):
        for operator, _ in sample_operators.masked_operators(bool(is_segmented)):
            samples |= dict.fromkeys(map(operator.kernels.name, patterns), operator)

    def module(name: str, access: Access) -> bytes:
        return modules.get(name) or sample_operators.module(samples[name], name, access)

    # The back ends' options take turns.
    level_zero = itertools.cycle((True, False))
    return [
        Job(
            name,
            module(name, variant.access),
            device,
            variant._replace(level_zero=next(level_zero)),
        )
        for name in sorted(variants)
        if re.search(match, name)
        for variant in gpu_variants.covering_variants(variants[name], strength)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--match", default="", help="only kernels that match this expression")
    parser.add_argument("--devices", nargs="+", choices=PRODUCTS, default=list(PRODUCTS))
    parser.add_argument(
        "--strength", type=int, default=1, help="so many switches take all their values together"
    )
    arguments = parser.parse_args()
    print(f"ocloc {ocloc.require()}")
    check_the_check()
    work = [j for d in arguments.devices for j in jobs(d, arguments.match, arguments.strength)]

    failed = 0
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for job, found in zip(tqdm(work, disable=None), pool.map(faults, work), strict=True):
            if found:
                failed += 1
                tqdm.write(f"{job.name} on {job.device} with {job.variant}: {'; '.join(found)}")
    print(f"{len(work) - failed} passed, {failed} failed")
    sys.exit(failed > 0 or not work)


if __name__ == "__main__":
    main()
