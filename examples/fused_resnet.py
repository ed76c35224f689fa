"""Fuses what lies between the convolutions of diffusers' ResNet blocks into their GroupNorms."""

from typing import Any

import torch
from diffusers.models.resnet import ResnetBlock2D
from torch import Tensor, nn

import dpreduce.torch as drt


class ScaledGroupNorm(drt.GroupNorm):
    """norm(x) * (1 + scale) + shift, as a weight and a bias for each sample."""

    def forward(self, x: Tensor, scale_and_shift: Tensor) -> Tensor:  # type: ignore[override]
        scale, shift = scale_and_shift.chunk(2, dim=1)
        weight = torch.addcmul(self.weight, self.weight, scale)
        bias = torch.addcmul(self.bias + shift, self.bias, scale)
        return drt.group_norm(x, self.num_groups, weight, bias, self.eps, activation="silu")


class FusedResnetBlock2D(ResnetBlock2D):  # type: ignore[misc]
    """Both of its norms end in SiLU."""

    def forward(self, x: Tensor, temb: Tensor | None, *_: Any, **__: Any) -> Tensor:
        hidden = self.norm1(x)
        if resample := self.upsample or self.downsample:
            x, hidden = resample(x), resample(hidden)
        hidden = self.conv1(hidden)

        if self.time_emb_proj is not None:
            temb = self.time_emb_proj(temb if self.skip_time_act else self.nonlinearity(temb))
        if self.time_embedding_norm == "scale_shift":
            hidden = self.norm2(hidden, temb)
        else:
            hidden = self.norm2(hidden, pre_bias=temb)

        hidden = self.conv2(self.dropout(hidden))
        shortcut = x if self.conv_shortcut is None else self.conv_shortcut(x)
        return (shortcut + hidden) / self.output_scale_factor


def fuse(model: nn.Module) -> nn.Module:
    """In place, for a UNet or a VAE of diffusers'. The state dict stays the same."""
    for module in list(drt.patch(model).modules()):
        if type(module) is ResnetBlock2D and type(module.nonlinearity) is nn.SiLU:
            module.__class__ = FusedResnetBlock2D
            module.norm1.activation = module.norm2.activation = "silu"
            if module.time_embedding_norm == "scale_shift":
                module.norm2.__class__ = ScaledGroupNorm
        last_norm = getattr(module, "conv_norm_out", None)
        if isinstance(last_norm, drt.GroupNorm) and type(module.conv_act) is nn.SiLU:
            last_norm.activation, module.conv_act = "silu", nn.Identity()
    return model
