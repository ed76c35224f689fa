"""Installs DPC++ from conda-forge into a folder of its own.

The Makefile runs this file as a script, before the package is built; so it imports none of that.
"""

import asyncio
import os
import platform
import sys
from pathlib import Path
from typing import NoReturn

PACKAGE = "dpcpp_impl_linux-64=2025.3"


def fetch_compiler(prefix: Path) -> NoReturn:
    """Ends the process: rattler's threads now and then crash an interpreter that shuts down."""
    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        sys.exit("DPC++ is packaged for x86-64 Linux only")
    import rattler  # Slow to import, and needed for nothing else.

    async def install() -> None:
        system = rattler.VirtualPackage.detect()
        records = await rattler.solve(["conda-forge"], [PACKAGE], virtual_packages=system)
        await rattler.install(records, target_prefix=prefix.resolve())

    asyncio.run(install())
    print(f"DPC++ is in {prefix}", flush=True)
    os._exit(0)


if __name__ == "__main__":
    fetch_compiler(Path(sys.argv[1]))
