"""What the three steering networks share: their input, their initial weights and their dense layers."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from roadsweep.errors import ShapeError


class Stage(NamedTuple):
    """A square convolution and the max-pool that follows it."""

    maps: int
    kernel: int
    stride: int = 1
    pool: int = 1


def convolutions(stages: Sequence[Stage], channels: int, height: int, width: int) -> tuple[nn.ModuleList, int]:
    """Build the stages' convolutions, and count the features that leave the last stage.

    They are unpadded, as published, except along an axis that is too short for that.
    """

    def remaining(length: int, padded: bool) -> int:
        for stage in stages:
            length = ((length - (1 if padded else stage.kernel)) // stage.stride + 1) // stage.pool
        return length

    pad_rows, pad_columns = remaining(height, False) < 1, remaining(width, False) < 1
    layers = nn.ModuleList()
    for stage in stages:
        padding = (pad_rows * (stage.kernel // 2), pad_columns * (stage.kernel // 2))
        layers.append(nn.Conv2d(channels, stage.maps, stage.kernel, stage.stride, padding))
        channels = stage.maps
    return layers, channels * remaining(height, pad_rows) * remaining(width, pad_columns)


def require_size(network: str, height: int, width: int, frames: int, smallest: int) -> None:
    if min(height, width) < smallest or frames < 1:
        raise ShapeError(
            f"{network} needs at least 1 frame of {smallest}×{smallest} pixels, not {frames} of {height}×{width}."
        )


def centred(frames: Tensor) -> Tensor:
    """From [0, 1] to [−1, 1]."""
    return frames.mul(2).sub_(1)


def stacked(frames: Tensor) -> Tensor:
    """(N, T, 3, H, W) → (N, 3T, H, W), stored channels-last."""
    return frames.permute(0, 3, 4, 1, 2).flatten(3).contiguous().permute(0, 3, 1, 2)


def initialise(network: nn.Module) -> None:
    """Keras's defaults: Glorot weights and zero biases, so that no ReLU starts out silent."""
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d | nn.Conv3d | nn.Linear):
            nn.init.xavier_uniform_(layer.weight)
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)


class AngleHead(nn.Module):
    """Dense layers with ReLU, dropout, and one linear output."""

    def __init__(self, *sizes: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.hidden = nn.ModuleList(nn.Linear(*pair) for pair in itertools.pairwise(sizes))
        self.dropout = nn.Dropout(dropout)
        self.output = nn.Linear(sizes[-1], 1)

    def forward(self, maps: Tensor) -> Tensor:
        features = maps.flatten(1).float()
        with torch.autocast(features.device.type, enabled=False):  # bfloat16 would round angles to 3 digits
            for layer in self.hidden:
                features = layer(features).relu()
            return self.output(self.dropout(features)).squeeze(1)
