"""Recorded frames, redrawn from a little off the recorded path (Bojarski et al., 2016).

The ground is taken to be flat, and all above the horizon infinitely far, so each row only moves sideways.
Offsets are metres and headings radians, from the recorded path, with right positive.
"""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from roadsweep.steering.driving.geometry import Geometry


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
