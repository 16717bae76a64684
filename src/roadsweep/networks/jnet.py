"""J-Net (Kocić et al., 2019)."""

from collections.abc import Iterable
from typing import Any, cast

import torch
from torch import Tensor
from torch.nn import functional

from roadsweep.networks.jnet_winograd import winograd_conv2d
from roadsweep.networks.steering_cnn import Stage, SteeringCnn
from roadsweep.networks.steering_layers import require_size

STAGES = (Stage(16, 3, pool=2), Stage(32, 5, pool=2), Stage(64, 3, pool=2))
PIXELS_PER_THREAD = 66_000  # in a slice of the batch, so that Winograd's large temporaries stay small


class JNet(SteeringCnn):
    """Three pooled convolutions and two dense layers. Each ReLU follows its pool, which gives the same for less."""

    def __init__(self, height: int = 66, width: int = 200, frames: int = 1) -> None:
        require_size("J-Net", height, width, frames, smallest=8)
        super().__init__(STAGES, (10,), height, width, frames)

    def forward(self, frames: Tensor) -> Tensor:
        """Frames (N, T, 3, H, W) in [0, 1] → angles (N,)."""
        if self.training and frames.is_cpu and not torch.is_autocast_enabled("cpu"):
            samples = max(1, PIXELS_PER_THREAD * torch.get_num_threads() // frames.shape[3:].numel())
            return self.head(torch.cat([self._with_fewer_products(part) for part in frames.split(samples)]))
        maps = self.input_maps(frames)
        for convolution in self.convolutions:
            maps = functional.max_pool2d(convolution(maps), 2).relu_()
        return self.head(maps)

    def _with_fewer_products(self, frames: Tensor) -> Tensor:
        """The same maps, for a CPU in float32, where multiplication takes most of the time."""
        maps = self.input_maps(frames)
        for layer in cast(Iterable[Any], self.convolutions):
            convolve = functional.conv2d if layer is self.convolutions[0] else winograd_conv2d  # 3 channels are too few
            pooled = functional.max_pool2d(convolve(maps, layer.weight, padding=layer.padding), 2)
            maps = pooled.add_(layer.bias[:, None, None]).relu_()
        return maps
