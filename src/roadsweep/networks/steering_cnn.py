"""PilotNet and J-Net, each a stack of convolutions, then dense layers."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from roadsweep.networks.kernels import winograd
from roadsweep.networks.steering_layers import AngleHead, initialise, require_size

PIXELS_PER_THREAD = 66_000  # in a slice of J-Net's batch, so that Winograd's large temporaries stay small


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
    """The layers of `stages`, then hidden layers of `dense` units. Several frames enter as extra channels."""

    def __init__(
        self,
        stages: Sequence[Stage],
        dense: Sequence[int],
        height: int,
        width: int,
        frames: int,
        targets: Sequence[str],
        inputs: Sequence[str],
    ) -> None:
        super().__init__()
        self.rows, self.columns = fit_axis(stages, height), fit_axis(stages, width)
        self.convolutions = nn.ModuleList()
        channels = 3 * frames
        for stage in stages:
            padding = (self.rows.padded * (stage.kernel // 2), self.columns.padded * (stage.kernel // 2))
            self.convolutions.append(nn.Conv2d(channels, stage.maps, stage.kernel, stage.stride, padding))
            channels = stage.maps
        self.head = AngleHead(
            channels * self.rows.outputs * self.columns.outputs, *dense, targets=targets, inputs=inputs
        )
        initialise(self, self.head)

    def input_maps(self, frames: Tensor) -> Tensor:
        """(N, T, 3, H, W) in [0, 1] → channels-last maps in [−1, 1], less the edges that strides and pools discard."""
        read = frames[..., : self.rows.pixels_read, : self.columns.pixels_read]
        pixels = read.permute(0, 3, 4, 1, 2).flatten(3)  # (N, H, W, 3 T)
        return pixels.mul(2).sub_(1).contiguous().permute(0, 3, 1, 2)


class PilotNet(SteeringCnn):
    """Five convolutions and four dense layers (Bojarski et al., 2016)."""

    STAGES = (
        Stage(24, 5, stride=2),  # 66×200 → 31×98
        Stage(36, 5, stride=2),  # 14×47
        Stage(48, 5, stride=2),  # 5×22
        Stage(64, 3),  # 3×20
        Stage(64, 3),  # 1×18
    )

    def __init__(
        self,
        height: int = 66,
        width: int = 200,
        frames: int = 1,
        targets: Sequence[str] = ("angle",),
        inputs: Sequence[str] = (),
    ) -> None:
        require_size("PilotNet", height, width, frames, smallest=1)
        super().__init__(self.STAGES, (100, 50, 10), height, width, frames, targets, inputs)

    def forward(self, frames: Tensor, speed: Tensor | None = None) -> Tensor:
        """Frames (N, T, 3, H, W) in [0, 1] → angles (N,), or as `AngleHead` says with other targets or inputs."""
        maps = self.input_maps(frames)
        for convolution in self.convolutions:
            maps = convolution(maps).relu_()
        return self.head(maps, speed)


class JNet(SteeringCnn):
    """Three pooled convolutions and two dense layers (Kocić et al., 2019).

    Each ReLU follows its pool, which gives the same for less.
    """

    STAGES = (
        Stage(16, 3, pool=2),  # 66×200 → 32×99
        Stage(32, 5, pool=2),  # 14×47
        Stage(64, 3, pool=2),  # 6×22
    )

    def __init__(
        self,
        height: int = 66,
        width: int = 200,
        frames: int = 1,
        targets: Sequence[str] = ("angle",),
        inputs: Sequence[str] = (),
    ) -> None:
        require_size("J-Net", height, width, frames, smallest=8)
        super().__init__(self.STAGES, (10,), height, width, frames, targets, inputs)

    def forward(self, frames: Tensor, speed: Tensor | None = None) -> Tensor:
        """Frames (N, T, 3, H, W) in [0, 1] → angles (N,), or as `AngleHead` says with other targets or inputs."""
        if self.training and frames.is_cpu and not torch.is_autocast_enabled("cpu"):
            samples = max(1, PIXELS_PER_THREAD * torch.get_num_threads() // frames.shape[3:].numel())
            parts = [self._with_fewer_products(part) for part in frames.split(samples)]
            return self.head(torch.cat(parts), speed)
        maps = self.input_maps(frames)
        for convolution in self.convolutions:
            maps = functional.max_pool2d(convolution(maps), 2).relu_()
        return self.head(maps, speed)

    def _with_fewer_products(self, frames: Tensor) -> Tensor:
        """The same maps, for a CPU in float32, where multiplication takes most of the time."""
        maps = self.input_maps(frames)
        for layer in cast(Iterable[Any], self.convolutions):
            first = layer is self.convolutions[0]  # its 3 channels are too few to repay Winograd's transforms
            convolve = functional.conv2d if first else winograd.convolve_narrow
            pooled = functional.max_pool2d(convolve(maps, layer.weight, padding=layer.padding), 2)
            maps = pooled.add_(layer.bias[:, None, None]).relu_()
        return maps
