"""Training speed and time left, as a bar on a terminal and as plain lines in a log."""

import logging
import time
from typing import Any

import torch
from pytorch_lightning import Callback, LightningModule, Trainer
from tqdm import tqdm

from roadsweep.runs.run import duration
from roadsweep.task import constant_of
from roadsweep.training.budget import Budget
from roadsweep.training.recorder import Row

log = logging.getLogger(__name__)

_WARM_UP_STEPS = 2  # these compile, capture and allocate
_QUIET_SECONDS = 60  # the longest that a log stays silent


class Speedometer(Callback):
    """Training samples a second, with loading, and without warm-up, validation or the end of an epoch."""

    def __init__(self) -> None:
        self.samples, self.seconds = 0, 0.0
        self._steps, self._paused = 0, False
        self._since, self._lap_samples = 0.0, 0

    @property
    def samples_per_second(self) -> float | None:
        """None until a step has been timed."""
        return self.samples / self.seconds if self.samples else None

    def _lap(self, module: LightningModule, counted: bool) -> None:
        if module.device.type != "cpu":
            torch.accelerator.synchronize()
        now = time.perf_counter()
        if counted and self._lap_samples:
            self.samples, self.seconds = self.samples + self._lap_samples, self.seconds + now - self._since
        self._since, self._lap_samples = now, 0

    def on_train_batch_end(
        self, trainer: Trainer, module: LightningModule, outputs: Any, batch: Any, index: int
    ) -> None:
        self._steps += 1
        if self._steps == _WARM_UP_STEPS:
            self._lap(module, counted=False)
        elif self._steps > _WARM_UP_STEPS:
            self._lap_samples += len(batch["index"]) * trainer.world_size

    def on_train_batch_start(self, trainer: Trainer, module: LightningModule, *_: Any) -> None:
        if self._paused:
            self._lap(module, counted=False)
            self._paused = False

    def on_train_epoch_start(self, trainer: Trainer, module: LightningModule) -> None:
        self.on_train_batch_start(trainer, module)  # before the epoch's first batch is loaded

    def on_validation_start(self, trainer: Trainer, module: LightningModule) -> None:
        self._lap(module, counted=True)

    def on_validation_end(self, trainer: Trainer, module: LightningModule) -> None:
        self._paused = True  # until the next batch, as other callbacks now write checkpoints and pictures

    def on_train_epoch_end(self, trainer: Trainer, module: LightningModule) -> None:
        self._lap(module, counted=True)
        self._paused = True

    def state_dict(self) -> dict[str, Any]:
        return {"samples": self.samples, "seconds": self.seconds}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.samples, self.seconds = state_dict["samples"], state_dict["seconds"]


class Progress(Callback):
    """A single run prints every validation. A trial prints only once a minute, as its sweep has lines of its own."""

    def __init__(self, name: str, monitor: str, budget: Budget, bar: bool, every_row: bool) -> None:
        self.name, self.monitor, self.budget, self.every_row = name, monitor, budget, every_row
        self._show_bar = bar
        self._bar: tqdm | None = None

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        self._printed_at = time.monotonic()
        self._bar = tqdm(
            desc=self.name,
            total=1.0,
            initial=self.budget.progress,
            bar_format="{l_bar}{bar}| {remaining} left{postfix}",
            leave=False,
            disable=None if self._show_bar else True,
        )

    def on_train_batch_end(self, trainer: Trainer, module: LightningModule, *_: Any) -> None:
        assert self._bar is not None
        self._bar.update(min(self.budget.progress, 1) - self._bar.n)
        if self._bar.disable and time.monotonic() - self._printed_at > _QUIET_SECONDS:
            self._print(f"{self.name}: {self.budget.progress:.0%}")

    def show_row(self, rows: list[Row]) -> None:
        """Show the latest of the curves' rows."""
        assert self._bar is not None
        row = rows[-1]
        shown = [name for name in ("train/loss", self.monitor, constant_of(self.monitor)) if name in row]
        headline = self.monitor if self.monitor in row else "train/loss"
        self._bar.set_postfix_str(f"{headline} {row[headline]:.4g}")
        if self.every_row:
            self._print(f"epoch {row['epoch']:>3}  " + "  ".join(f"{name} {row[name]:<9.4g}" for name in shown))

    def _print(self, text: str) -> None:
        progress = min(max(self.budget.progress, 1e-9), 1)
        with tqdm.external_write_mode():
            log.info("%s  %s left", text, duration(self.budget.seconds * (1 / progress - 1)))
        self._printed_at = time.monotonic()

    def on_train_end(self, *_: Any) -> None:
        if self._bar is not None:
            self._bar.close()

    def on_exception(self, *_: Any) -> None:
        self.on_train_end()
