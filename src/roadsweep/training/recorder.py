"""The learning curves, and what they decide: the weights to keep, and when to stop."""

import math
from collections.abc import Callable
from typing import Any, Literal

import pandas as pd
import torch
from pytorch_lightning import Callback, LightningModule, Trainer
from torch import Tensor

from roadsweep.runs.run import RunFolder
from roadsweep.scoring.scorer import Scorer
from roadsweep.training.budget import Budget

Row = dict[str, float]
Ending = Literal["complete", "pruned", "diverged"]

_CHECK_EVERY = 100  # steps between looks at the loss, each of which waits for the GPU


class Recorder(Callback):
    """Adds a row at each validation, or at each epoch's end when there is no validation."""

    def __init__(
        self,
        folder: RunFolder,
        budget: Budget,
        scorer: Scorer | None,
        monitor: str,
        keep_final: bool,
        patience: int | None,
        should_prune: Callable[[int, float], bool] | None,
        listeners: list[Callable[[list[Row]], None]],
    ) -> None:
        self.folder, self.budget, self.scorer, self.monitor = folder, budget, scorer, monitor
        self.keep_final, self.patience, self.should_prune = keep_final, patience, should_prune
        self.listeners = listeners
        self.rows: list[Row] = []
        self.ending: Ending | None = None
        self._sums: dict[str, Tensor] = {}  # of each loss term since the last row
        self._batches = 0

    @property
    def best_index(self) -> int:
        scores = [row.get(self.monitor, math.nan) for row in self.rows]
        return min(range(len(scores)), key=lambda index: math.inf if math.isnan(scores[index]) else scores[index])

    def on_train_batch_end(self, trainer: Trainer, task: LightningModule, outputs: Any, *_: Any) -> None:
        for name, term in outputs.items():
            # Lightning hands over `loss` divided by the number of batches that it accumulates.
            weight = trainer.accumulate_grad_batches if name == "loss" else 1
            total = self._sums[name].to(term.device) if name in self._sums else torch.zeros_like(term)
            self._sums[name] = total.add(term, alpha=weight)
        self._batches += 1
        if self._batches % _CHECK_EVERY == 0 and not math.isfinite(self._mean_terms(trainer)["train/loss"]):
            trainer.should_stop, trainer.check_val_every_n_epoch = True, 1

    def on_validation_end(self, trainer: Trainer, task: Any) -> None:
        if self.scorer is not None and not trainer.sanity_checking:
            self._add_row(trainer, self.scorer.metrics(pd.concat(task.validation_rows).sort_index(kind="stable")))

    def on_train_epoch_end(self, trainer: Trainer, task: LightningModule) -> None:
        if self.scorer is None:
            self._add_row(trainer, {})

    def _mean_terms(self, trainer: Trainer) -> Row:
        reduce = trainer.strategy.reduce
        return {f"train/{name}": float(reduce(total / self._batches)) for name, total in self._sums.items()}

    def _add_row(self, trainer: Trainer, scores: Row) -> None:
        place = {"epoch": trainer.current_epoch + 1, "step": trainer.global_step, "seconds": self.budget.seconds}
        place["progress"] = min(self.budget.progress, 1)
        self.rows.append(
            {**place, "lr": trainer.optimizers[0].param_groups[0]["lr"], **self._mean_terms(trainer), **scores}
        )
        self._sums, self._batches = {}, 0
        self.ending = trainer.strategy.broadcast(self._verdict())
        if self.ending != "diverged" and (self.keep_final or self.best_index == len(self.rows) - 1):
            trainer.save_checkpoint(self.folder.best_checkpoint, weights_only=True)
        if trainer.is_global_zero:
            for listener in self.listeners:
                listener(self.rows)
        trainer.should_stop |= self.ending is not None

    def _verdict(self) -> Ending | None:
        latest, index = self.rows[-1], len(self.rows) - 1
        if not math.isfinite(latest["train/loss"] + latest.get(self.monitor, 0)):
            return "diverged"
        finished = self.budget.progress >= 1
        if self.scorer is not None:
            best = self.best_index
            finished |= self.patience is not None and index - best >= self.patience
            # Asked even at the end, since asking is also how the search learns the curve.
            if self.should_prune and self.should_prune(index, self.rows[best][self.monitor]) and not finished:
                return "pruned"
        return "complete" if finished else None

    def on_load_checkpoint(self, trainer: Trainer, task: LightningModule, checkpoint: dict[str, Any]) -> None:
        trainer.should_stop = checkpoint["callbacks"][self.state_key]["ending"] is not None

    def state_dict(self) -> dict[str, Any]:
        return {"rows": self.rows, "ending": self.ending, "sums": self._sums, "batches": self._batches}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.rows, self.ending = state_dict["rows"], state_dict["ending"]
        self._sums, self._batches = state_dict["sums"], state_dict["batches"]
