"""Recorded frames, redrawn from a little off the recorded path (Bojarski et al., 2016), to judge and to teach.

The ground is taken to be flat, and all above the horizon infinitely far, so each row only moves sideways.
Offsets are metres and headings radians, from the recorded path, with right positive.
"""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from roadsweep.errors import ConfigError
from roadsweep.steering.driving.geometry import Geometry
from roadsweep.training.augment import uniform


class Redrawer(nn.Module):
    """For frames of `rows` rows, which are what the crop, in shares of the height, leaves of the camera's."""

    per_metre: Tensor  # (rows,): the widths by which a metre's offset moves each row
    per_radian: Tensor  # likewise, of heading

    def __init__(self, geometry: Geometry, rows: int, crop: tuple[float, float] = (0, 0)) -> None:
        super().__init__()
        down = crop[0] + (torch.arange(rows) + 0.5) / rows * (1 - sum(crop))
        drops = (down - geometry.horizon).clamp(min=0) * geometry.aspect
        # The bonnet goes with the camera. If it moved, a network could steer by it.
        is_scene = down + 0.5 / rows * (1 - sum(crop)) <= geometry.bonnet + 1e-6
        self.register_buffer("per_metre", is_scene * drops / geometry.camera_height_m, persistent=False)
        self.register_buffer("per_radian", is_scene * geometry.focal, persistent=False)

    def forward(self, frames: Tensor, offsets: Tensor, headings: Tensor, even_edges: bool = True) -> Tensor:
        """Frames (N, C, H, W), as seen with these offsets and headings (N,).

        A row that moves leaves one end empty, which is filled with its last pixel. A network can learn to steer by
        that smear alone. `even_edges` smears the other end just as far, so that it does not show which way to steer.
        """
        count, _, height, width = frames.shape
        shifts = (offsets[:, None] * self.per_metre + headings[:, None] * self.per_radian)[..., None]  # (N, H, 1)
        across = (torch.arange(width, device=frames.device) + 0.5) / width - 0.5
        down = (torch.arange(height, device=frames.device)[:, None] + 0.5) / height - 0.5
        if even_edges:
            reach = (0.5 - 0.5 / width - shifts.abs()).clamp(min=0)
            across = across.clamp(-reach, reach)
        grid = 2 * torch.stack([across + shifts, down.expand(count, height, width)], dim=-1)
        return functional.grid_sample(frames, grid, padding_mode="border", align_corners=False)


def redrawn_image(image: NDArray[np.uint8], geometry: Geometry, offset: float, heading: float) -> NDArray[np.uint8]:
    """A whole frame (H, W, 3), as a replay would show it to a model."""
    frames = torch.tensor(image, dtype=torch.float32).permute(2, 0, 1)[None]
    [redrawn] = Redrawer(geometry, len(image))(frames, torch.tensor([offset]), torch.tensor([heading]))
    return redrawn.permute(1, 2, 0).round().byte().contiguous().numpy()


class Recovery(nn.Module):
    """Each window is redrawn from a random pose, and its angle becomes the one that steers back to the path.

    Poses go only so far that the smeared ends of the rows stay within `margins`, the shares of the width that the
    network ignores on each side of its top and bottom rows. A network that sees them learns to read them.
    """

    def __init__(self, margins: Sequence[float] = (0.1, 0.35)) -> None:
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
