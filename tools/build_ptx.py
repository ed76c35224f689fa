"""Builds the kernels' source for NVIDIA GPUs, and has ptxas assemble it.

CUDA is no back end of dpreduce. This shows that the source assumes nothing of Intel's: sub-groups
there have 32 items, and there are no block messages.
"""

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

from dpreduce._compiler import ENTRY_PREFIX, FLAGS, find_icpx
from dpreduce._loader import MODULES
from dpreduce._plans.plan import switches
from dpreduce._tuning import GPU_TUNING

from .gpu_check import VARIANTS

ROOT = Path(__file__).parents[1]
TUNING = GPU_TUNING._replace(block_messages=False)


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
        for variant in (0, 2)
    ]


def build(unit: Unit, ptxas: Path, architecture: str, folder: Path) -> tuple[set[str], int]:
    """Writes the unit's PTX into `folder`. Returns its kernels, and how many of them spill."""
    variant = VARIANTS[unit.variant]
    values = switches(variant.work_group_size, 0, variant.access, TUNING)
    target = folder / f"{unit}.ptx"
    with tempfile.TemporaryDirectory() as temporary:
        command = [
            str(find_icpx()),
            *(flag for flag in FLAGS if flag != "-fsycl-device-only"),
            "-fsycl-targets=nvptx64-nvidia-cuda",
            *("-Xsycl-target-backend", f"--cuda-gpu-arch={architecture}"),
            f"--cuda-path={ptxas.parents[1]}",
            "-fsycl-device-code-split=off",
            f"-save-offload-code={temporary}",
            f"-I{ROOT}/sycl_src/include",
            f"-DVARIANT={unit.row}",
            f"-DDPREDUCE_SWITCHES={','.join(str(int(value)) for value in values)}",
            *("-w", "-shared", "-fPIC", f"{ROOT}/sycl_src/kernels/{unit.source}.cpp"),
        ]
        # With CUDA 13 the last step fails, after the PTX is written; so that is what counts.
        done = subprocess.run(command, cwd=temporary, capture_output=True, text=True, check=False)
        written = [path for path in Path(temporary).glob("*.s") if ".entry" in path.read_text()]
        if len(written) != 1:
            sys.exit(f"icpx wrote no PTX for {unit}:\n{done.stderr}")
        shutil.copy(written[0], target)
    command = [str(ptxas), "-v", f"-arch={architecture}", str(target), "-o", os.devnull]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(f"ptxas refused {target}:\n{done.stderr}")
    kernels = re.findall(
        rf"Compiling entry function '{ENTRY_PREFIX}(\w+?)(?:_with_offset)?'", done.stderr
    )
    return set(kernels), len(re.findall(r"\b[1-9]\d* bytes spill stores", done.stderr))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--architecture", default="sm_90")
    parser.add_argument("--folder", type=Path, default=Path("build/ptx"))
    parser.add_argument("--match", default="", help="only sources that match this expression")
    arguments = parser.parse_args()
    ptxas = Path(shutil.which("ptxas") or sys.exit("ptxas is not on PATH")).resolve()
    arguments.folder.mkdir(parents=True, exist_ok=True)

    work = [unit for unit in units() if re.search(arguments.match, str(unit))]
    accepted: set[str] = set()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = pool.map(
            lambda u: build(u, ptxas, arguments.architecture, arguments.folder), work
        )
        for unit, (kernels, spilling) in zip(work, results, strict=True):
            print(f"{unit}: {len(kernels)} kernels, {spilling} with spills", flush=True)
            accepted |= kernels
    shipped = {path.stem for path in MODULES.glob("*.spv")}
    print(f"ptxas accepted {len(accepted & shipped)} of the {len(shipped)} kernels")
    sys.exit(not arguments.match and accepted != shipped)


if __name__ == "__main__":
    main()
