"""Compiles SYCL source into one SPIR-V module per kernel, with the compiler in dpctl's runtime."""

import functools
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from .._runtime.compat import COMPILER_FLAGS
from . import disk_cache, spirv

ENTRY_PREFIX = "__sycl_kernel_"

FLAGS = (
    "-std=c++20",
    "-w",
    "-fno-fast-math",  # The default reassociates, which undoes compensated sums.
    "-ffp-contract=off",  # Fused multiply-adds are spelled out, so all devices round alike.
    "-fno-sycl-instrument-device-code",
    "-fno-sycl-dead-args-optimization",  # The host passes every argument.
    "-fno-sycl-id-queries-fit-in-int",
)

OPTIMISER_FLAGS = (
    "-inline-threshold=1000000",  # A call would put the tiles that it is given in private memory.
    "-sycl-opt",  # As in DPC++: leaves out the passes that suit only a CPU.
)

_PROGRAM_SOURCE = Path(__file__).with_name("compile.cpp")


class CompileError(RuntimeError):
    """g++ is missing, or the compiler refused the source."""


class Compiled(NamedTuple):
    modules: dict[str, bytes]
    """By the name of their kernel."""
    headers: list[str]
    """Those that went into them, the system's aside."""


def find_gxx() -> str:
    if found := shutil.which("g++"):
        return found
    raise CompileError(
        "dpreduce needs g++ to compile an operator, and finds none on PATH. Install it with "
        "`apt install g++`, `dnf install gcc-c++` or `conda install -c conda-forge gxx`."
    )


@functools.cache
def runtime_folder() -> Path:
    """Where the SYCL runtime that dpctl has loaded keeps its libraries."""
    loaded = re.findall(r" (/.*)/libsycl\.so[.\d]*$", Path("/proc/self/maps").read_text(), re.M)
    return Path(loaded[0])


def identity() -> list[object]:
    """Changes with anything but the source and its options that may change a module."""
    compiler = (runtime_folder() / "libsycl-jit.so").stat()
    search_paths = [os.environ.get(name) for name in ("CPATH", "CPLUS_INCLUDE_PATH")]
    installation = [str(runtime_folder()), compiler.st_size, compiler.st_mtime_ns]
    return [installation, FLAGS, OPTIMISER_FLAGS, search_paths]


def _run(command: Sequence[str | Path], folder: Path, text: str = "") -> str:
    environment = os.environ | {"SYCL_CACHE_PERSISTENT": "0"}  # A hit there would list no headers.
    done = subprocess.run(
        command,
        cwd=folder,
        env=environment,
        input=text,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        check=False,
    )
    if done.returncode != 0:
        ending = f"{Path(command[0]).name} ended with status {done.returncode}"
        raise CompileError(done.stderr.split("Detailed information:")[-1].strip() or ending)
    return done.stdout.strip()


def _install_program(program: Path) -> None:
    """Puts the build of compile.cpp there."""
    libraries = runtime_folder()
    key = [identity(), _PROGRAM_SOURCE.read_text()]
    if content := disk_cache.read(key):
        program.write_bytes(content)
        program.chmod(0o700)
        return
    build = [find_gxx(), "-std=c++17", "-w", "-s", f"-isystem{libraries.parent}/include"]
    link = [f"-L{libraries}", "-Xlinker", f"-rpath={libraries}", "-lsycl"]
    _run([*build, _PROGRAM_SOURCE, *link, "-o", program], program.parent)
    disk_cache.write(key, program.read_bytes())


def _runtime_options(folder: Path) -> list[str]:
    """What the runtime's compiler needs to be told, and DPC++ does not."""
    # It ignores -mllvm. But clang hands the value of this option to the same parser of LLVM's,
    # which reads further options from a file. The 0 is that option's default.
    (folder / "optimiser").write_text(" ".join(["0", *OPTIMISER_FLAGS]))
    gcc = Path(_run([find_gxx(), "-print-libgcc-file-name"], folder)).parent
    return [
        "-flimited-precision=@optimiser",
        f"--gcc-install-dir={gcc}",  # It takes the C++ library's headers from there.
        "-fsycl-device-code-split=per_kernel",
        *COMPILER_FLAGS,
    ]


def _prerequisites(rule: str) -> list[str]:
    """Those of a rule for make, after its source."""
    words = re.findall(r"(?:\\.|[^\s\\])+", rule)[2:]
    return [re.sub(r"\\([ #])", r"\1", word).replace("$$", "$") for word in words]


def compile_kernels(source: str, options: Sequence[str]) -> Compiled:
    """Paths in `options` must be absolute."""
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        runtime_options = _runtime_options(folder)
        _install_program(folder / "compile")
        listing = ["-MMD", "-MF", "headers", "-MT", "rule"]
        _run([folder / "compile", *FLAGS, *runtime_options, *listing, *options], folder, source)
        headers = _prerequisites((folder / "headers").read_text())
        modules = [path.read_bytes() for path in folder.glob("*.spv")]
    named = {
        entry.removeprefix(ENTRY_PREFIX): module
        for module in modules
        for entry in spirv.entry_points(module)
    }
    for name, module in named.items():
        if missing := spirv.unresolved_imports(module):
            raise CompileError(
                f"{name} calls {', '.join(missing)}, but no device library is linked. "
                "Use the functions in namespace sycl instead of <cmath>, <complex> or assert."
            )
    return Compiled(named, headers)
