"""Training a network to predict both views' disparities from the left image, taught by the right one."""

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor, nn

from roadsweep.data.batches import Batch
from roadsweep.data.cache import take
from roadsweep.depth.features import cached_features
from roadsweep.networks.frozen_depth import FrozenDepth
from roadsweep.training.augment import Chain, choose, coin
from roadsweep.training.module import TaskModule


class DepthModule(TaskModule):
    """A batch holds `frames` (N, 2, 3, H, W), left then right, and `hints` (N, 2, H, W), or (N,) zeros without any."""

    target = "hints"
    _features: NDArray[np.float16] | None = None  # of a frozen encoder, in the rows of the cached frames

    def on_fit_start(self) -> None:
        """On a CPU, a frozen encoder costs far more than its decoder. With no change but a mirror, it need run once."""
        changes = list(self.augment.values()) if isinstance(self.augment, Chain) else []
        only_mirrors = [type(change) for change in changes] == [MirrorPair]
        if isinstance(self.network, FrozenDepth) and only_mirrors and self.device.type == "cpu":
            pairs = self.trainer.datamodule.train  # type: ignore[attr-defined]
            self._features, self._rows = cached_features(self.network, pairs.frames), pairs.rows
            self.augment = Chain()  # `loss_terms` mirrors instead, since it must know which pairs

    def loss_terms(self, batch: Batch) -> dict[str, Tensor]:
        """The total as `loss`, and the loss's other terms under their own names."""
        frames, hints = batch["frames"], batch["hints"]
        if isinstance(self.network, FrozenDepth) and self._features is not None:
            chosen = coin(frames, 0.5)
            frames, hints = _mirrored(chosen, frames, hints)
            features = take(self._features, self._rows[batch["index"].numpy(), chosen.long().numpy()])
            disparities = self.network.decode(torch.from_numpy(features).float(), (frames.shape[3], frames.shape[4]))
        else:
            disparities = self.network(frames[:, 0])
        known = [hints.float()] if hints.ndim > 1 else []
        terms = self.loss(disparities, *frames.unbind(1), *known)._asdict()
        return {"loss": terms.pop("total"), **terms}


class MirrorPair(nn.Module):
    """Half the pairs are mirrored, which makes the left view the right one. Hints (N, 2, H, W) follow."""

    def forward(self, frames: Tensor, hints: Tensor) -> tuple[Tensor, Tensor]:
        """Frames (N, 2, 3, H, W) and their hints, in the same shapes."""
        return _mirrored(coin(frames, 0.5), frames, hints)


def _mirrored(chosen: Tensor, frames: Tensor, hints: Tensor) -> tuple[Tensor, Tensor]:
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
