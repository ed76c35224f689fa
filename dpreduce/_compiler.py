"""Compiles SYCL source into one SPIR-V module per kernel."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

import platformdirs

from . import _spirv

ENTRY_PREFIX = "__sycl_kernel_"

FLAGS = (
    "-std=c++20",
    "-fsycl",
    "-fsycl-device-only",
    "-O2",
    "-fp-model=precise",  # The default reassociates, which undoes compensated sums.
    "-ffp-contract=off",  # Fused multiply-adds are spelled out, so all devices round alike.
    "-Wno-overriding-option",
    "-fno-sycl-instrument-device-code",
    "-fno-sycl-dead-args-optimization",  # The host passes every argument.
    "-fno-sycl-id-queries-fit-in-int",
    "-mllvm",
    "-inline-threshold=100000",  # A call would put the tiles that it is given in private memory.
)

# The second is for the odd-sized integers that the optimiser makes of a struct's padding.
_EXTENSIONS = "--spirv-ext=+SPV_INTEL_subgroups,+SPV_INTEL_arbitrary_precision_integers"


class CompileError(RuntimeError):
    """DPC++ is missing, or it refused the source."""


def fetched_prefix() -> Path:
    """Where `python -m dpreduce fetch-compiler` puts DPC++."""
    return platformdirs.user_data_path("dpreduce") / "toolchain"


def find_icpx() -> Path:
    chosen = os.environ.get("DPREDUCE_ICPX")
    candidates = [chosen] if chosen else ["icpx", str(fetched_prefix() / "bin/icpx")]
    for found in filter(None, map(shutil.which, candidates)):
        return Path(found).resolve()
    cause = f"DPREDUCE_ICPX={chosen} is not a program" if chosen else "icpx is not on PATH"
    raise CompileError(
        f"dpreduce needs Intel's DPC++ compiler, and {cause}. If dpreduce is installed, run "
        "`python -m dpreduce fetch-compiler`. To build it, run `make toolchain` in a checkout or "
        "install oneAPI 2025.3, then set DPREDUCE_ICPX to the path of icpx."
    )


def _run(*command: str | Path) -> None:
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        raise CompileError(f"{Path(command[0]).name} failed:\n{result.stderr}")


def compile_kernels(icpx: Path, source: Path, options: Sequence[str]) -> dict[str, bytes]:
    """The module of each kernel in `source`, by the kernel's name."""
    tools = icpx.parent / "compiler"
    modules = {}
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        _run(icpx, *FLAGS, *options, source, "-o", folder / "all.bc")
        split = ("-split=kernel", "-emit-only-kernels-as-entry-points", "-symbols", "-O2")
        _run(tools / "sycl-post-link", *split, "-o", folder / "kernel.table", folder / "all.bc")
        for symbols in folder.glob("kernel_*.sym"):
            name = symbols.read_text().strip().removeprefix(ENTRY_PREFIX)
            code, module = symbols.with_suffix(".bc"), symbols.with_suffix(".spv")
            _run(tools / "llvm-spirv", _EXTENSIONS, code, "-o", module)
            modules[name] = module.read_bytes()
            if missing := _spirv.unresolved_imports(modules[name]):
                raise CompileError(
                    f"{name} calls {', '.join(missing)}, but no device library is linked. "
                    "Use the functions in namespace sycl instead of <cmath>, <complex> or assert."
                )
    return modules
