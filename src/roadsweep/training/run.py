"""A run's life: claim its folder, train or continue, and record how it ended."""

import errno
import logging
import platform
import secrets
import signal
import threading
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
from omegaconf import OmegaConf

from roadsweep.data.samples import Data
from roadsweep.errors import DataError, ShapeError, UserError
from roadsweep.runs.code import code_hashes, edited_code_error, edited_modules, require_current_imports
from roadsweep.runs.files import atomic, locked, write_text
from roadsweep.runs.run import RunFolder, RunResult, changes_since, other_work_error
from roadsweep.runs.settings import Config, escaped
from roadsweep.runs.sweep import SweepFolder
from roadsweep.runs.targets import build, build_task, trust
from roadsweep.task import Task
from roadsweep.training.config import maximized_among
from roadsweep.training.hardware import is_rank_zero

log = logging.getLogger(__name__)

_PACKAGES = ("roadsweep", "torch", "pytorch-lightning", "hydra-core", "optuna", "numpy")  # whose versions are kept


@dataclass(frozen=True)
class TrialContext:
    """What a run needs to know about the sweep that it belongs to."""

    name: str
    group: str
    params: dict[str, Any]  # by override key
    # Asked after each validation, with its index from 0 and the best monitored value so far.
    should_prune: Callable[[int, float], bool] | None = None
    sweep: SweepFolder | None = None  # which keeps the weights that its trials start from
    required_metrics: Sequence[str] = ()  # that the sweep ranks or limits by
    code: dict[str, str] | None = None  # the hashes of the code that this process imported, whatever is on disk now
    may_retry: bool = False  # a fault of the machine is raised as a `Setback`, instead of failing the run
    allow_silence: Callable[[float | None], None] | None = None  # is told for how many seconds a run is not yet hung


class Setback(Exception):
    """A run stopped for what may be the machine's fault. It is still `interrupted`, and worth another try."""


def train(
    config: Config,
    folder: RunFolder,
    trial: TrialContext | None = None,
    *,
    data: Data | None = None,
    on_claim: Callable[[Path], None] | None = None,
) -> RunResult:
    """Train to the end, continuing any earlier work in `folder`. `on_claim` is called once the folder is ours.

    How the run ended is returned, not raised. Only what needs the user is raised: a mistake, or a full disk.
    """
    task, data = build_task(config["task"]), data or build(config, "data")
    result = blank_result(config, trial.name if trial else None)
    result.code = code_hashes(config) if trial is None or trial.code is None else trial.code
    if not is_rank_zero():
        result.samples, result.data = data.counts(), data.describe()
        _fit(task, data, folder, result, trial)
        return result

    with locked(folder.path, wait=trial is not None), _terminate_as_interrupt():
        if folder.exists():
            stored = _same_work(folder, result, data)
            worth_retrying = trial is None and (stored.status == "failed" or folder.has_cut_file(stored))
            if stored.finished and not worth_retrying:  # a sweep decides that for its own runs
                return stored
            result.wandb_id, result.warnings = stored.wandb_id, stored.warnings
        if trial is None and not config["accept_code"]:  # a sweep's worker knows the hashes of what it imported
            require_current_imports(config)
        if on_claim:
            on_claim(folder.path)
        try:
            _begin(task, data, folder, result, quiet=trial is not None)
            _fit(task, data, folder, result, trial)
        except (KeyboardInterrupt, SystemExit):  # Lightning turns signals into the second
            result.status, result.cause = "interrupted", "stopped by a signal"
        except Exception as error:
            if _needs_user(error, trial):
                if not folder.last_checkpoint.exists():
                    folder.result_file.unlink(missing_ok=True)  # nothing was trained: let the mended command in
                raise
            cause = f"{type(error).__name__}: {error}".splitlines()[0]
            if trial and trial.may_retry and _may_be_the_machine(error):
                raise Setback(cause) from error
            result.status, result.cause = "failed", cause
            write_text(folder.error_file, traceback.format_exc())
        result.data |= data.identity()
        result.warnings = list(dict.fromkeys(result.warnings))
        result.maximized = maximized_among([result.monitor, *result.metrics], config, task)
        folder.write(result)
    return result


def blank_result(config: Config, name: str | None = None) -> RunResult:
    """The result of a run that has not begun."""
    task = build_task(config["task"])
    name = name or f"{config['model_name']}-{config['data']['name']}-seed{config['seed']}"
    result = RunResult(name, task.name, config["monitor"], config["seed"], config)
    result.versions = {"python": platform.python_version(), **{each: metadata.version(each) for each in _PACKAGES}}
    result.maximized = maximized_among([result.monitor], config, task)
    result.tie_breaks = task.tie_breaks()
    return result


def _same_work(folder: RunFolder, new: RunResult, data: Data) -> RunResult:
    """The folder's result, unless it is of other settings, data or code."""
    stored = folder.read()
    if changes := changes_since(stored, new.config, data.identity()):
        raise other_work_error(folder.path, "run", changes)
    edited = edited_modules(stored.code, new.code)
    if edited and folder.last_checkpoint.exists():  # before that, there is nothing to mix
        if not new.config["accept_code"]:
            raise edited_code_error(folder.path, edited, "accept_code=true")
        stored.code = new.code
        folder.write(stored)
    return stored


def _begin(task: Task, data: Data, folder: RunFolder, result: RunResult, quiet: bool) -> None:
    config = result.config
    result.samples, result.data = data.counts(), data.describe()
    result.warnings = list(dict.fromkeys([*data.warnings(), *result.warnings]))
    result.comparability = task.comparability_key(config["data"], result.data)
    for split in ("train",) if config["retrain"] else ("train", "val"):
        if not result.samples[split]:
            raise DataError(f"The {split} split is empty. Give more data, or change how it is split.")
    for warning in result.warnings:
        log.log(logging.DEBUG if quiet else logging.WARNING, "Warning: %s", warning)
    result.wandb_id = result.wandb_id or secrets.token_hex(6)
    trust([config[key] for key in ("task", "model", "data")])
    write_text(folder.config_file, OmegaConf.to_yaml(escaped(config | {"accept_code": False})))
    if (signature := data.signature("train+val" if config["retrain"] else "train")) is not None:
        with atomic(folder.signature_file) as scratch:
            np.save(scratch, signature, allow_pickle=False)
    folder.error_file.unlink(missing_ok=True)
    folder.write(result)


def _fit(task: Task, data: Data, folder: RunFolder, result: RunResult, trial: TrialContext | None) -> None:
    from roadsweep.training.fit import fit  # Lightning takes seconds to import: check everything else first

    fit(task, data, folder, result, trial)


def _needs_user(error: Exception, trial: TrialContext | None) -> bool:
    if isinstance(error, OSError):
        return error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    if trial and isinstance(error, ShapeError):  # if nothing swept bears on the size, every trial would fail
        return not any(key.lstrip("+").split(".")[0] in ("model", "data", "experiment") for key in trial.params)
    return isinstance(error, UserError) or (trial is not None and isinstance(error, ImportError))


def _may_be_the_machine(error: Exception) -> bool:
    """A disk or a network share that faltered, memory that a neighbour took, or a GPU in a bad state."""
    words = ("CUDA", "cuDNN", "CUBLAS", "out of memory", "allocate memory")
    return isinstance(error, OSError | MemoryError) or any(word in str(error) for word in words)


@contextmanager
def _terminate_as_interrupt() -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():  # only that one can handle signals
        yield
        return
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)
