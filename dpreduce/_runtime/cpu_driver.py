"""Sets up Intel's OpenCL CPU driver, which takes effect unless a device was already asked for."""

import os
import sys
from pathlib import Path

import dpctl

LAYER = Path(__file__).with_name("libdpreduce_in_order.so")


def _add_to_list(variable: str, library: Path) -> None:
    listed = [name for name in os.environ.get(variable, "").split(os.pathsep) if name]
    if all(Path(name).name != library.name for name in listed):
        os.environ[variable] = os.pathsep.join([*listed, str(library)])


def list_cpu_driver() -> None:
    """Makes it visible if it came as a wheel, whose .icd file is unusable."""
    # The wheel puts the driver in the lib folder that holds dpctl's python3.x/site-packages.
    driver = Path(dpctl.__file__).parents[3] / "libintelocl.so"
    from_conda = Path(sys.prefix, "conda-meta").exists()  # There the .icd file is right.
    if driver.exists() and not from_conda:
        _add_to_list("OCL_ICD_FILENAMES", driver)


def prepare_cpu_driver() -> None:
    """Makes it visible, and safe for threads."""
    list_cpu_driver()
    _add_to_list("OPENCL_LAYERS", LAYER)
