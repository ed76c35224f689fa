"""Builds and runs ordinary -fsycl programs with the compiler's own runtime."""

import os
import subprocess
from pathlib import Path

import dpreduce

from .toolchain import find_icpx


def environment() -> dict[str, str]:
    """The dpctl wheels' driver belongs to another runtime, so the compiler's takes its place."""
    libraries = find_icpx().parents[1] / "lib"
    return os.environ | {
        "LD_LIBRARY_PATH": os.pathsep.join(
            filter(None, [str(libraries), os.getenv("LD_LIBRARY_PATH")])
        ),
        "OCL_ICD_FILENAMES": os.pathsep.join(map(str, libraries.glob("**/libintelocl.so"))),
    }


def build(source: Path, program: Path, *options: str) -> None:
    flags = ["-fsycl", "-O2", "-fp-model=precise", f"-I{dpreduce.get_include()}", *options]
    subprocess.run([find_icpx(), *flags, source, "-o", program], check=True)


def run(program: Path, *arguments: str) -> subprocess.CompletedProcess[str]:
    command = [str(program), *arguments]
    return subprocess.run(command, env=environment(), capture_output=True, text=True, check=False)
