"""How far a run has come, in steps or in time, and the learning rate that goes with it."""

import math
import time
from collections.abc import Callable
from typing import Any

import torch
from pytorch_lightning import Callback, LightningModule, Trainer


def _seeder(device: torch.device) -> Callable[[int], object]:
    """Seeds one device. `torch.manual_seed` visits every kind, which takes as long as a small network's step."""
    if device.type == "cuda":
        return torch.cuda.default_generators[device.index].manual_seed
    return torch.default_generator.manual_seed if device.type == "cpu" else torch.manual_seed


class Budget(Callback):
    """Ends the run at `max_epochs`, `max_steps` or `max_seconds`, whichever comes first, with a validation.

    Lightning's own step and time limits are not used: they change how it resumes, and no schedule can follow them.
    """

    def __init__(
        self, schedule: Callable[[float], float], seed: int, max_steps: int | None, max_seconds: float | None
    ) -> None:
        self.schedule, self.seed = schedule, seed
        self.max_steps, self.max_seconds = max_steps or math.inf, max_seconds or math.inf
        self.seconds = 0.0  # spent so far, over all restarts
        self.progress = 0.0

    def on_train_start(self, trainer: Trainer, task: LightningModule) -> None:
        if trainer.max_epochs is not None and trainer.max_epochs > 0:
            self.max_steps = min(self.max_steps, trainer.estimated_stepping_batches)
        self._origin = time.monotonic() - self.seconds
        self._reseed = _seeder(task.device)

    def on_train_batch_start(self, trainer: Trainer, task: LightningModule, batch: Any, batch_idx: int) -> None:
        # Each batch's dropout and augmentation follow from its place in the run, so there is no state to restore.
        self._reseed(hash((self.seed, trainer.global_rank, trainer.current_epoch, batch_idx)) % 2**63)
        for group in trainer.optimizers[0].param_groups:
            group["lr"] = group.setdefault("initial_lr", group["lr"]) * self.schedule(self.progress)

    def on_train_batch_end(self, trainer: Trainer, task: LightningModule, *_: Any) -> None:
        self.seconds = time.monotonic() - self._origin
        if self.max_seconds < math.inf:
            self.seconds = trainer.strategy.broadcast(self.seconds)
        self.progress = max(trainer.global_step / self.max_steps, self.seconds / self.max_seconds)
        if self.progress >= 1:
            trainer.should_stop, trainer.check_val_every_n_epoch = True, 1

    def state_dict(self) -> dict[str, Any]:
        return {"seconds": self.seconds, "progress": self.progress}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.seconds, self.progress = state_dict["seconds"], state_dict["progress"]
