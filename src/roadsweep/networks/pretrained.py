"""ImageNet encoders from timm."""

from typing import Any

import torch
from torch import Tensor, nn

from roadsweep.errors import ConfigError, require_extra
from roadsweep.networks.convolution import adopt_convolutions


class PretrainedEncoder(nn.Module):
    """Images (N, 3, H, W) in [0, 1] → feature maps, finest first, of `channels` channels at `strides`.

    `name` is timm's: `resnet18.a1_in1k`, or `local-dir:FOLDER` for a copy of a model's config.json and weights.
    """

    mean: Tensor
    std: Tensor

    def __init__(self, name: str, pretrained: bool = True) -> None:
        super().__init__()
        require_extra("pretrained", "timm")
        import timm

        try:
            body: Any = timm.create_model(name, pretrained=pretrained, features_only=True)
        except OSError as error:
            raise ConfigError(
                f"Cannot fetch the encoder {name}: {error}\n"
                "Without a connection, copy its config.json and weights to a folder and name it as local-dir:FOLDER."
            ) from error
        except (RuntimeError, ValueError) as error:
            raise ConfigError(
                f"Cannot build the encoder {name}: {error}\n"
                "Name one of timm.list_models(pretrained=True), such as resnet18.a1_in1k."
            ) from error
        adopt_convolutions(body)
        self.body = body
        self.channels: list[int] = body.feature_info.channels()
        self.strides: list[int] = body.feature_info.reduction()
        for statistic in ("mean", "std"):
            self.register_buffer(statistic, torch.tensor(body.pretrained_cfg[statistic]).view(3, 1, 1))

    def forward(self, images: Tensor) -> list[Tensor]:
        return self.body((images - self.mean) / self.std)
