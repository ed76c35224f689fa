"""Builds the kernels' source for NVIDIA GPUs, and has ptxas assemble it.

CUDA is no back end of dpreduce. This shows that the source assumes nothing of Intel's: sub-groups
there have 32 items, and there are no block messages.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from dpreduce._compile.compiler import ENTRY_PREFIX, FLAGS, OPTIMISER_FLAGS
from dpreduce._plan.device import LANES
from dpreduce._plan.plan import Access, ItemLoads, switches
from dpreduce._plan.tuning import GPU_TUNING
from dpreduce._runtime.loader import MODULES

from .toolchain import find_icpx

ROOT = Path(__file__).parents[1]
TARGET = "nvptx64-nvidia-cuda"
TUNING = GPU_TUNING._replace(block_messages=False)

# A whole source file is built with one setting of the switches: for contiguous data, or strided.
VARIANTS = (
    Access(
        dense_outputs=True,
        variant=1,
        item_loads=ItemLoads.SIDE_BY_SIDE,
        single_run=True,
        grouped_columns=True,
        consecutive_positions=True,
    ),
    Access(lane_stride=0, is_split=True),
)


class Unit(NamedTuple):
    source: str
    row: str
    """What the source takes as VARIANT."""
    variant: int
    """Of the switches, which only SPIR-V can leave open."""

    def __str__(self) -> str:
        return f"{self.source}_{self.row}_{self.variant}"


def units() -> list[Unit]:
    tables = re.findall(r"^add_kernels\((.*)\)", (ROOT / "CMakeLists.txt").read_text(), re.M)
    return [
        Unit(source, row, variant)
        for source, *rows in map(str.split, tables)
        for row in rows
        for variant in range(len(VARIANTS))
    ]


def _run(*command: str | Path) -> str:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(f"{Path(command[0]).name} failed:\n{done.stderr}")
    return done.stderr


def build(unit: Unit, cuda: Path, architecture: str, folder: Path) -> tuple[set[str], int]:
    """Writes the unit's PTX into `folder`. Returns its kernels, and how many of them spill.

    The steps are taken one by one, as icpx would also compile for the host, and pack the result
    with a tool that fails under CUDA 13.
    """
    values = switches(LANES * TUNING.sub_groups, False, VARIANTS[unit.variant], TUNING)
    icpx, ptx = find_icpx(), folder / f"{unit}.ptx"
    built_ins = icpx.parents[1] / f"lib/clc/remangled-l64-signed_char.libspirv-{TARGET}.bc"
    with tempfile.TemporaryDirectory() as temporary:
        code, linked = Path(temporary, "code.bc"), Path(temporary, "linked.bc")
        _run(
            *(icpx, "-fsycl", "-fsycl-device-only", "-O2", *FLAGS),
            *(word for flag in OPTIMISER_FLAGS[:1] for word in ("-mllvm", flag)),
            *(f"-fsycl-targets={TARGET}", f"--cuda-path={cuda}"),
            *("-Xsycl-target-backend", f"--cuda-gpu-arch={architecture}"),
            *(f"-I{ROOT}/sycl_src/include", f"-DVARIANT={unit.row}"),
            f"-DDPREDUCE_SWITCHES={','.join(str(int(value)) for value in values)}",
            *(ROOT / f"sycl_src/kernels/{unit.source}.cpp", "-o", code),
        )
        libraries = (built_ins, cuda / "nvvm/libdevice/libdevice.10.bc")
        _run(icpx.parent / "compiler/llvm-link", "-only-needed", code, *libraries, "-o", linked)
        target = (f"--target={TARGET}", f"-march={architecture}", f"--cuda-path={cuda}")
        _run(icpx.parent / "compiler/clang", *target, "-O2", "-S", linked, "-o", ptx)
    log = _run(cuda / "bin/ptxas", "-v", f"-arch={architecture}", ptx, "-o", os.devnull)
    kernels = re.findall(rf"Compiling entry function '{ENTRY_PREFIX}(\w+?)(?:_with_offset)?'", log)
    return set(kernels), len(re.findall(r"\b[1-9]\d* bytes spill stores", log))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cuda", type=Path, default=Path("/usr/local/cuda"))
    parser.add_argument("--architecture", default="sm_90")
    parser.add_argument("--folder", type=Path, default=Path("build/ptx"))
    parser.add_argument("--match", default="", help="only sources that match this expression")
    arguments = parser.parse_args()
    ptxas = arguments.cuda / "bin/ptxas"
    if not ptxas.exists():
        sys.exit(f"{ptxas} is missing; name the CUDA toolkit with --cuda")
    arguments.folder.mkdir(parents=True, exist_ok=True)

    work = [unit for unit in units() if re.search(arguments.match, str(unit))]
    accepted: set[str] = set()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = pool.map(
            lambda u: build(u, arguments.cuda, arguments.architecture, arguments.folder), work
        )
        for unit, (kernels, spilling) in zip(work, results, strict=True):
            print(f"{unit}: {len(kernels)} kernels, {spilling} with spills", flush=True)
            accepted |= kernels
    shipped = {path.stem for path in MODULES.glob("*.spv")}
    print(f"ptxas accepted {len(accepted & shipped)} of the {len(shipped)} kernels")
    sys.exit(not arguments.match and accepted != shipped)


if __name__ == "__main__":
    main()
