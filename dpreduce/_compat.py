"""All that differs between the two dpctl generations."""

import dpnp

if hasattr(dpnp, "tensor"):
    from dpnp import tensor
    from dpnp.exceptions import ExecutionPlacementError
else:
    from dpctl import tensor
    from dpctl.utils import ExecutionPlacementError

__all__ = ["ExecutionPlacementError", "tensor"]
