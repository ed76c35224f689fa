"""The build's step from one SYCL source file to its SPIR-V modules."""

import argparse
import shutil
import sys
from pathlib import Path

from .bare_package import ROOT

# isort: split
from dpreduce._compile.compiler import CompileError, compile_kernels
from dpreduce._compile.packing import pack
from dpreduce._runtime.cpu_driver import list_cpu_driver


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", help="a file in sycl_src/kernels")
    parser.add_argument("variant", help="what the source takes as VARIANT")
    parser.add_argument("folder", type=Path, help="is replaced by one that holds the modules")
    arguments = parser.parse_args()
    list_cpu_driver()  # The runtime compiles only where it finds a device.
    options = [f"-I{ROOT}/sycl_src/{folder}" for folder in ("include", "kernels")]
    options += [f"-DVARIANT={arguments.variant}", "-DDPREDUCE_PARTS_OF_SYCL"]
    try:
        modules, headers = compile_kernels(f'#include "{arguments.source}"', options)
    except CompileError as error:
        sys.exit(str(error))

    folder = arguments.folder
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for name, module in modules.items():
        (folder / f"{name}.xz").write_bytes(pack(module))
    words = [path.replace(" ", r"\ ") for path in (f"{folder}.stamp:", *headers)]
    Path(f"{folder}.d").write_text(" ".join(words))


if __name__ == "__main__":
    main()
