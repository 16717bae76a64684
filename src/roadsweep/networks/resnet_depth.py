"""A depth network that starts from an ImageNet encoder."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from roadsweep.errors import ConfigError
from roadsweep.networks.disparity_decoder import MAX_DISPARITY, DisparityDecoder, DisparityHead, check_size
from roadsweep.networks.pretrained import PretrainedEncoder

STRIDES = [2, 4, 8, 16, 32]


class ResnetDepth(nn.Module):
    """Left images (N, 3, H, W) in [0, 1] → four disparities (N, 2, h, w), finest first.

    Height and width are multiples of 32. `widths` are the decoder's at 1/2, 1/4, 1/8 and 1/16 of that size: it stops at
    a half, and the finest disparity is interpolated. Predictions start near `initial_disparity`.
    """

    def __init__(
        self,
        encoder: str = "resnet18.a1_in1k",
        pretrained: bool = True,
        widths: Sequence[int] = (16, 32, 64, 128),
        initial_disparity: float = 0.03,
    ) -> None:
        super().__init__()
        if len(widths) != 4 or min(widths) < 1:
            raise ConfigError(f"model.widths is {list(widths)}. Give four positive numbers of channels, finest first.")
        if not 0 < initial_disparity < MAX_DISPARITY:
            raise ConfigError(f"model.initial_disparity is {initial_disparity}. Set it between 0 and {MAX_DISPARITY}.")
        self.encoder = PretrainedEncoder(encoder, pretrained)
        if self.encoder.strides != STRIDES:
            raise ConfigError(
                f"{encoder} has features at strides {self.encoder.strides}, and the decoder needs {STRIDES}. "
                "Set model.encoder to a ResNet, RegNet, MobileNet or EfficientNet."
            )
        self.decoder = DisparityDecoder(self.encoder.channels, widths, heads=3)
        for layer in self.decoder.modules():
            if isinstance(layer, DisparityHead):
                layer.start_near(initial_disparity)
        self.to(memory_format=torch.channels_last)

    def forward(self, images: Tensor) -> list[Tensor]:
        check_size(self, images, multiple=STRIDES[-1])
        disparities = self.decoder(self.encoder(images.contiguous(memory_format=torch.channels_last)))
        return [F.interpolate(disparities[0], scale_factor=2.0, mode="bilinear"), *disparities]
