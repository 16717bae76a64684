"""J-Net (Kocić et al., 2019)."""

from torch import Tensor, nn
from torch.nn import functional

from roadsweep.networks.steering_layers import (
    AngleHead,
    Stage,
    centred,
    convolutions,
    initialise,
    require_size,
    stacked,
)

STAGES = (Stage(16, 3, pool=2), Stage(32, 5, pool=2), Stage(64, 3, pool=2))


class JNet(nn.Module):
    """Three pooled convolutions and two dense layers. Several frames enter as extra channels."""

    def __init__(self, height: int = 66, width: int = 200, frames: int = 1) -> None:
        super().__init__()
        require_size("J-Net", height, width, frames, smallest=8)
        self.convolutions, features = convolutions(STAGES, 3 * frames, height, width)
        self.head = AngleHead(features, 10)
        initialise(self)

    def forward(self, frames: Tensor) -> Tensor:
        maps = stacked(centred(frames))
        for convolution in self.convolutions:
            maps = functional.max_pool2d(convolution(maps), 2).relu_()
        return self.head(maps)
