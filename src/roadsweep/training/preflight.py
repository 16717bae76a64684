"""What is checked with torch before anything trains: the parts' settings, the network's output, and checkpoints."""

import inspect
import json
import logging
import secrets
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning import LightningModule, Trainer

from roadsweep.errors import ConfigError, DataError, ShapeError
from roadsweep.runs.files import atomic
from roadsweep.runs.run import RunFolder, RunResult, data_changes, other_work_error
from roadsweep.runs.settings import Config
from roadsweep.runs.sweep import SweepFolder
from roadsweep.runs.targets import build, build_task, factory
from roadsweep.task import Task
from roadsweep.training.budget import Limits
from roadsweep.training.checkpoint import (
    CARD_KEY,
    DamagedCheckpointError,
    chosen_checkpoint,
    load_weights,
    read_checkpoint,
    run_of,
)
from roadsweep.training.scoring import example_inputs
from roadsweep.training.trainer import user_callbacks

log = logging.getLogger(__name__)


def check_trials(trials: Iterable[tuple[Config, Mapping[str, Any]]]) -> None:
    """Raise the ConfigError that one of these configs, each with its data's preprocessing, would end in.

    Each distinct part is built once. Networks may be large, so only the first of each class is.
    """
    seen: set[str] = set()

    def is_new(*setting: Any) -> bool:
        known = len(seen)
        seen.add(json.dumps(setting, sort_keys=True))
        return len(seen) > known

    for config, preprocessing in trials:
        for key in ("loss", "augment", "schedule"):
            if is_new(key, config[key]):
                build(config, key)
        if is_new("optimizer", config["optimizer"]):
            factory(config, "optimizer")([torch.nn.Parameter(torch.zeros(2, 2))])
        if is_new("callbacks", config["callbacks"]):
            user_callbacks(config)
        if is_new("trainer", config["trainer"]):
            Limits.of(config["trainer"])
            _check_arguments(Trainer, config["trainer"], "trainer")
        if is_new("task", config["task"]):
            check_module(build_task(config["task"]))
        if is_new("model", sorted(config["model"]), config["model"].get("_target_")):
            _check_arguments(inspect.unwrap(factory(config, "model")), {}, "model")
            check_network(config, build_task(config["task"]), preprocessing)


def _check_arguments(target: Any, arguments: dict[str, Any], key: str) -> None:
    try:
        inspect.signature(target).bind(**arguments)
    except (TypeError, ValueError) as error:
        raise ConfigError(f"Cannot use the {key} settings: {error}") from error


def check_module(task: Task) -> None:
    """Refuse a module whose `test_step` would never be called."""
    if (module := task.module_class()).test_step is not LightningModule.test_step:
        raise ConfigError(
            f"{module.__name__}.test_step would never run: the task's scorer scores the test split. "
            "Remove it, and give a test metric to the scorer, as docs/tasks.md shows."
        )


def check_network(config: Config, task: Task, preprocessing: Mapping[str, Any]) -> None:
    """Refuse a user's network whose output has the wrong shape, which a loss might broadcast without complaint."""
    if config["model"]["_target_"].startswith("roadsweep.networks."):
        return
    inputs = example_inputs(preprocessing, count=2)
    try:
        with torch.no_grad():
            output = build(config, "model").eval()(*inputs)
    except Exception:  # training will meet this too, and record it as the run's own failure
        return
    task.check_output(output, inputs[0])


def can_continue(folder: RunFolder, identity: dict[str, str]) -> bool:
    """Whether the folder has checkpoints to go on from. Damaged ones are set aside, so that the run starts again."""
    if not folder.last_checkpoint.exists():
        return False
    try:
        last = read_checkpoint(folder.last_checkpoint)
        if folder.best_checkpoint.exists():
            read_checkpoint(folder.best_checkpoint)
    except DamagedCheckpointError:
        aside = folder.path / "checkpoints-damaged"
        shutil.rmtree(aside, ignore_errors=True)
        folder.last_checkpoint.parent.rename(aside)
        log.warning("Warning: a checkpoint is damaged, so its run starts again. The old ones are in %s", aside)
        return False
    if changes := data_changes(last[CARD_KEY]["data"], identity):
        raise other_work_error(folder.path, "run", changes)
    return True


def start_from(source: str, network: torch.nn.Module, result: RunResult, sweep: SweepFolder | None) -> list[str]:
    """Give a new run's network the weights of another run, and return what its scores' readers must know."""
    path = _frozen(source, sweep) if sweep else chosen_checkpoint(Path(source))
    checkpoint = read_checkpoint(path)
    try:
        load_weights(network, checkpoint, path)
    except ConfigError as error:
        raise ShapeError(str(error)) from error  # in a sweep over the model, this costs only one trial

    earlier = run.read() if (run := run_of(path)) else None
    if earlier is None or earlier.data.get("fingerprint") != result.data["fingerprint"]:
        return []
    if earlier.config["retrain"] and not result.config["retrain"]:
        raise DataError(
            f"{source} was trained on this data's validation split, so validation could not judge a run that starts "
            "from it. Give init_from a run that was not retrained."
        )
    same_splits = earlier.comparability == result.comparability and earlier.samples["test"] == result.samples["test"]
    if same_splits and (earlier.config["retrain"] or earlier.samples["val"] == result.samples["val"]):
        return []
    return ["The first weights come from this data split another way, so they may have seen the scored samples."]


def _frozen(source: str, sweep: SweepFolder) -> Path:
    """The sweep's own copy of the weights, since their run may train on, and their sweep may find another winner."""
    frozen = sweep.start_of(source)
    if not frozen.path.is_dir():
        path = chosen_checkpoint(Path(source))
        read_checkpoint(path)  # what cannot be used is refused under its own name, and is not kept
        draft = RunFolder(frozen.path.with_name(f".partial-{secrets.token_hex(4)}"))
        with atomic(draft.best_checkpoint) as scratch:
            shutil.copyfile(path, scratch)
        if run := run_of(path):
            draft.write(run.read())
        try:
            draft.path.rename(frozen.path)
        except OSError:
            shutil.rmtree(draft.path)
            if not frozen.path.is_dir():  # else a trial beside this one came first
                raise
    return frozen.best_checkpoint
