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
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from dpreduce._compile.compiler import ENTRY_PREFIX, FLAGS, OPTIMISER_FLAGS
from dpreduce._plan.device import LANES
from dpreduce._plan.plan import Access, ItemLoads, switches
from dpreduce._plan.tuning import GPU_TUNING
from dpreduce._runtime.loader import built_in_names

from .toolchain import find_icpx

ROOT = Path(__file__).parents[1]
TARGET = "nvptx64-nvidia-cuda"
ARCHITECTURE = "sm_90"

# PTX has names in place of the switches' values. These are for contiguous data, and for strided.
SETTINGS = (
    Access(
        dense_outputs=True,
        variant=1,
        item_loads=ItemLoads.SIDE_BY_SIDE,
        single_run=True,
        cooperative=True,
        lane_columns=2,
        block_lines=512,
        held_blocks=4,
    ),
    Access(lane_stride=0, is_split=True, team_lanes=4, block_lines=512),
)


def units() -> Iterator[tuple[str, str]]:
    """Each source file, with each value that it takes as VARIANT."""
    tables = re.findall(r"^add_kernels\((.*)\)", (ROOT / "CMakeLists.txt").read_text(), re.M)
    for source, *variants in map(str.split, tables):
        yield from ((source, variant) for variant in variants)


def _run(*command: str | Path) -> str:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(f"{Path(command[0]).name} failed:\n{done.stderr}")
    return done.stderr


def compile_unit(source: str, variant: str, cuda: Path) -> str:
    """The steps are taken one by one, as icpx would also compile for the host, and pack the result
    with a tool that fails under CUDA 13.
    """
    icpx = find_icpx()
    built_ins = icpx.parents[1] / f"lib/clc/remangled-l64-signed_char.libspirv-{TARGET}.bc"
    with tempfile.TemporaryDirectory() as temporary:
        code, linked, ptx = (Path(temporary, name) for name in ("code.bc", "linked.bc", "ptx"))
        _run(
            *(icpx, "-fsycl", "-fsycl-device-only", "-O2", *FLAGS, "-mllvm", OPTIMISER_FLAGS[0]),
            *(f"-fsycl-targets={TARGET}", f"--cuda-path={cuda}"),
            *("-Xsycl-target-backend", f"--cuda-gpu-arch={ARCHITECTURE}"),
            *(f"-I{ROOT}/sycl_src/{folder}" for folder in ("include", "kernels")),
            *(f"-DVARIANT={variant}", "-DDPREDUCE_PARTS_OF_SYCL"),
            *(ROOT / f"sycl_src/kernels/{source}.cpp", "-o", code),
        )
        libraries = (built_ins, cuda / "nvvm/libdevice/libdevice.10.bc")
        _run(icpx.parent / "compiler/llvm-link", "-only-needed", code, *libraries, "-o", linked)
        _run(
            *(icpx.parent / "compiler/clang", f"--target={TARGET}", f"-march={ARCHITECTURE}"),
            *(f"--cuda-path={cuda}", "-O2", "-mllvm", "-enable-global-offset=false"),
            *("-S", linked, "-o", ptx),
        )
        return ptx.read_text()


def assemble(ptx: str, access: Access, path: Path, cuda: Path) -> tuple[set[str], int]:
    """Writes the PTX with these switches. Returns its kernels, and how many of them spill."""
    values = dict(switches(LANES * GPU_TUNING.sub_groups, False, access, GPU_TUNING))
    path.write_text(re.sub(r"\bswitch_(\d+)", lambda found: str(values[int(found[1])]), ptx))
    log = _run(cuda / "bin/ptxas", "-v", f"-arch={ARCHITECTURE}", path, "-o", os.devnull)
    kernels = re.findall(rf"Compiling entry function '{ENTRY_PREFIX}(\w+)'", log)
    return set(kernels), len(re.findall(r"\b[1-9]\d* bytes spill stores", log))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cuda", type=Path, default=Path("/usr/local/cuda"))
    parser.add_argument("--folder", type=Path, default=Path("build/ptx"))
    parser.add_argument("--match", default="", help="only such `<source> <variant>`")
    arguments = parser.parse_args()
    cuda, folder = arguments.cuda, arguments.folder
    if not (cuda / "bin/ptxas").exists():
        sys.exit(f"{cuda} holds no CUDA toolkit; name one with --cuda")
    folder.mkdir(parents=True, exist_ok=True)

    def build(unit: tuple[str, str]) -> set[str]:
        ptx = compile_unit(unit[0], unit[1], cuda)
        for number, access in enumerate(SETTINGS):
            path = folder / f"{'_'.join(unit)}_{number}.ptx"
            kernels, spilling = assemble(ptx, access, path, cuda)
            print(f"{path.stem}: {len(kernels)} kernels, {spilling} with spills", flush=True)
        return kernels

    work = [unit for unit in units() if re.search(arguments.match, " ".join(unit))]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        accepted = set[str]().union(*pool.map(build, work))
    shipped = set(built_in_names())
    print(f"ptxas accepted {len(accepted & shipped)} of the {len(shipped)} kernels")
    sys.exit(not arguments.match and accepted != shipped)


if __name__ == "__main__":
    main()
