"""Putting one training together, running it, and scoring the weights that it keeps."""

import logging
import math
from functools import partial
from typing import Any

import pandas as pd
from PIL import Image
from pytorch_lightning import Callback, seed_everything
from torch import nn

from roadsweep.data.module import SamplesModule
from roadsweep.runs.files import atomic, write_table
from roadsweep.runs.run import RunFolder, RunResult
from roadsweep.runs.wandb_run import wandb_run
from roadsweep.scoring.scorer import Scorer
from roadsweep.training import hardware
from roadsweep.training.budget import Budget
from roadsweep.training.checkpoint import UNITS, Card
from roadsweep.training.compilation import should_compile, should_graph
from roadsweep.training.config import Config, build, factory
from roadsweep.training.console import quieten_lightning
from roadsweep.training.processes import is_follower
from roadsweep.training.progress import Progress, Speedometer
from roadsweep.training.recorder import Recorder, Row
from roadsweep.training.resume import CheckpointFiles, Interrupted, SaveLast
from roadsweep.training.scores import SCORERS, record_scores
from roadsweep.training.trainer import limits_of, make_trainer
from roadsweep.training.trial import TrialContext

log = logging.getLogger(__name__)


@hardware.reusing_freed_memory()
def fit(config: Config, data: Any, folder: RunFolder, result: RunResult, trial: TrialContext | None) -> None:
    """Train, continuing from `last.ckpt` if there is one, and fill in `result`."""
    quieten_lightning()
    seed_everything(config["seed"], verbose=False)
    task_name, settings = config["task_name"], config["trainer"]
    limits, device = limits_of(settings), hardware.device_type(settings["accelerator"])

    training_split = "train+val" if config["retrain"] else "train"
    samples = data.samples(training_split)
    baseline = SCORERS[task_name].fit_baseline(data, training_split)
    scorer = None if config["retrain"] else SCORERS[task_name](data, "val", baseline)
    card = Card(task_name, config["model"], data.preprocessing(), UNITS[task_name], baseline, data.describe())
    network = build(config, "model")

    budget = Budget(build(config, "schedule"), config["seed"], limits.steps, limits.seconds)
    speedometer = Speedometer()
    progress = Progress(result.name, result.monitor, budget, settings["enable_progress_bar"], every_row=trial is None)
    recorder = Recorder(
        folder,
        budget,
        scorer,
        result.monitor,
        keep_final=config["retrain"] or config["checkpoint"]["keep"] == "final",
        patience=config["patience"],
        should_prune=trial.should_prune if trial else None,
        listeners=[progress.show_row],
    )
    callbacks: list[Callback] = [budget, speedometer, recorder, *([] if is_follower() else [progress])]
    callbacks.append(SaveLast(folder.last_checkpoint, config["checkpoint"]["every_seconds"]))
    unvalidated = {"limit_val_batches": 0} if scorer is None else {}
    trainer = make_trainer({**settings, **unvalidated}, folder.path, callbacks, CheckpointFiles(card))

    task = build(
        config,
        "task",
        network=network,
        loss=build(config, "loss"),
        augment=build(config, "augment"),
        optimizer=factory(config, "optimizer"),
        score=scorer.rows if scorer else None,
        compiled=should_compile(config, samples),
        cuda_graph=should_graph(config, trainer),
    )
    resuming = folder.last_checkpoint.exists()
    if trial is None and not is_follower():
        log.info(
            "%s %s on %s in %s, %s samples: %s",
            *("Continuing" if resuming else "Training", result.name, device, trainer.precision, f"{len(samples):,}"),
            folder.path,
        )

    with wandb_run(
        {"name": "none"} if is_follower() else config["logger"],
        folder.path,
        run_id=str(result.wandb_id),
        name=result.name,
        group=trial.group if trial else None,
        job_type="retrain" if config["retrain"] else "train",
        config=config,
    ) as tracker:
        recorder.listeners.append(partial(_log_row, folder, tracker, scorer, network))
        module = SamplesModule(samples, scorer.samples if scorer else None, data.batch_size, config["seed"])
        try:
            trainer.fit(task, module, ckpt_path=folder.last_checkpoint if resuming else None, weights_only=True)
        except Interrupted:
            raise KeyboardInterrupt from None
        finally:
            result.epochs, result.seconds = int(recorder.rows[-1]["epoch"]) if recorder.rows else 0, budget.seconds
            result.train_samples_per_second = speedometer.samples_per_second
        if is_follower():
            return
        if config["retrain"]:
            result.samples.update(train=len(samples), val=0)
        _conclude(result, recorder)
        result.metrics["model/parameters"] = sum(weights.numel() for weights in network.parameters())
        if result.status == "complete":
            record_scores(config, data, folder, result, trainer.strategy.root_device)
        if tracker is not None:
            tracker.summary.update({**result.metrics, "status": result.status, "best_epoch": result.best_epoch})


def _log_row(folder: RunFolder, tracker: Any, scorer: Scorer | None, network: nn.Module, rows: list[Row]) -> None:
    write_table(folder.curves_file, pd.DataFrame(rows))
    logged: dict[str, Any] = dict(rows[-1])
    training = network.training
    preview = scorer.preview(network.eval()) if scorer else None
    network.train(training)
    if preview is not None:
        path = folder.preview_file(int(logged["step"]))
        with atomic(path) as scratch:
            Image.fromarray(preview).save(scratch, quality=90)
    if tracker is not None:
        import wandb

        tracker.log(logged if preview is None else {**logged, "preview": wandb.Image(path)})


def _conclude(result: RunResult, recorder: Recorder) -> None:
    """How training ended, with the best validation so far for a run that will not be scored."""
    ending = recorder.ending or "complete"
    best = recorder.rows[recorder.best_index]
    result.metrics = {name: value for name, value in best.items() if name.startswith("val/") and math.isfinite(value)}
    result.status, result.best_epoch = ending, int(best["epoch"])
    result.cause = {
        "pruned": f"behind the other trials after epoch {result.epochs}",
        "diverged": f"the loss or the predictions were not finite in epoch {result.epochs}; try a lower optimizer.lr",
    }.get(ending)
