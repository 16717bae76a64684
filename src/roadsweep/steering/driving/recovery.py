"""Augmentations that teach a network to steer back to the path, and keep it from learning that by a shortcut.

Every recorded frame is on the path, so whatever is fixed to the camera gives a redrawn offset away: the frame's edges,
darker corners, the patch where the road's grain is sharpest. None of those moves when the car really drifts.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from roadsweep.errors import ConfigError
from roadsweep.steering.driving.geometry import Geometry
from roadsweep.steering.driving.redraw import Redrawer
from roadsweep.training.augment import uniform


class Recovery(nn.Module):
    """Each window is redrawn from a random pose, and its angle becomes the one that steers back to the path.

    Poses go only so far that the smeared ends of the rows stay within `margins`, the shares of the width that the
    network ignores on each side of its top and bottom rows. A network that sees them learns to read them.
    """

    def __init__(self, margins: Sequence[float] = (0.15, 0.35)) -> None:
        super().__init__()
        self.margins = tuple(margins)

    def prepare(
        self, geometry: Geometry, rows: int, crop: tuple[float, float], max_offset: float, reach: float
    ) -> None:
        """For one data set. `reach` is how far ahead the car is to be back on the path, in metres."""
        self.redraw, self.geometry, self.reach = Redrawer(geometry, rows, crop), geometry, reach
        widest = 1.5 * max_offset
        # Headings take most of the top margin at most, and offsets what is then left of each row's.
        self.heading = min(0.6 * widest / reach, 0.7 * self.margins[0] / geometry.focal)
        room = torch.linspace(self.margins[0], self.margins[1], rows) - self.heading * geometry.focal
        if not self.redraw.per_metre.any():
            raise ConfigError("The crop leaves no ground to learn recovery from. Lower data.crop_bottom.")
        self.offset = min(widest, float((room / self.redraw.per_metre).min()))

    def forward(self, frames: Tensor, angles: Tensor) -> tuple[Tensor, Tensor]:
        """Frames (N, T, 3, H, W) and angles (N,) in radians, to the same."""
        offsets, headings = (uniform(frames, (-limit, limit)).flatten() for limit in (self.offset, self.heading))
        redrawn = self.redraw(frames.flatten(1, 2), offsets, headings, even_edges=False).unflatten(1, frames.shape[1:3])
        return redrawn, angles + self.geometry.steering_back(offsets, headings, self.reach)


class Shade(nn.Module):
    """Soft random shadows, which hide the slow changes of brightness that move with the camera, not with the road."""

    def __init__(self, strength: float = 0.3) -> None:
        super().__init__()
        self.strength = strength

    def forward(self, frames: Tensor, angles: Tensor) -> tuple[Tensor, Tensor]:
        """Frames (N, T, 3, H, W) and angles (N,), to the same."""
        patches = frames.new_empty(len(frames), 1, 8, 4).normal_(0, self.strength)  # shadows lie across a road
        gains = functional.interpolate(patches, frames.shape[-2:], mode="bilinear").exp()
        return (frames * gains[:, None]).clamp_(0, 1), angles


class Grain(nn.Module):
    """Another window's fine texture, moved aside at random, which hides where the camera's own has gone.

    It is clipped to `strength` times the frame's usual contrast, so that the other road's lines stay faint.
    """

    def __init__(self, strength: float = 1.4) -> None:
        super().__init__()
        self.strength = strength

    def forward(self, frames: Tensor, angles: Tensor) -> tuple[Tensor, Tensor]:
        """Frames (N, T, 3, H, W) and angles (N,), to the same."""
        width = frames.shape[-1]
        brightness = (frames.mean(2, keepdim=True) + 0.02).log()  # (N, T, 1, H, W)
        detail = brightness - (brightness.roll(2, -1) + brightness.roll(-2, -1)) / 2
        usual = detail[..., 2:-2].square().mean((1, 2, 3, 4), keepdim=True).sqrt() + 1e-4
        grain = (detail / usual).clamp_(-1, 1).roll(1, 0)
        shifts = uniform(frames, (-width / 6, width / 6)).long()
        columns = (torch.arange(width, device=frames.device) + shifts) % width
        moved = grain.gather(-1, columns.expand_as(grain))
        return (frames * (self.strength * usual * moved).exp()).clamp_(0, 1), angles
