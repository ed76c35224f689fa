"""SYCL reductions and GroupNorm for Intel GPUs, on dpctl and dpnp arrays."""

from pathlib import Path

from ._compat import register_cpu_driver
from ._group_norm import group_norm

__all__ = ["get_include", "group_norm"]

register_cpu_driver()


def get_include() -> str:
    """The folder that holds the <dpreduce/...> C++ headers."""
    return str(Path(__file__).parent / "include")
