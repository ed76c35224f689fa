"""All that differs between the two dpctl generations."""

import dpnp

COMPILER_FLAGS: tuple[str, ...]

if hasattr(dpnp, "tensor"):
    from dpnp import tensor
    from dpnp.exceptions import ExecutionPlacementError

    ONEAPI_YEAR = 2026
    COMPILER_FLAGS = ()
else:
    from dpctl import tensor
    from dpctl.utils import ExecutionPlacementError

    ONEAPI_YEAR = 2025
    # This runtime's compiler would link device libraries that its wheel does not have.
    COMPILER_FLAGS = ("-fno-sycl-device-lib=all",)

__all__ = ["COMPILER_FLAGS", "ONEAPI_YEAR", "ExecutionPlacementError", "tensor"]
