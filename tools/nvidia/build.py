"""Builds the kernels' source to PTX, which needs no GPU."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from dpreduce._compile.compiler import ENTRY_PREFIX, FLAGS, OPTIMISER_FLAGS

from ..bare_package import ROOT
from ..toolchain import find_icpx
from . import ARCHIVE

TARGET = "nvptx64-nvidia-cuda"
ARCHITECTURE = "sm_80"  # The oldest that the PTX runs on.


def units() -> Iterator[tuple[Path, str]]:
    """Each source file, with each value that it takes as VARIANT."""
    tables = re.findall(r"^add_kernels\((.*)\)", (ROOT / "CMakeLists.txt").read_text(), re.M)
    for source, *variants in map(str.split, tables):
        yield from ((ROOT / f"sycl_src/kernels/{source}.cpp", variant) for variant in variants)
    yield Path(__file__).with_name("in_order.cpp"), "all"


def _run(*command: str | Path) -> None:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(f"{Path(command[0]).name} failed:\n{done.stderr}")


def compile_unit(source: Path, variant: str, cuda: Path) -> str:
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
            *(f"-DVARIANT={variant}", "-DDPREDUCE_PARTS_OF_SYCL", source, "-o", code),
        )
        libraries = (built_ins, cuda / "nvvm/libdevice/libdevice.10.bc")
        _run(icpx.parent / "compiler/llvm-link", "-only-needed", code, *libraries, "-o", linked)
        _run(
            *(icpx.parent / "compiler/clang", f"--target={TARGET}", f"-march={ARCHITECTURE}"),
            *(f"--cuda-path={cuda}", "-O2", "-mllvm", "-enable-global-offset=false"),
            *("-S", linked, "-o", ptx),
        )
        return ptx.read_text()


def split(ptx: str) -> dict[str, str]:
    """A module for each kernel, with all that the kernels have in common."""
    entry = re.compile(rf"^\.visible \.entry {ENTRY_PREFIX}(\w+)\(.*?^\}}", re.M | re.S)
    common = entry.sub("", ptx)
    return {found[1]: common + found[0] for found in entry.finditer(ptx)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cuda", type=Path, default=Path("/usr/local/cuda"))
    parser.add_argument("--match", default="", help="rebuilds only such `<source> <variant>`")
    arguments = parser.parse_args()
    if not (arguments.cuda / "nvvm").exists():
        sys.exit(f"{arguments.cuda} holds no CUDA toolkit; name one with --cuda")

    modules: dict[str, str] = {}
    if arguments.match and ARCHIVE.exists():
        with zipfile.ZipFile(ARCHIVE) as archive:
            modules = {name: archive.read(name).decode() for name in archive.namelist()}
    work = [unit for unit in units() if re.search(arguments.match, f"{unit[0].stem} {unit[1]}")]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for ptx in pool.map(lambda unit: compile_unit(unit[0], unit[1], arguments.cuda), work):
            modules |= split(ptx)
    ARCHIVE.parent.mkdir(exist_ok=True)
    with zipfile.ZipFile(ARCHIVE, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, module in modules.items():
            archive.writestr(name, module)
    print(f"{ARCHIVE} has {len(modules)} kernels")


if __name__ == "__main__":
    main()
