"""A small CNN that steers by the road's markings and edges alone."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from roadsweep.errors import ShapeError
from roadsweep.networks.steering_layers import AngleHead, require_size

_DARKEST = 0.02  # added before the logarithm, so that noise in black pixels stays small
_ANGLE_SCALE = 0.1  # radians; a usual angle, so that the layers before it work near 1


class LaneNet(nn.Module):
    """Frames (N, 1, 3, H, W) in [0, 1] → angles (N,), from the contrast between neighbouring columns.

    It ignores `margins`, the shares of the width on each side of its top and its bottom row. Redrawing a frame smears
    those pixels, and a network that could see them would steer by the smear.
    """

    scales: Tensor  # of each target
    window: Tensor  # (H, W - 2): 1 where a contrast is used

    def __init__(
        self,
        height: int = 32,
        width: int = 96,
        frames: int = 1,
        maps: int = 16,
        margins: Sequence[float] = (0.15, 0.35),
        targets: Sequence[str] = ("angle",),
        inputs: Sequence[str] = (),
    ) -> None:
        super().__init__()
        require_size("LaneNet", height, width, frames, smallest=8)
        top, bottom = margins
        if not 0 <= top <= bottom < 0.5:
            raise ShapeError("model.margins are two shares of the width below 0.5, for the top and the bottom row.")
        from_middle = ((torch.arange(width) + 0.5) / width - 0.5).abs()
        inside = from_middle < 0.5 - torch.linspace(top, bottom, height)[:, None]
        self.register_buffer("window", (inside[:, 2:] & inside[:, :-2]).float(), persistent=False)

        self.body = nn.Sequential()
        for before, after, stride in (
            (3 * frames, maps, (2, 2)),
            (maps, 2 * maps, (2, 2)),
            (2 * maps, 2 * maps, (2, 1)),
        ):
            convolution = nn.Conv2d(before, after, 3, stride, padding=1, bias=False)
            self.body.extend([convolution, nn.BatchNorm2d(after), nn.ReLU()])
        self.head = AngleHead(2 * maps * -(-height // 8) * -(-(width - 2) // 4), 64, targets=targets, inputs=inputs)
        scales = [_ANGLE_SCALE if target == "angle" else 1.0 for target in targets]
        self.register_buffer("scales", torch.tensor(scales), persistent=False)

    def forward(self, frames: Tensor, speed: Tensor | None = None) -> Tensor:
        """Frames (N, T, 3, H, W) in [0, 1] → angles (N,), or as `AngleHead` says with other targets or inputs."""
        # Differences of logarithms are the same in sun and in shade, and the bands of shadows have none.
        brightness = (frames.flatten(1, 2) + _DARKEST).log()
        contrast = (brightness[..., 2:] - brightness[..., :-2]) * self.window  # (N, 3 T, H, W - 2)
        power = contrast.square().mean((1, 2, 3), keepdim=True) / self.window.mean()
        maps = (contrast * (power + 1e-5).rsqrt()).contiguous(memory_format=torch.channels_last)
        return self.head(self.body(maps), speed) * self.scales
