"""Plans GroupNorm, and its backward pass."""

from .backward import plan_backward
from .forward import plan_group_norm
from .problem import ACTIVATIONS, Parameter, Problem

__all__ = ["ACTIVATIONS", "Parameter", "Problem", "plan_backward", "plan_group_norm"]
