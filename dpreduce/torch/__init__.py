"""GroupNorm for PyTorch's models: with autograd, torch.compile and autocast."""

from ._modules import GroupNorm, Sequential, patch
from ._operators import group_norm

__all__ = ["GroupNorm", "Sequential", "group_norm", "patch"]
