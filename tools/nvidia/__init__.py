"""Builds the kernels for an NVIDIA GPU, and replays dpreduce's own plans there.

CUDA is no back end of dpreduce. This is a way to see the same source and the same planners work on
real parallel hardware. Only the build needs dpctl and DPC++; the rest needs CuPy and PyTorch.
"""

from ..bare_package import ROOT

# isort: split
from dpreduce._plan import device

device.LANES = 32  # A warp. The planners read this as they are imported.

ARCHIVE = ROOT / "build/ptx.zip"
"""Has the PTX of each kernel, with names in place of its switches' values."""
