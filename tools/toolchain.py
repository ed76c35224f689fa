"""Installs DPC++ from conda-forge, for the programs in C++ and the PTX build. Kernels need none.

The Makefile runs this before the package is built, so it imports nothing of that.
"""

import asyncio
import os
import platform
import shutil
import sys
from pathlib import Path
from typing import NoReturn

PACKAGE = "dpcpp_impl_linux-64=2025.3"
PREFIX = Path(__file__).parents[1] / ".toolchain"


def find_icpx() -> Path:
    wanted = os.environ.get("DPREDUCE_ICPX", str(PREFIX / "bin/icpx"))
    if found := shutil.which(wanted):
        return Path(found).resolve()
    raise FileNotFoundError(f"{wanted} is missing: run `make toolchain`, or set DPREDUCE_ICPX")


def main() -> NoReturn:
    """Ends the process: rattler's threads now and then crash an interpreter that shuts down."""
    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        sys.exit("DPC++ is packaged for x86-64 Linux only")
    import rattler  # Slow to import, and needed for nothing else.

    async def install() -> None:
        system = rattler.VirtualPackage.detect()
        records = await rattler.solve(["conda-forge"], [PACKAGE], virtual_packages=system)
        await rattler.install(records, target_prefix=PREFIX)

    asyncio.run(install())
    print(f"DPC++ is in {PREFIX}", flush=True)
    os._exit(0)


if __name__ == "__main__":
    main()
