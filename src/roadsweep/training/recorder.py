"""The learning curves, and what they decide: the weights to keep, and when to stop."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, cast

import pandas as pd
import torch
from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.callbacks import Checkpoint, WeightAveraging
from torch import Tensor, nn

from roadsweep.data.batches import Batch
from roadsweep.errors import ConfigError
from roadsweep.runs.run import RunFolder
from roadsweep.training.budget import Budget
from roadsweep.training.scoring import Scorer

Row = dict[str, float]
Ending = Literal["complete", "pruned", "diverged"]

_CHECK_EVERY = 100  # steps between looks at the loss, each of which waits for the GPU


class Validation(Callback):
    """Scores each validation with the task's scorer. Callbacks after it, such as EarlyStopping, see its metrics."""

    def __init__(self, scorer: Scorer, from_rollout: Sequence[str] = ()) -> None:
        """`from_rollout` names the metrics that are wanted of `Scorer.rollout`. One that it withholds is NaN."""
        self.scorer, self.from_rollout = scorer, from_rollout
        if from_rollout:
            scorer.require_rollout()
        self.metrics: Row = {}  # of the latest validation
        self._tables: list[pd.DataFrame] = []

    def on_validation_start(self, trainer: Trainer, module: LightningModule) -> None:
        self._tables = []

    def on_validation_batch_end(self, trainer: Trainer, module: Any, outputs: Any, batch: Batch, *_: Any) -> None:
        if len(batch["index"]):
            with trainer.precision_plugin.val_step_context():
                self._tables.append(self.scorer.rows(module.network, batch))

    def on_validation_epoch_end(self, trainer: Trainer, module: LightningModule) -> None:
        shares: list[Any] = [self._tables] * trainer.world_size
        if trainer.world_size > 1:
            torch.distributed.all_gather_object(shares, self._tables)
        rows = pd.concat([table for share in shares for table in share]).sort_index(kind="stable")
        self.metrics = self.scorer.metrics(rows)
        if self.from_rollout:
            rollout = self.scorer.rollout(cast(nn.Module, module.network), rows.index.nunique())
            self.metrics |= dict.fromkeys(self.from_rollout, math.nan) | rollout.metrics
        trainer.callback_metrics.update({name: torch.tensor(value) for name, value in self.metrics.items()})


@dataclass(frozen=True)
class Goal:
    """What a run's validations decide by."""

    monitor: str
    maximized: bool
    keep_final: bool  # the last weights are kept, not the best
    patience: int | None
    # Asked after each validation, with its index from 0 and the best monitored value so far.
    should_prune: Callable[[int, float], bool] | None = None
    required: Sequence[str] = ()  # other metrics that each validation must give
    tie_break: str | None = None  # of which less is better


