"""Training a network to predict the steering angle at a window's last frame.

This is the only part of the task that imports Lightning, which `inspect`, `evaluate` and `predict` do not wait for.
"""

from torch import Tensor, nn

from roadsweep.data.batches import Batch
from roadsweep.networks.steering_layers import AngleHead, named_outputs
from roadsweep.steering.data import SteeringData
from roadsweep.steering.driving.recovery import Recovery
from roadsweep.training.augment import choose, coin
from roadsweep.training.module import TaskModule


class SteeringModule(TaskModule):
    """A batch holds `frames` (N, T, 3, H, W) and `angle_rad` (N,), right positive, and any `throttle` and `speed`."""

    target = "angle_rad"  # so mirroring leaves the others as they are

    def on_fit_start(self) -> None:
        """A throttle starts at the constant's. From zero, its first errors would drown the angle's."""
        for head in self.network.modules():
            if isinstance(head, AngleHead) and head.offsets is not None:
                throttles = self.trainer.datamodule.train.columns["throttle"]  # type: ignore[attr-defined]
                head.offsets[1] = float(throttles.mean())

    def prepare(self, data: SteeringData) -> None:
        """Give the recording's geometry to the augmentation that redraws its frames."""
        for part in self.augment.modules():
            if isinstance(part, Recovery):
                reach, calibration = data.recovery_reach(), data.calibration
                part.prepare(calibration.geometry, data.height, data.crop, calibration.max_offset_m, reach)

    def loss_terms(self, batch: Batch) -> dict[str, Tensor]:
        """The configured loss between predicted and true angles, plus that between throttles."""
        names = [name for name in ("angle_rad", "throttle") if name in batch]
        outputs = named_outputs(self.network, names, batch["frames"], batch.get("speed"))
        angle, *throttle = (self.loss(outputs[name], batch[name]) for name in names)
        if not throttle:
            return {"loss": angle}
        return {"loss": angle + throttle[0], "angle_loss": angle, "throttle_loss": throttle[0]}


class MirrorDrive(nn.Module):
    """Half the windows are mirrored, and steer the other way."""

    def forward(self, frames: Tensor, angles: Tensor) -> tuple[Tensor, Tensor]:
        """Frames (N, T, 3, H, W) and angles (N,) in radians, to the same."""
        chosen = coin(frames, 0.5)
        return choose(chosen, frames.flip(-1), frames), choose(chosen, -angles, angles)
