"""Putting one training together, running it, and scoring the weights that it keeps."""

import logging
import math
from functools import partial
from typing import TYPE_CHECKING, Any

import pandas as pd
from PIL import Image
from pytorch_lightning import Callback, seed_everything
from torch import nn

from roadsweep.data.samples import Data
from roadsweep.errors import Interrupted
from roadsweep.runs.files import atomic, write_table
from roadsweep.runs.run import RunFolder, RunResult
from roadsweep.runs.targets import build, factory
from roadsweep.task import MetricName, Task
from roadsweep.training import hardware, preflight
from roadsweep.training.budget import Budget, Limits, Watchdog
from roadsweep.training.checkpoint import CARD_KEY, Card, read_checkpoint, rebuilt_network
from roadsweep.training.config import is_maximized
from roadsweep.training.console import quiet_lightning
from roadsweep.training.loggers import RunLogger, run_logger
from roadsweep.training.module import SamplesModule, TaskModule
from roadsweep.training.progress import Progress, Speedometer
from roadsweep.training.recorder import Goal, Recorder, Row, Validation
from roadsweep.training.resume import CheckpointFiles, SaveLast, Stopped
from roadsweep.training.scoring import example_inputs, latency_ms, score_split
from roadsweep.training.trainer import make_trainer, should_compile, should_graph, user_callbacks

if TYPE_CHECKING:
    from roadsweep.training.run import TrialContext

log = logging.getLogger(__name__)


@hardware.reusing_freed_memory()
@quiet_lightning()
def fit(task: Task, data: Data, folder: RunFolder, result: RunResult, trial: "TrialContext | None") -> None:
    """Train `result.config`, continuing from `last.ckpt` if there is one, and fill in `result`."""
    Training(task, data, folder, result, trial).run()


