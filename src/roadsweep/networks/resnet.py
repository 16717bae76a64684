"""Steering and depth networks that start from a pretrained encoder: a ResNet, or any other of timm's."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from roadsweep.errors import ConfigError
from roadsweep.networks.disparity_decoder import (
    DisparityDecoder,
    DisparityHead,
    check_initial_disparity,
    check_size,
    start_near,
)
from roadsweep.networks.pretrained import PretrainedEncoder, resized
from roadsweep.networks.steering_layers import AngleHead

STRIDES = [2, 4, 8, 16, 32]  # at which the depth decoder takes features


class ResnetSteering(nn.Module):
    """The mean of the encoder's deepest features, and one linear layer. For its arguments, see `PretrainedEncoder`."""

    def __init__(
        self,
        encoder: str = "resnet18.a1_in1k",
        pretrained: bool = True,
        encoder_args: Mapping[str, Any] | None = None,
        targets: Sequence[str] = ("angle",),
        inputs: Sequence[str] = (),
    ) -> None:
        super().__init__()
        self.encoder = PretrainedEncoder(encoder, pretrained, encoder_args).to(memory_format=torch.channels_last)
        self.head = AngleHead(self.encoder.channels[-1], targets=targets, inputs=inputs)
        nn.init.normal_(self.head.output.weight, std=1e-3)  # large first errors would wash out the pretrained weights
        nn.init.zeros_(self.head.output.bias)

    def forward(self, frames: Tensor, speed: Tensor | None = None) -> Tensor:
        """Frames (N, T, 3, H, W) in [0, 1] → angles (N,), from the last frame alone. See also `AngleHead`."""
        deepest = self.encoder(frames[:, -1])[-1]  # (N, C, h, w)
        return self.head(deepest.float().mean((2, 3)), speed)


class ResnetDepth(nn.Module):
    """Left images (N, 3, H, W) in [0, 1] → four disparities (N, 2, h, w), finest first.

    Height and width are multiples of 32. `widths` are the decoder's at 1/2, 1/4, 1/8 and 1/16 of that size: it stops at
    a half, and the finest disparity is interpolated. Predictions start near `initial_disparity`.

    The encoder's deepest feature map enters at 1/32, the one before at 1/16, and so on while there are any. Maps of
    other sizes are interpolated, such as a vision transformer's, which are all at its patch size.
    """

    def __init__(
        self,
        encoder: str = "resnet18.a1_in1k",
        pretrained: bool = True,
        widths: Sequence[int] = (16, 32, 64, 128),
        initial_disparity: float = 0.03,
        encoder_args: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__()
        if len(widths) != 4 or min(widths) < 1:
            raise ConfigError(f"model.widths is {list(widths)}. Give four positive numbers of channels, finest first.")
        check_initial_disparity(initial_disparity)
        self.encoder = PretrainedEncoder(encoder, pretrained, encoder_args)
        self.decoder = DisparityDecoder(self.encoder.channels[-len(STRIDES) :], widths, heads=3)
        for layer in self.decoder.modules():
            if isinstance(layer, DisparityHead):
                start_near(layer, initial_disparity)
        self.to(memory_format=torch.channels_last)

    def forward(self, images: Tensor) -> list[Tensor]:
        """Images (N, 3, H, W) → disparities (N, 2, h, w) at 1, 1/2, 1/4 and 1/8 of that size."""
        check_size(self, images, multiple=STRIDES[-1])
        height, width = images.shape[2:]
        features = self.encoder(images.contiguous(memory_format=torch.channels_last))[-len(STRIDES) :]
        pyramid = [
            resized(maps, (height // stride, width // stride))
            for maps, stride in zip(features, STRIDES[-len(features) :], strict=True)
        ]
        disparities = self.decoder(pyramid)
        return [F.interpolate(disparities[0], scale_factor=2.0, mode="bilinear"), *disparities]
