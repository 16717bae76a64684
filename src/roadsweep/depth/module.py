"""Training a network to predict both views' disparities from the left image, taught by the right one."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from roadsweep.data.batches import Batch
from roadsweep.training.augment import choose, coin
from roadsweep.training.module import TaskModule


class DepthModule(TaskModule):
    """A batch holds `frames` (N, 2, 3, H, W), left then right, and `hints` (N, 2, H, W), or (N,) zeros without any."""

    target = "hints"

    def loss_terms(self, batch: Batch) -> dict[str, Tensor]:
        """The total as `loss`, and the loss's other terms under their own names."""
        left, right = batch["frames"].unbind(1)
        hints = [batch["hints"].float()] if batch["hints"].ndim > 1 else []
        terms = self.loss(self.network(left), left, right, *hints)._asdict()
        return {"loss": terms.pop("total"), **terms}


class MirrorPair(nn.Module):
    """Half the pairs are mirrored, which makes the left view the right one. Hints (N, 2, H, W) follow."""

    def forward(self, frames: Tensor, hints: Tensor) -> tuple[Tensor, Tensor]:
        """Frames (N, 2, 3, H, W) and their hints, in the same shapes."""
        chosen = coin(frames, 0.5)
        if hints.ndim > 1:
            hints = choose(chosen, hints.flip(1, -1), hints)
        return choose(chosen, frames.flip(1, -1), frames), hints


class ZoomPair(nn.Module):
    """Enlarges a random part of both views by up to `most`. Hints (N, 2, H, W) grow with it."""

    def __init__(self, most: float) -> None:
        super().__init__()
        self.most = most

    def forward(self, frames: Tensor, hints: Tensor) -> tuple[Tensor, Tensor]:
        """Frames (N, 2, 3, H, W) and their hints, in the same shapes."""
        share = frames.new_empty(len(frames), 1, 1).uniform_(1 / self.most, 1)  # of each side that stays in view
        shift = (1 - share) * frames.new_empty(len(frames), 2, 1).uniform_(-1, 1)
        views = frames.flatten(1, 2)
        transform = torch.cat([share * torch.eye(2, device=frames.device), shift], 2)  # (N, 2, 3)
        grid = F.affine_grid(transform, list(views.shape), align_corners=False)
        views = F.grid_sample(views, grid, padding_mode="border", align_corners=False)
        if hints.ndim > 1:
            hints = F.grid_sample(hints.float(), grid, mode="nearest", align_corners=False) / share[..., None]
        return views.unflatten(1, (2, 3)), hints
