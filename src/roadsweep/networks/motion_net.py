"""Steering from how the scene moves between frames."""

import itertools
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from roadsweep.errors import ShapeError
from roadsweep.networks.steering_layers import AngleHead, require_size

CELL = 8  # input pixels a side of one flow vector
SCALES = (1, 2, 4)  # a coarser copy of the frames sees faster motion
DAMPING = 1e-5  # a cell with less gradient energy than this reads as still


def block_means(maps: Tensor, size: int) -> Tensor:
    """`F.avg_pool2d(maps, size)`, which a CPU computes a pixel at a time. Whole rows add up in its vector units."""
    if size == 1:
        return maps
    rows = maps[..., : maps.shape[-2] // size * size, :].unflatten(-2, (-1, size)).mean(-2)
    return F.avg_pool2d(rows, (1, size))


def cell_flow(grey: Tensor, cell: int) -> Tensor:
    """Lucas and Kanade's optical flow between neighbouring frames (N, T, H, W), in pixels a frame.

    Gives (N, 3 (T − 1), H / cell, W / cell): the rightward flows, the downward flows, and how much texture each had.
    """
    middle = F.pad((grey[:, 1:] + grey[:, :-1]) / 2, (1, 1, 1, 1), mode="replicate")
    dx = (middle[..., 1:-1, 2:] - middle[..., 1:-1, :-2]) / 2
    dy = (middle[..., 2:, 1:-1] - middle[..., :-2, 1:-1]) / 2
    dt = grey[:, 1:] - grey[:, :-1]
    xx = block_means(dx * dx, cell) + DAMPING
    yy = block_means(dy * dy, cell) + DAMPING
    xy = block_means(dx * dy, cell)
    xt = block_means(dx * dt, cell)
    yt = block_means(dy * dt, cell)
    determinant = xx * yy - xy * xy
    texture = (xx / DAMPING).log() / 4
    rightward = (xy * yt - yy * xt) / determinant
    downward = (xy * xt - xx * yt) / determinant
    return torch.cat([rightward, downward, texture], 1)


class MotionNet(nn.Module):
    """Frames (N, T, 3, H, W) in [0, 1] → angles (N,), through a fixed optical flow and a small CNN.

    The CNN never sees the pictures, so it cannot learn the training drives by heart.
    """

    def __init__(
        self,
        height: int = 96,
        width: int = 160,
        frames: int = 6,
        maps: int = 32,
        layers: int = 3,
        targets: Sequence[str] = ("angle",),
        inputs: Sequence[str] = (),
    ) -> None:
        super().__init__()
        require_size("MotionNet", height, width, frames, smallest=CELL)
        if frames < 2:
            raise ShapeError("MotionNet needs at least two frames. Raise model.frames.")
        widths = [3 * len(SCALES) * (frames - 1) + 2, *[maps] * layers]
        self.body = nn.Sequential()
        for depth, (before, after) in enumerate(itertools.pairwise(widths)):
            convolution = nn.Conv2d(before, after, 3, stride=1 + (depth == 1), padding=1, bias=False)
            self.body.extend([convolution, nn.BatchNorm2d(after), nn.ReLU()])
        self.head = AngleHead(maps, maps, targets=targets, inputs=inputs)

    def forward(self, frames: Tensor, speed: Tensor | None = None) -> Tensor:
        """Frames (N, T, 3, H, W) in [0, 1] → angles (N,), or as `AngleHead` says with other targets or inputs."""
        with torch.autocast(frames.device.type, enabled=False):  # gradients of a hundredth of a grey level matter
            red, green, blue = frames.unbind(2)
            grey = (red + green + blue) / 3
            flow = torch.cat([cell_flow(block_means(grey, scale), CELL // scale) for scale in SCALES], 1)
        # What a flow means depends on where in the picture it is.
        axes = (torch.linspace(-1, 1, size, device=flow.device) for size in flow.shape[2:])
        places = torch.stack(torch.meshgrid(*axes, indexing="ij")).expand(flow.shape[0], -1, -1, -1)
        maps = torch.cat([flow.clamp(-4, 4), places], 1)  # (N, 9 (T − 1) + 2, H / 8, W / 8)
        features = self.body(maps).float().mean((2, 3))  # (N, maps)
        return self.head(features, speed)
