"""PilotNet (Bojarski et al., 2016)."""

from torch import Tensor

from roadsweep.networks.steering_cnn import Stage, SteeringCnn
from roadsweep.networks.steering_layers import require_size

STAGES = (Stage(24, 5, stride=2), Stage(36, 5, stride=2), Stage(48, 5, stride=2), Stage(64, 3), Stage(64, 3))


class PilotNet(SteeringCnn):
    """Five convolutions and four dense layers."""

    def __init__(self, height: int = 66, width: int = 200, frames: int = 1) -> None:
        require_size("PilotNet", height, width, frames, smallest=1)
        super().__init__(STAGES, (100, 50, 10), height, width, frames)

    def forward(self, frames: Tensor) -> Tensor:
        """Frames (N, T, 3, H, W) in [0, 1] → angles (N,)."""
        maps = self.input_maps(frames)
        for convolution in self.convolutions:
            maps = convolution(maps).relu_()
        return self.head(maps)