class Recorder(Checkpoint):
    """Adds a row at each validation, or at each epoch's end when there is no validation.

    Lightning calls a `Checkpoint` last, so the rows hold what the module and the other callbacks have logged.
    """

    def __init__(self, folder: RunFolder, budget: Budget, validation: Validation | None, goal: Goal) -> None:
        self.folder, self.budget, self.validation, self.goal = folder, budget, validation, goal
        self.listeners: list[Callable[[list[Row]], None]] = []
        self.on_restored: Callable[[list[Row]], None] | None = None  # is handed a continued run's earlier rows
        self.rows: list[Row] = []
        self.logged: list[str] = []  # the rows' names that came from `self.log`
        self.ending: Ending | None = None
        self._sums: dict[str, Tensor] = {}  # of each loss term since the last row
        self._batches = 0
        self._own_names: set[str] | None = None  # those of a row that still waits for the epoch's logged values

    @property
    def best_index(self) -> int:
        """Of the row with the best monitored value."""
        sign = -1 if self.goal.maximized else 1
        costs = [sign * row.get(self.goal.monitor, math.nan) for row in self.rows]
        ties = [row.get(self.goal.tie_break or "", 0.0) for row in self.rows]
        keys = [(math.inf if math.isnan(cost) else cost, tie) for cost, tie in zip(costs, ties, strict=True)]
        return keys.index(min(keys))

    def on_train_batch_start(self, trainer: Trainer, *_: Any) -> None:
        self._publish(trainer)  # after a validation in the middle of an epoch

    def on_train_batch_end(self, trainer: Trainer, module: LightningModule, outputs: Any, *_: Any) -> None:
        for name, term in outputs.items():
            # Lightning hands over `loss` divided by the number of batches that it accumulates.
            weight = trainer.accumulate_grad_batches if name == "loss" else 1
            total = self._sums[name].to(term.device) if name in self._sums else torch.zeros_like(term)
            self._sums[name] = total.add(term, alpha=weight)
        self._batches += 1
        if self._batches % _CHECK_EVERY == 0 and not math.isfinite(self._mean_terms(trainer)["train/loss"]):
            trainer.should_stop = True
        if trainer.should_stop:  # whoever stops the run, it ends with a validation
            trainer.check_val_every_n_epoch = 1

    def on_validation_end(self, trainer: Trainer, module: LightningModule) -> None:
        if self.validation is not None and not trainer.sanity_checking:
            self._add_row(trainer, self.validation.metrics)

    def on_train_epoch_end(self, trainer: Trainer, module: LightningModule) -> None:
        if self.validation is None:
            self._add_row(trainer, {})
        self._publish(trainer)
        if trainer.should_stop and self.rows:  # perhaps by a callback; a resumed run must then not go on
            self.ending = self.ending or "complete"

    def _mean_terms(self, trainer: Trainer) -> Row:
        reduce = trainer.strategy.reduce
        return {f"train/{name}": float(reduce(total / self._batches)) for name, total in self._sums.items()}

    def _add_row(self, trainer: Trainer, scores: Row) -> None:
        row = {
            "epoch": trainer.current_epoch + 1,
            "step": trainer.global_step,
            "seconds": self.budget.seconds,
            "progress": min(self.budget.progress, 1),
            "lr": self.budget.lr,
            **self._mean_terms(trainer),
            **scores,
        }
        self.rows.append(row)
        self._sums, self._batches, self._own_names = {}, 0, set(row)
        self._take_logged_values(trainer)
        if scores:
            self._require_metrics(row)

        self.ending = trainer.strategy.broadcast(self._verdict())
        is_kept = trainer.strategy.broadcast(self.goal.keep_final or self.best_index == len(self.rows) - 1)
        if is_kept and self.ending != "diverged":
            # Averaged weights are the ones validated, but Lightning stores them only in a whole checkpoint.
            averaged = any(isinstance(each, WeightAveraging) for each in trainer.callbacks)  # type: ignore[attr-defined]
            trainer.save_checkpoint(self.folder.best_checkpoint, weights_only=not averaged)
        trainer.should_stop |= self.ending is not None

    def _take_logged_values(self, trainer: Trainer) -> None:
        for name, value in trainer.callback_metrics.items():
            if self._own_names is not None and name not in self._own_names:
                self.rows[-1][name] = float(value)
                if name not in self.logged:
                    self.logged.append(name)

    def _require_metrics(self, row: Row) -> None:
        for name in (self.goal.monitor, *self.goal.required):
            if name not in row:
                raise ConfigError(f"Validation gives no {name}. It gives: {', '.join(row)}.")

    def _publish(self, trainer: Trainer) -> None:
        """Hand the newest row to the listeners. A training epoch's logged means arrive only after its validation."""
        if self._own_names is None:
            return
        self._take_logged_values(trainer)
        self._own_names = None
        if trainer.is_global_zero:
            for listener in self.listeners:
                listener(self.rows)

    def _verdict(self) -> Ending | None:
        goal, latest, index = self.goal, self.rows[-1], len(self.rows) - 1
        may_be_withheld = self.validation is not None and goal.monitor in self.validation.from_rollout
        if not math.isfinite(latest["train/loss"] + (0 if may_be_withheld else latest.get(goal.monitor, 0))):
            return "diverged"
        finished = self.budget.progress >= 1
        if self.validation is not None:
            best = self.best_index
            finished |= goal.patience is not None and index - best >= goal.patience
            if not finished and goal.should_prune and goal.should_prune(index, self.rows[best][goal.monitor]):
                return "pruned"
        return "complete" if finished else None

    def on_load_checkpoint(self, trainer: Trainer, module: LightningModule, checkpoint: dict[str, Any]) -> None:
        trainer.should_stop = self._ending_of(checkpoint["callbacks"][self.state_key]) is not None

    def _ending_of(self, state: dict[str, Any]) -> Ending | None:
        """A pruned run goes on once its search has lifted the rule that stopped it."""
        ending: Ending | None = state["ending"]
        return None if ending == "pruned" and not self.goal.should_prune else ending

    def state_dict(self) -> dict[str, Any]:
        state = {"rows": self.rows, "logged": self.logged, "ending": self.ending}
        return state | {"sums": self._sums, "batches": self._batches}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.rows, self.logged = state_dict["rows"], state_dict.get("logged", [])
        self.ending = self._ending_of(state_dict)
        self._sums, self._batches = state_dict["sums"], state_dict["batches"]
        if self.on_restored and self.rows:
            self.on_restored(self.rows)
