"""A run's life: claim its folder, train or continue, and record how it ended."""

import errno
import logging
import secrets
import signal
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from omegaconf import OmegaConf

from roadsweep.errors import DataError, ShapeError, UserError
from roadsweep.runs.command import remember
from roadsweep.runs.continuing import changes_since, other_work_error
from roadsweep.runs.files import write_text
from roadsweep.runs.lock import locked
from roadsweep.runs.run import RunFolder, RunResult
from roadsweep.training.config import Config, blank_result, open_data
from roadsweep.training.processes import is_follower
from roadsweep.training.trial import TrialContext

log = logging.getLogger(__name__)


def train(config: Config, folder: RunFolder, trial: TrialContext | None = None) -> RunResult:
    """Train to the end, continuing any earlier work in `folder`.

    How the run ended is returned, not raised. Only what needs the user is raised: a mistake, or a full disk.
    """
    data = open_data(config)
    name = trial.name if trial else f"{config['model_name']}-{config['data']['name']}-seed{config['seed']}"
    result = blank_result(config, name)
    if is_follower():
        _fit(config, data, folder, result, trial)
        return result

    with locked(folder.path, wait=trial is not None), _terminate_as_interrupt():
        if folder.exists():
            stored = folder.read()
            if changes := changes_since(stored, config, data.fingerprint):
                raise other_work_error(folder.path, "run", changes)
            worth_retrying = stored.status == "failed" and trial is None
            if stored.finished and not worth_retrying:
                return stored
            result.wandb_id = stored.wandb_id
        if trial is None:
            remember(folder.path)
        try:
            result.samples, result.data, result.warnings = data.counts(), data.describe(), data.warnings()
            _require_samples(result.samples, config["retrain"])
            for warning in result.warnings:
                log.log(logging.DEBUG if trial else logging.WARNING, "Warning: %s", warning)
            result.wandb_id = result.wandb_id or secrets.token_hex(6)
            write_text(folder.config_file, OmegaConf.to_yaml(config))
            folder.write(result)
            _fit(config, data, folder, result, trial)
        except (KeyboardInterrupt, SystemExit):  # Lightning turns signals into the second
            result.status, result.cause = "interrupted", "stopped by a signal"
        except Exception as error:
            if _needs_user(error, trial):
                if not folder.last_checkpoint.exists():
                    folder.result_file.unlink(missing_ok=True)  # nothing was trained: let the mended command in
                raise
            result.status, result.cause = "failed", f"{type(error).__name__}: {error}".splitlines()[0]
            write_text(folder.error_file, traceback.format_exc())
        result.data["fingerprint"] = data.fingerprint
        folder.write(result)
    return result


def _fit(config: Config, data: Any, folder: RunFolder, result: RunResult, trial: TrialContext | None) -> None:
    from roadsweep.training.fit import fit  # Lightning takes seconds to import: check everything else first

    fit(config, data, folder, result, trial)


def _needs_user(error: Exception, trial: TrialContext | None) -> bool:
    if isinstance(error, OSError):
        return error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    if trial and isinstance(error, ShapeError):  # if nothing swept bears on the size, every trial would fail
        return not any(key.lstrip("+").split(".")[0] in ("model", "data", "experiment") for key in trial.params)
    return isinstance(error, UserError)


def _require_samples(counts: dict[str, int], retrain: bool) -> None:
    for split in ("train",) if retrain else ("train", "val"):
        if not counts[split]:
            raise DataError(f"The {split} split is empty. Give more data, or change how it is split.")


@contextmanager
def _terminate_as_interrupt() -> Iterator[None]:
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)
