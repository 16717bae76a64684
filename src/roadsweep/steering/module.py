"""Training a network to predict the steering angle at a window's last frame.

This is the only part of the task that imports Lightning, which `inspect`, `evaluate` and `predict` do not wait for.
"""

from torch import Tensor, nn

from roadsweep.data.batches import Batch
from roadsweep.training.augment import choose, coin
from roadsweep.training.module import TaskModule


class SteeringModule(TaskModule):
    """A batch holds `frames` (N, T, 3, H, W) and `angle_rad` (N,), right positive."""

    target = "angle_rad"

    def loss_terms(self, batch: Batch) -> dict[str, Tensor]:
        """The configured loss between predicted and true angles."""
        return {"loss": self.loss(self.network(batch["frames"]).float(), batch["angle_rad"])}


class MirrorDrive(nn.Module):
    """Half the windows are mirrored, and steer the other way."""

    def forward(self, frames: Tensor, angles: Tensor) -> tuple[Tensor, Tensor]:
        """Frames (N, T, 3, H, W) and angles (N,) in radians, to the same."""
        chosen = coin(frames, 0.5)
        return choose(chosen, frames.flip(-1), frames), choose(chosen, -angles, angles)
