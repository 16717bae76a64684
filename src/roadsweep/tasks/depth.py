"""Predicting both views' disparities from the left image, taught by the right one."""

from torch import Tensor

from roadsweep.tasks.task import Task


class DepthTask(Task):
    def loss_terms(self, frames: Tensor, targets: Tensor) -> dict[str, Tensor]:
        left, right = frames.unbind(1)
        hints = [targets.float()] if targets.ndim > 1 else []
        terms = self.loss(self.network(left), left, right, *hints)._asdict()
        return {"loss": terms.pop("total"), **terms}
