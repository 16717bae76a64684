"""Random changes to whole batches, drawn once a sample.

Each takes and returns frames (N, K, 3, H, W) in [0, 1] and their targets, without leaving the device.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from roadsweep.fusion import fusable

Range = tuple[float, float]


def _uniform(frames: Tensor, bounds: Range, channels: int = 1) -> Tensor:
    return frames.new_empty(len(frames), 1, channels, 1, 1).uniform_(*bounds)


def _choose(chosen: Tensor, changed: Tensor, kept: Tensor) -> Tensor:
    return torch.where(chosen.view(-1, *[1] * (kept.ndim - 1)), changed, kept)


def _coin(frames: Tensor, probability: float) -> Tensor:
    return torch.rand(len(frames), device=frames.device) < probability


@fusable
def _relit(frames: Tensor, chosen: Tensor, gamma: Tensor, gain: Tensor) -> Tensor:
    """`frames**gamma * gain`. By logarithms, and with the gain repeated along a row, a CPU takes half the time."""
    row = torch.empty_like(frames[:, :1, :, :1]).copy_(gain)
    return _choose(chosen, frames.log().mul_(gamma).exp_().mul_(row).clamp_(0, 1), frames)


class Chain(nn.ModuleDict):
    """Named changes in order. A null one is left out."""

    def __init__(self, **changes: nn.Module | None) -> None:
        super().__init__({name: change for name, change in changes.items() if change is not None})

    def forward(self, frames: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        for change in self.values():
            frames, targets = change(frames, targets)
        return frames, targets


class Relight(nn.Module):
    """Gamma, then brightness, then a gain for each colour. The defaults are Godard's."""

    def __init__(
        self,
        probability: float = 0.5,
        gamma: Range = (0.8, 1.2),
        brightness: Range = (0.5, 2.0),
        colour: Range = (0.8, 1.2),
    ) -> None:
        super().__init__()
        self.probability, self.gamma, self.brightness, self.colour = probability, gamma, brightness, colour

    def forward(self, frames: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        chosen = _coin(frames, self.probability)
        gain = _uniform(frames, self.brightness) * _uniform(frames, self.colour, channels=3)
        return _relit(frames, chosen, _uniform(frames, self.gamma), gain), targets


class MirrorDrive(nn.Module):
    """Half the windows are mirrored, and steer the other way."""

    def forward(self, frames: Tensor, angles: Tensor) -> tuple[Tensor, Tensor]:
        chosen = _coin(frames, 0.5)
        return _choose(chosen, frames.flip(-1), frames), _choose(chosen, -angles, angles)


class MirrorPair(nn.Module):
    """Half the pairs are mirrored, which makes the left view the right one. Hints (N, 2, H, W) follow."""

    def forward(self, frames: Tensor, hints: Tensor) -> tuple[Tensor, Tensor]:
        chosen = _coin(frames, 0.5)
        if hints.ndim > 1:
            hints = _choose(chosen, hints.flip(1, -1), hints)
        return _choose(chosen, frames.flip(1, -1), frames), hints


class ZoomPair(nn.Module):
    """Enlarges a random part of both views by up to `most`. Hints (N, 2, H, W) grow with it."""

    def __init__(self, most: float) -> None:
        super().__init__()
        self.most = most

    def forward(self, frames: Tensor, hints: Tensor) -> tuple[Tensor, Tensor]:
        share = frames.new_empty(len(frames), 1, 1).uniform_(1 / self.most, 1)  # of each side that stays in view
        shift = (1 - share) * frames.new_empty(len(frames), 2, 1).uniform_(-1, 1)
        views = frames.flatten(1, 2)
        grid = F.affine_grid(
            torch.cat([share * torch.eye(2, device=frames.device), shift], 2), list(views.shape), False
        )
        views = F.grid_sample(views, grid, padding_mode="border", align_corners=False)
        if hints.ndim > 1:
            hints = F.grid_sample(hints.float(), grid, mode="nearest", align_corners=False) / share[..., None]
        return views.unflatten(1, (2, 3)), hints
