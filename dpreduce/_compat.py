"""All that differs between the two dpctl generations, and what dpctl's wheels leave undone."""

import os
import sys
from pathlib import Path

import dpctl
import dpnp

if hasattr(dpnp, "tensor"):
    from dpnp import tensor
    from dpnp.exceptions import ExecutionPlacementError
else:
    from dpctl import tensor
    from dpctl.utils import ExecutionPlacementError

__all__ = ["ExecutionPlacementError", "register_cpu_driver", "tensor"]


def register_cpu_driver() -> None:
    """Makes the CPU device of the intel-opencl-rt wheel visible; its own .icd file is unusable.

    This adds to the system's drivers, and takes effect unless a device was already asked for.
    """
    # The wheel puts the driver in the lib folder that holds dpctl's python3.x/site-packages.
    driver = Path(dpctl.__file__).parents[3] / "libintelocl.so"
    listed = [name for name in os.environ.get("OCL_ICD_FILENAMES", "").split(os.pathsep) if name]
    from_conda = Path(sys.prefix, "conda-meta").exists()  # There the .icd file is right.
    if driver.exists() and not from_conda and all(Path(n).name != driver.name for n in listed):
        os.environ["OCL_ICD_FILENAMES"] = os.pathsep.join([*listed, str(driver)])
