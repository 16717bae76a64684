"""Random changes to whole batches, drawn once a sample.

Each takes and returns frames (N, K, 3, H, W) in [0, 1] and their targets, without leaving the device.
"""

import torch
from torch import Tensor, nn

from roadsweep.fusion import fusable

Range = tuple[float, float]


def uniform(frames: Tensor, bounds: Range, channels: int = 1) -> Tensor:
    """(N, 1, channels, 1, 1): random numbers between the bounds."""
    return frames.new_empty(len(frames), 1, channels, 1, 1).uniform_(*bounds)


def choose(chosen: Tensor, changed: Tensor, kept: Tensor) -> Tensor:
    """For each sample, `changed` where `chosen` (N,) is true, and else `kept`."""
    return torch.where(chosen.view(-1, *[1] * (kept.ndim - 1)), changed, kept)


def coin(frames: Tensor, probability: float) -> Tensor:
    """(N,): true for each sample with this probability."""
    return torch.rand(len(frames), device=frames.device) < probability


@fusable
def _relit(frames: Tensor, chosen: Tensor, gamma: Tensor, gain: Tensor) -> Tensor:
    """`frames**gamma * gain`. By logarithms, and with the gain repeated along a row, a CPU takes half the time."""
    row = torch.empty_like(frames[:, :1, :, :1]).copy_(gain)
    return choose(chosen, frames.log().mul_(gamma).exp_().mul_(row).clamp_(0, 1), frames)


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
        chosen = coin(frames, self.probability)
        gain = uniform(frames, self.brightness) * uniform(frames, self.colour, channels=3)
        return _relit(frames, chosen, uniform(frames, self.gamma), gain), targets
