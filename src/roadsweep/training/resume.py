"""Writing `last.ckpt` at the moments from which Lightning resumes exactly."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import asdict
from pathlib import Path
from typing import Any

from pytorch_lightning import LightningModule, Trainer
from pytorch_lightning.callbacks import Checkpoint
from pytorch_lightning.plugins import CheckpointIO

from roadsweep.training.checkpoint import CARD_KEY, Card, read_checkpoint, write_checkpoint


class Stopped(BaseException):
    """The run was told to stop, and has saved its work. Lightning would answer a KeyboardInterrupt by exiting."""


class CheckpointFiles(CheckpointIO):
    """Writes Lightning's checkpoints atomically, with the card that says how to use their weights."""

    def __init__(self, card: Card) -> None:
        self.card = card

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        # `save_hyperparameters` would pickle the whole network. The card says how to build it again.
        kept = {key: value for key, value in checkpoint.items() if key != LightningModule.CHECKPOINT_HYPER_PARAMS_KEY}
        write_checkpoint({**kept, CARD_KEY: asdict(self.card)}, Path(path))

    def load_checkpoint(self, path: Any, map_location: Any = None, weights_only: Any = None) -> dict[str, Any]:
        return read_checkpoint(Path(path))

    def remove_checkpoint(self, path: Any) -> None:
        Path(path).unlink()


class SaveLast(Checkpoint):
    """Saves after each epoch, by the clock within one, and before stopping on SIGTERM or Ctrl-C."""

    def __init__(self, path: Path, every_seconds: float) -> None:
        self.path, self.every_seconds = path, every_seconds
        self._signalled = False

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        self._saved_at = time.monotonic()
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGTERM, signal.SIGINT):  # Lightning puts the earlier handlers back after fitting
                signal.signal(number, self._note_signal)

    def _note_signal(self, *_: Any) -> None:
        self._signalled = True

    def on_train_batch_end(
        self, trainer: Trainer, module: LightningModule, outputs: Any, batch: Any, index: int
    ) -> None:
        loop = trainer.fit_loop.epoch_loop
        # From these points, a resumed run would skip a validation or lose accumulated gradients.
        if trainer.should_stop or index + 1 == trainer.num_training_batches or loop._should_accumulate():
            return
        due = self._signalled or time.monotonic() - self._saved_at >= self.every_seconds
        fetcher = trainer.fit_loop._data_fetcher
        if (
            trainer.strategy.reduce_boolean_decision(due, all=False)
            and fetcher
            and not loop._should_check_val_fx(fetcher)
        ):
            self._save(trainer)

    def on_train_epoch_end(self, trainer: Trainer, module: LightningModule) -> None:
        with _plateau_schedulers_stepped(trainer):
            self._save(trainer)

    def _save(self, trainer: Trainer) -> None:
        trainer.save_checkpoint(self.path)
        self._saved_at = time.monotonic()
        if trainer.strategy.reduce_boolean_decision(self._signalled, all=False):
            raise Stopped


@contextmanager
def _plateau_schedulers_stepped(trainer: Trainer) -> Iterator[None]:
    """Lightning steps these only after an epoch's checkpoint, so a resumed run would miss that step."""
    schedulers = [config.scheduler for config in trainer.lr_scheduler_configs if config.reduce_on_plateau]
    states = [deepcopy(scheduler.state_dict()) for scheduler in schedulers]
    rates = [(group, group["lr"]) for scheduler in schedulers for group in scheduler.optimizer.param_groups]
    trainer.fit_loop.epoch_loop.update_lr_schedulers("epoch", update_plateau_schedulers=True)
    yield
    if trainer.fit_loop.restarting:  # it also leaves out the step of an epoch that it has resumed
        return
    for scheduler, state in zip(schedulers, states, strict=True):
        scheduler.load_state_dict(state)
    for group, rate in rates:
        group["lr"] = rate
