"""How far a run has come, in steps or in time, and the learning rate that goes with it."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.callbacks import Timer
from pytorch_lightning.utilities.exceptions import MisconfigurationException

from roadsweep.errors import ConfigError

Schedule = Callable[[float], float]  # progress from 0 to 1 → the learning rate's factor


class Constant:
    """A schedule that never changes the learning rate."""

    def __call__(self, progress: float) -> float:
        return 1.0


@dataclass
class Halving:
    """A schedule that halves the learning rate after each of these shares of the run."""

    after: Sequence[float]

    def __call__(self, progress: float) -> float:
        return 0.5 ** sum(progress > boundary for boundary in self.after)


@dataclass
class Cosine:
    """A straight rise from a tenth over the first `warm_up` of the run, then half a cosine to zero."""

    warm_up: float

    def __call__(self, progress: float) -> float:
        if progress < self.warm_up:
            return 0.1 + 0.9 * progress / self.warm_up
        return (1 + math.cos(math.pi * (progress - self.warm_up) / (1 - self.warm_up))) / 2


@dataclass(frozen=True)
class Limits:
    """Where a run ends, by the `trainer` settings. None is no limit."""

    epochs: int | None
    steps: int | None
    seconds: float | None
    batches: float | None  # in an epoch: a count or a fraction

    @classmethod
    def of(cls, settings: dict[str, Any]) -> "Limits":
        """From the `trainer` settings, checked."""
        steps, clock = settings["max_steps"], settings["max_time"]
        if steps is not None and not (type(steps) is int and (steps > 0 or steps == -1)):
            raise ConfigError(f"trainer.max_steps must be a whole number from 1, or null, not {steps!r}.")
        try:
            seconds = (
                None if clock is None else Timer(clock if isinstance(clock, dict) else str(clock)).time_remaining()
            )
        except (MisconfigurationException, TypeError):
            raise ConfigError(f"trainer.max_time must be DD:HH:MM:SS, such as 00:00:20:00, not {clock!r}.") from None
        limits = cls(settings["max_epochs"], None if steps == -1 else steps, seconds, settings["limit_train_batches"])
        if not (limits.epochs or limits.steps or limits.seconds):
            raise ConfigError("Set one of trainer.max_epochs, trainer.max_steps and trainer.max_time.")
        return limits


def _seeder(device: torch.device) -> Callable[[int], object]:
    """Seeds one device. `torch.manual_seed` visits every kind, which takes as long as a small network's step."""
    if device.type == "cuda":
        return torch.cuda.default_generators[device.index].manual_seed
    return torch.default_generator.manual_seed if device.type == "cpu" else torch.manual_seed


class Budget(Callback):
    """Ends the run at `max_epochs`, `max_steps` or `max_seconds`, whichever comes first, with a validation.

    Lightning's own step and time limits are not used: they change how it resumes, and no schedule can follow them.
    """

    def __init__(self, schedule: Schedule, seed: int, limits: Limits) -> None:
        self.schedule, self.seed = schedule, seed
        self.max_steps, self.max_seconds = limits.steps or math.inf, limits.seconds or math.inf
        self.seconds = 0.0  # spent so far, over all restarts
        self.progress = 0.0
        self.lr = math.nan  # of the latest step; a scheduler has already moved on when that is validated

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        if trainer.lr_scheduler_configs and not isinstance(self.schedule, Constant):
            raise ConfigError(
                "The module's configure_optimizers gives a scheduler, and `schedule` sets the learning rate too. "
                "Add schedule=constant, or leave the scheduler out."
            )
        if trainer.max_epochs is not None and trainer.max_epochs > 0:
            self.max_steps = min(self.max_steps, trainer.estimated_stepping_batches)
        self._origin = time.monotonic() - self.seconds
        self._reseed = _seeder(module.device)

    def on_train_batch_start(self, trainer: Trainer, module: LightningModule, batch: Any, batch_idx: int) -> None:
        # Each batch's dropout and augmentation follow from its place in the run, so there is no state to restore.
        self._reseed(hash((self.seed, trainer.global_rank, trainer.current_epoch, batch_idx)) % 2**63)
        groups = trainer.optimizers[0].param_groups
        if not isinstance(self.schedule, Constant):  # which leaves the rate to a scheduler or a callback
            for group in groups:
                group["lr"] = group.setdefault("initial_lr", group["lr"]) * self.schedule(self.progress)
        self.lr = float(groups[0]["lr"])

    def on_train_batch_end(self, trainer: Trainer, module: LightningModule, *_: Any) -> None:
        self.seconds = time.monotonic() - self._origin
        if self.max_seconds < math.inf:
            self.seconds = trainer.strategy.broadcast(self.seconds)
        self.progress = max(trainer.global_step / self.max_steps, self.seconds / self.max_seconds)
        if self.progress >= 1:
            trainer.should_stop, trainer.check_val_every_n_epoch = True, 1

    def state_dict(self) -> dict[str, Any]:
        return {"seconds": self.seconds, "progress": self.progress, "lr": self.lr}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.seconds, self.progress = state_dict["seconds"], state_dict["progress"]
        self.lr = state_dict.get("lr", math.nan)


class Watchdog(Callback):
    """Tells another process how long to wait for the next batch before it takes a run with `max_time` to be hung.

    That is the time which the run has left, and some grace. `allow(None)` lifts the limit.
    """

    GRACE_SECONDS = 30
    SLOW_WORK_SECONDS = 600  # the grace for compiling, and for writing to a slow disk
    SLOWEST_BATCHES = 10  # the grace is at least this many times the longest wait so far

    def __init__(self, budget: Budget, compiled: bool, allow: Callable[[float | None], None]) -> None:
        self.budget, self.allow = budget, allow
        self._grace: float = self.SLOW_WORK_SECONDS if compiled else self.GRACE_SECONDS
        self._seen_at, self._told_at = time.monotonic(), -math.inf

    def renew(self, *_: Any) -> None:
        """Note that a batch is beginning."""
        now = time.monotonic()
        if self._told_at > -math.inf:
            self._grace = max(self._grace, self.SLOWEST_BATCHES * (now - self._seen_at))
        self._seen_at = now
        if now - self._told_at >= 1:
            self._told_at = now
            self.allow(self._seconds_left + self._grace)

    def expect_slow_work(self, *_: Any) -> None:
        """Allow much longer, until the next batch."""
        self._told_at = -math.inf
        self.allow(self._seconds_left + max(self._grace, self.SLOW_WORK_SECONDS))

    on_train_batch_start = on_validation_batch_start = renew  # type: ignore[assignment]
    on_save_checkpoint = on_validation_epoch_end = on_train_end = expect_slow_work  # type: ignore[assignment]

    @property
    def _seconds_left(self) -> float:
        return max(self.budget.max_seconds - self.budget.seconds, 0)
