"""The build's step from one SYCL source file to its SPIR-V modules."""

import argparse
import shutil
import sys
import types
from pathlib import Path

# Reach the package's compiler module without its __init__, which needs what is being built.
sys.modules["dpreduce"] = types.ModuleType("dpreduce")
sys.modules["dpreduce"].__path__ = [str(Path(__file__).parents[1] / "dpreduce")]

from dpreduce._compiler import CompileError, compile_kernels, find_icpx


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("folder", type=Path, help="is replaced by one that holds the modules")
    parser.add_argument("options", nargs=argparse.REMAINDER, help="for icpx")
    arguments = parser.parse_args()
    try:
        modules = compile_kernels(find_icpx(), arguments.source, arguments.options)
    except CompileError as error:
        sys.exit(str(error))
    shutil.rmtree(arguments.folder, ignore_errors=True)
    arguments.folder.mkdir(parents=True)
    for name, module in modules.items():
        (arguments.folder / f"{name}.spv").write_bytes(module)


if __name__ == "__main__":
    main()