class Training:
    """Constructing it builds every part, so that a mistake shows before a logger has started."""

    def __init__(
        self, task: Task, data: Data, folder: RunFolder, result: RunResult, trial: "TrialContext | None"
    ) -> None:
        self.task, self.data, self.folder, self.result, self.trial = task, data, folder, result, trial
        self.config = config = result.config
        self.resuming = preflight.can_continue(folder, data.identity())
        preflight.check_module(task)
        preflight.check_network(config, task, data.preprocessing())

        seed_everything(config["seed"], verbose=False)
        self.split = "train+val" if config["retrain"] else "train"
        self.samples = data.samples(self.split)
        self.baseline = task.fit_baseline(data, self.split)
        self.scorer = None if config["retrain"] else task.scorer(data, "val", self.baseline)
        self.module = self._module()

        self.budget = Budget(build(config, "schedule"), config["seed"], Limits.of(config["trainer"]))
        self.speedometer = Speedometer()
        self.watchdog = None
        if trial and trial.allow_silence and self.budget.max_seconds < math.inf:
            self.watchdog = Watchdog(self.budget, self.module.compiled, trial.allow_silence)
        goal = self._goal()
        wanted = [name for name in (goal.monitor, *goal.required) if (kind := task.metric(name)) and kind.from_rollout]
        validation = Validation(self.scorer, wanted) if self.scorer else None
        self.recorder = Recorder(folder, self.budget, validation, goal)
        card = Card(
            task=task.name,
            task_settings=config["task"],
            network=config["model"],
            preprocessing=data.preprocessing(),
            units=task.output_units,
            baseline=self.baseline,
            data=data.describe(),
        )
        settings = config["trainer"] | ({} if validation else {"limit_val_batches": 0})
        self.trainer = make_trainer(settings, folder.path, self._callbacks(), CheckpointFiles(card))
        self.module.cuda_graph = should_graph(config, self.trainer)

    def run(self) -> None:
        """Train and score, with the logger open."""
        config, result = self.config, self.result
        if self.trial is None and hardware.is_rank_zero():
            device, verb = self.trainer.strategy.root_device.type, "Continuing" if self.resuming else "Training"
            where = f"on {device} in {self.trainer.precision}"
            log.info(f"{verb} {result.name} {where}, {len(self.samples):,} samples: {self.folder.path}")

        with run_logger(
            config["logger"] if hardware.is_rank_zero() else {"name": "csv"},
            self.folder.path,
            build=lambda settings, **arguments: build({"logger": settings}, "logger", **arguments),
            run_id=str(result.wandb_id),
            name=result.name,
            group=self.trial.group if self.trial else None,
            job_type="retrain" if config["retrain"] else "train",
            config=config,
        ) as logger:
            self._train(logger)
            if not hardware.is_rank_zero():
                return
            self._conclude()
            if result.status == "complete":
                self._score()
            if self.watchdog:
                self.watchdog.allow(None)  # the logger has time limits of its own
            logger.log_summary({**result.metrics, "status": result.status, "best_epoch": result.best_epoch})
        result.warnings += logger.warnings

    def _module(self) -> TaskModule:
        config = self.config
        network = build(config, "model")
        if config["init_from"] and not self.resuming:
            sweep = self.trial.sweep if self.trial else None
            self.result.warnings += preflight.start_from(config["init_from"], network, self.result, sweep)
            if hardware.is_rank_zero():
                self.folder.write(self.result)  # a continued run no longer looks at the source
        module = self.task.module_class()(
            network=network,
            loss=build(config, "loss"),
            augment=build(config, "augment"),
            optimizer=factory(config, "optimizer"),
        )
        module.prepare(self.data)
        module.compiled, module.must_compile = should_compile(config, self.samples), config["compile"] is True
        return module

    def _goal(self) -> Goal:
        config, trial = self.config, self.trial
        return Goal(
            config["monitor"],
            maximized=is_maximized(config["monitor"], config, self.task),
            keep_final=config["retrain"] or config["checkpoint"]["keep"] == "final",
            patience=config["patience"],
            should_prune=trial.should_prune if trial else None,
            required=trial.required_metrics if trial else (),
            tie_break=self.task.tie_breaks().get(config["monitor"]),
        )

    def _callbacks(self) -> list[Callback]:
        config, trial = self.config, self.trial
        callbacks: list[Callback] = [self.budget, self.speedometer]
        if self.recorder.validation:
            callbacks.append(self.recorder.validation)
        if hardware.is_rank_zero():
            show_bar = config["trainer"]["enable_progress_bar"]
            progress = Progress(self.result.name, config["monitor"], self.budget, show_bar, every_row=trial is None)
            self.recorder.listeners.append(progress.show_row)
            callbacks.append(progress)
        if self.watchdog:
            callbacks.append(self.watchdog)
        save_last = SaveLast(self.folder.last_checkpoint, config["checkpoint"]["every_seconds"])
        return [*callbacks, *user_callbacks(config), self.recorder, save_last]

    def _train(self, logger: RunLogger) -> None:
        self.trainer.logger = logger
        self.recorder.on_restored = logger.log_rows
        self.recorder.listeners.append(partial(self._store_row, logger))
        validation = self.scorer.samples if self.scorer else None
        batches = SamplesModule(self.samples, validation, self.data.batch_size, self.config["seed"])
        checkpoint = self.folder.last_checkpoint if self.resuming else None
        try:
            self.trainer.fit(self.module, batches, ckpt_path=checkpoint, weights_only=True)
        except Stopped:
            raise Interrupted from None
        finally:
            self.result.epochs = int(self.recorder.rows[-1]["epoch"]) if self.recorder.rows else 0
            self.result.seconds = self.budget.seconds
            self.result.train_samples_per_second = self.speedometer.samples_per_second

    def _store_row(self, logger: RunLogger, rows: list[Row]) -> None:
        write_table(self.folder.curves_file, pd.DataFrame(rows))
        network: nn.Module = self.module.network
        was_training = network.training
        preview = self.scorer.preview(network.eval()) if self.scorer else None
        network.train(was_training)
        path = self.folder.preview_file(int(rows[-1]["step"]))
        if preview is not None:
            with atomic(path) as scratch:
                Image.fromarray(preview).save(scratch, quality=90)
        logger.log_rows(rows, None if preview is None else path)

    def _conclude(self) -> None:
        """How training ended, with the best validation so far for a run that will not be scored."""
        result, recorder = self.result, self.recorder
        write_table(self.folder.curves_file, pd.DataFrame(recorder.rows))  # in case it was lost since the last row
        result.status = recorder.ending or "complete"
        is_final = recorder.goal.keep_final and result.status == "complete"
        row = recorder.rows[-1 if is_final else recorder.best_index]
        names = [name for name in row if MetricName.parse(name).split == "val" or name in recorder.logged]
        result.metrics = _finite({name: row[name] for name in names})
        result.metrics["model/parameters"] = sum(weights.numel() for weights in self.module.network.parameters())
        result.best_epoch = int(row["epoch"])
        result.cause = {
            "pruned": f"behind the other trials after epoch {result.epochs}",
            "diverged": f"the loss or the scores were not finite in epoch {result.epochs}; try a lower optimizer.lr",
        }.get(result.status)
        if self.config["retrain"]:
            result.samples.update(train=len(self.samples), val=0)

    def _score(self) -> None:
        """The kept weights, in one process and in float32."""
        config, result, task = self.config, self.result, self.task
        checkpoint = read_checkpoint(self.folder.best_checkpoint)
        network = rebuilt_network(checkpoint, self.folder.best_checkpoint).to(self.trainer.strategy.root_device)
        baseline = checkpoint[CARD_KEY]["baseline"]
        metrics: dict[str, float] = {}
        if config["measure_latency"]:
            metrics["model/latency_ms"] = latency_ms(network, example_inputs(self.data.preprocessing()))
        if self.watchdog:
            network.register_forward_pre_hook(self.watchdog.renew)
        if task.scores_training_split:
            scorer = task.scorer(self.data, self.split, baseline)
            metrics |= scorer.metrics(scorer.all_rows(network, config["trainer"]["limit_train_batches"]))
        for split in ("val", "test") if config["test"] else ("val",):
            if result.samples[split]:
                scorer, limit = task.scorer(self.data, split, baseline), config["trainer"].get(f"limit_{split}_batches")
                scores, warnings = score_split(task, scorer, network, self.folder, limit)
                metrics |= scores
                result.warnings += warnings
        result.metrics |= _finite(metrics)
        result.best_epoch = checkpoint["epoch"] + 1


def _finite(metrics: dict[str, Any]) -> dict[str, float]:
    return {name: value for name, value in metrics.items() if math.isfinite(value)}
