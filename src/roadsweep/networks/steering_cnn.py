"""The frame that PilotNet and J-Net share: a stack of convolutions, then dense layers."""

from collections.abc import Sequence
from typing import NamedTuple

from torch import Tensor, nn

from roadsweep.networks.steering_layers import AngleHead, initialise


class Stage(NamedTuple):
    """A square convolution and the max-pool that follows it."""

    maps: int
    kernel: int
    stride: int = 1
    pool: int = 1


class Axis(NamedTuple):
    """How the stages fit the image's height or its width."""

    padded: bool
    pixels_read: int
    outputs: int


def fit_axis(stages: Sequence[Stage], pixels: int) -> Axis:
    """The convolutions are unpadded, as published, unless the axis is too short for that."""
    reach = stride = 1  # of one final output, in pixels
    padded_outputs = pixels
    for stage in stages:
        reach += stride * (stage.kernel - 1 + stage.stride * (stage.pool - 1))
        stride *= stage.stride * stage.pool
        padded_outputs = ((padded_outputs - 1) // stage.stride + 1) // stage.pool
    if pixels < reach:
        return Axis(padded=True, pixels_read=pixels, outputs=padded_outputs)
    moves = (pixels - reach) // stride
    return Axis(padded=False, pixels_read=reach + moves * stride, outputs=moves + 1)


class SteeringCnn(nn.Module):
    """Several frames enter as extra channels."""

    def __init__(self, stages: Sequence[Stage], dense: Sequence[int], height: int, width: int, frames: int) -> None:
        super().__init__()
        self.rows, self.columns = fit_axis(stages, height), fit_axis(stages, width)
        self.convolutions = nn.ModuleList()
        channels = 3 * frames
        for stage in stages:
            padding = (self.rows.padded * (stage.kernel // 2), self.columns.padded * (stage.kernel // 2))
            self.convolutions.append(nn.Conv2d(channels, stage.maps, stage.kernel, stage.stride, padding))
            channels = stage.maps
        self.head = AngleHead(channels * self.rows.outputs * self.columns.outputs, *dense)
        initialise(self, self.head)

    def input_maps(self, frames: Tensor) -> Tensor:
        """(N, T, 3, H, W) in [0, 1] → channels-last maps in [−1, 1], less the edges that strides and pools discard."""
        read = frames[..., : self.rows.pixels_read, : self.columns.pixels_read]
        return read.permute(0, 3, 4, 1, 2).flatten(3).mul(2).sub_(1).contiguous().permute(0, 3, 1, 2)
