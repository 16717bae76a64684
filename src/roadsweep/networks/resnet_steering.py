"""Steering from one frame, through an ImageNet encoder."""

import torch
from torch import Tensor, nn

from roadsweep.networks.pretrained import PretrainedEncoder
from roadsweep.networks.steering_layers import AngleHead


class ResnetSteering(nn.Module):
    """Frames (N, T, 3, H, W) in [0, 1] → angles (N,), from the last frame alone."""

    def __init__(self, encoder: str = "resnet18.a1_in1k", pretrained: bool = True) -> None:
        super().__init__()
        self.encoder = PretrainedEncoder(encoder, pretrained).to(memory_format=torch.channels_last)
        self.head = AngleHead(self.encoder.channels[-1])
        nn.init.normal_(self.head.output.weight, std=1e-3)  # large first errors would wash out the pretrained weights
        nn.init.zeros_(self.head.output.bias)

    def forward(self, frames: Tensor) -> Tensor:
        return self.head(self.encoder(frames[:, -1])[-1].float().mean((2, 3)))
