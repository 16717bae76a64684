"""Predicting the steering angle at a window's last frame."""

from torch import Tensor

from roadsweep.tasks.task import Task


class SteeringTask(Task):
    def loss_terms(self, frames: Tensor, targets: Tensor) -> dict[str, Tensor]:
        return {"loss": self.loss(self.network(frames).float(), targets)}
