"""PilotNet (Bojarski et al., 2016)."""

from torch import Tensor, nn

from roadsweep.networks.steering_layers import (
    AngleHead,
    Stage,
    centred,
    convolutions,
    initialise,
    require_size,
    stacked,
)

STAGES = (Stage(24, 5, stride=2), Stage(36, 5, stride=2), Stage(48, 5, stride=2), Stage(64, 3), Stage(64, 3))


class PilotNet(nn.Module):
    """Five convolutions and four dense layers. Several frames enter as extra channels."""

    def __init__(self, height: int = 66, width: int = 200, frames: int = 1) -> None:
        super().__init__()
        require_size("PilotNet", height, width, frames, smallest=1)
        self.convolutions, features = convolutions(STAGES, 3 * frames, height, width)
        self.head = AngleHead(features, 100, 50, 10)
        initialise(self)

    def forward(self, frames: Tensor) -> Tensor:
        maps = stacked(centred(frames))
        for convolution in self.convolutions:
            maps = convolution(maps).relu_()
        return self.head(maps)
