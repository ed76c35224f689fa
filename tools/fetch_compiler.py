"""Installs DPC++ from conda-forge into a folder of its own."""

import argparse
import asyncio
import platform
import sys
from pathlib import Path

import rattler

PACKAGE = "dpcpp_impl_linux-64=2025.3"


async def install(prefix: Path) -> None:
    system = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], [PACKAGE], virtual_packages=system)
    await rattler.install(records, target_prefix=prefix.resolve())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefix", type=Path)
    prefix = parser.parse_args().prefix
    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        sys.exit("DPC++ is packaged for x86-64 Linux only")
    asyncio.run(install(prefix))
