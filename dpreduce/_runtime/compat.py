"""All that differs between the two dpctl generations."""

import dpnp

COMPILER_FLAGS: tuple[str, ...]

if hasattr(dpnp, "tensor"):
    from dpnp import tensor
    from dpnp.exceptions import ExecutionPlacementError

    COMPILER_FLAGS = ()
else:
    from dpctl import tensor
    from dpctl.utils import ExecutionPlacementError

    # This runtime's compiler would link device libraries that its wheel does not have.
    COMPILER_FLAGS = ("-fno-sycl-device-lib=all",)

__all__ = ["COMPILER_FLAGS", "ExecutionPlacementError", "tensor"]
