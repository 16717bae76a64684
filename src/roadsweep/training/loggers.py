"""The Trainer's logger. It passes curves on to W&B, TensorBoard or any Lightning logger, and survives their faults."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from pytorch_lightning.loggers import Logger, TensorBoardLogger, WandbLogger
from pytorch_lightning.loggers.logger import DummyLogger
from pytorch_lightning.utilities.seed import isolate_rng

from roadsweep.errors import ConfigError
from roadsweep.runs.logger_guard import Backend, Guard
from roadsweep.runs.targets import locate
from roadsweep.runs.wandb_files import client_settings
from roadsweep.runs.wandb_run import OPTIONS, STEP, WandbRun, check_logger, end_core, kind_of, mode_of

_NO_EXPERIMENT = DummyLogger().experiment  # takes any call, and does nothing


class _LightningRun(Backend):
    """The Lightning logger that `make` returns."""

    def __init__(self, title: str, make: Callable[[], Logger], config: dict[str, Any]) -> None:
        super().__init__()
        self.title, self._make, self._config = title, make, config
        self._last_step = 0

    def open(self) -> None:
        try:
            self._logger = self._make()
        except ConfigError as error:  # its arguments are checked already, so the cause may well be a server
            raise RuntimeError(str(error.__cause__ or error)) from error
        if isinstance(self._logger, WandbLogger):
            client_settings()
        self.experiment = getattr(self._logger, "experiment", _NO_EXPERIMENT)
        if isinstance(self._logger, TensorBoardLogger):
            self.charted = _points_in_events(self._logger.log_dir)
        self.log_hyperparams(self._config)

    def log(self, values: dict[str, float], step: int, preview: Path | None) -> None:
        self._last_step = max(self._last_step, step)
        self._logger.log_metrics(values, step)
        if preview and isinstance(self._logger, TensorBoardLogger):
            with Image.open(preview) as picture:
                self.experiment.add_image("preview", np.asarray(picture.convert("RGB")), step, dataformats="HWC")
        elif preview and isinstance(self._logger, WandbLogger):
            self._logger.log_image("preview", [str(preview)], step)
        self._logger.save()

    def log_hyperparams(self, values: dict[str, Any]) -> None:
        self._logger.log_hyperparams(values)

    def close(self, summary: dict[str, Any], failed: bool) -> None:
        # Lightning's loggers have no summary. Under their own names, the kept weights' scores would bend the curves.
        scores = {f"result/{name}": float(value) for name, value in summary.items() if isinstance(value, Real)}
        if scores and isinstance(self._logger, TensorBoardLogger):
            if not failed:  # TensorBoard shows only a run's first table of hyperparameters
                self._logger.log_hyperparams(self._config, scores, self._last_step)
        elif scores:
            self._logger.log_metrics(scores, self._last_step)
        self._logger.finalize("failed" if failed else "success")
        if isinstance(self._logger, WandbLogger):  # it would go on to log the next trial into this run
            self.experiment.finish(exit_code=int(failed))

    def abandon(self) -> None:
        if isinstance(self._logger, WandbLogger):
            end_core()
        else:
            self._logger.finalize("failed")  # it may yet write out what it has


def _points_in_events(folder: str) -> set[tuple[str, int]]:
    from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader

    events = (event for file in Path(folder).glob("*tfevents*") for event in LegacyEventFileLoader(str(file)).Load())
    return {(value.tag, event.step) for event in events for value in event.summary.value}


def _parameters_of(target: Any) -> set[str]:
    """The names of a logger's arguments, with those that it hands on to its base classes."""
    names: set[str] = set()
    for part in getattr(target, "__mro__", [target]):
        parameters = inspect.signature(part).parameters
        names |= set(parameters)
        if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
            break
    return names


def _own_settings(settings: dict[str, Any], folder: Path) -> dict[str, Any]:
    """The settings for `logger._target_`, less what it has only by being added on top of a shipped logger."""
    target = locate(settings["_target_"])
    try:
        if isinstance(target, type) and not hasattr(target, "log_metrics"):
            raise TypeError("it is not a Lightning logger")
        own, accepted = dict(settings), _parameters_of(target)
        if own.get("name") == "wandb":
            unused = [key for key in OPTIONS["wandb"] if key not in accepted or own.get(key) is None]
            if target is WandbLogger:  # it hands these to wandb.init, and would go online without a mode
                unused = ["upload_winner"]
                own["mode"] = mode_of(settings)
            own = {key: value for key, value in own.items() if key not in ("name", *unused)}
        elif own.get("name") in tuple(OPTIONS) and "name" not in accepted:
            del own["name"]
        if "save_dir" in accepted and own.get("save_dir") is None:
            own["save_dir"] = str(folder)
        inspect.signature(target).bind(**{key: value for key, value in own.items() if not key.startswith("_")})
    except (TypeError, ValueError) as error:
        raise ConfigError(f"Cannot use logger._target_={settings['_target_']}: {error}.") from error
    return own


def _steps_of_row(step: int) -> tuple[int, int]:
    """Where Lightning logs the values of the row at `step`. It counts a step only after the validation that follows."""
    return step - 1, step


def _keeping_random_state() -> AbstractContextManager[None]:
    return isolate_rng(include_cuda=torch.cuda.is_initialized())


class RunLogger(Logger):
    """Charts each point once, against the training step. `warnings` says what went wrong with logging.

    With no backend, as for `logger=csv`, it does nothing.
    """

    def __init__(self, backend: Backend | None, folder: Path, name: str) -> None:
        self.warnings: list[str] = backend.warnings if backend else []
        self._guard = Guard(backend) if backend else None
        self._folder, self._name = folder, name
        self._rows: list[dict[str, float]] = []
        self._previews: dict[int, Path] = {}  # by step
        self._summary: dict[str, Any] = {}
        # Lightning's latest values wait here, since the row that comes next may hold them too.
        self._held: dict[int, dict[str, float]] = {}  # by step
        self._step = 0

    @property
    def name(self) -> str:
        """The run's name."""
        return self._name

    @property
    def version(self) -> str:
        """Empty, since each run has its own folder."""
        return ""

    @property
    def save_dir(self) -> str:
        """The run's folder."""
        return str(self._folder)

    @property
    def experiment(self) -> Any:
        """The backend's own object, such as W&B's Run. Without a backend, an object that takes any call."""
        return self._guard.backend.experiment if self._guard and self._call(lambda _: None) else _NO_EXPERIMENT

    def log_hyperparams(self, params: Any, *args: Any, **kwargs: Any) -> None:
        """Add a mapping or a Namespace to the logged config."""
        if values := dict(params if hasattr(params, "keys") else vars(params)):
            self._call(lambda backend: backend.log_hyperparams(values))

    def log_metrics(self, metrics: dict[str, float], step: int | None = None) -> None:
        """Chart values from `self.log` or a callback, unless a row charts them. `step` defaults to the last one."""
        if self._guard is None:
            return
        self._step = self._step if step is None else step
        # Lightning's `epoch` counts from 0, and the rows' from 1.
        values = {name: value for name, value in metrics.items() if name != "epoch"}
        self._held.setdefault(self._step, {}).update(values)
        self._drop_repeats()
        if settled := [held for held in self._held if held not in _steps_of_row(self._step)]:
            self._call(lambda backend: self._catch_up(backend, settled))
            self._held = {held: values for held, values in self._held.items() if held not in settled}

    def log_rows(self, rows: list[dict[str, float]], preview: Path | None = None) -> None:
        """Chart those that are new among all `rows` so far, each at its `step`. `preview` is the last row's picture."""
        self._rows = list(rows)
        if rows and preview:
            self._previews[int(rows[-1][STEP])] = preview
        self._drop_repeats()
        self._call(lambda backend: self._catch_up(backend, list(self._held)))
        self._held = {}

    def log_summary(self, values: dict[str, Any]) -> None:
        """Set final values, which are logged when the run ends."""
        self._summary |= values

    def _drop_repeats(self) -> None:
        for row in self._rows[-1:]:
            for step in self._held.keys() & _steps_of_row(int(row[STEP])):
                self._held[step] = {name: value for name, value in self._held[step].items() if name not in row}

    def _catch_up(self, backend: Backend, held_steps: list[int]) -> None:
        """Send the values held at these steps, and the rows that the backend lacks or has lost to a fault."""
        points: list[tuple[int, dict[str, float], Path | None]] = [
            (step, self._held[step], None) for step in held_steps
        ]
        points += [(int(row[STEP]), row, self._previews.get(int(row[STEP]))) for row in self._rows[backend.rows_sent :]]
        for step, values, preview in sorted(points, key=lambda point: point[0]):
            new = {
                name: value for name, value in values.items() if name != STEP and (name, step) not in backend.charted
            }
            preview = None if ("preview", step) in backend.charted else preview
            if new or preview:
                backend.log(new, step, preview)
        backend.rows_sent = len(self._rows)

    def _call(self, action: Callable[[Backend], object]) -> bool:
        if (guard := self._guard) is None:
            return False
        with _keeping_random_state():
            return guard.call(lambda: action(guard.backend))

    def _close(self, failed: bool, retry: bool) -> None:
        if (guard := self._guard) is None:
            return

        def finish() -> None:
            self._catch_up(guard.backend, list(self._held))
            guard.backend.close(self._summary, failed)

        with _keeping_random_state():
            guard.close(finish, retry=retry)


@contextmanager
def run_logger(
    settings: dict[str, Any],
    folder: Path,
    *,
    build: Callable[..., Any],
    run_id: str,
    name: str,
    group: str | None,
    job_type: str,
    config: dict[str, Any],
) -> Iterator[RunLogger]:
    """The logger of the run in `folder`, which is finished however the block ends.

    `settings` is the config's `logger` section, and `build` instantiates a dict that has a `_target_`. Settings
    that cannot work, and a missing API key, raise ConfigError. Any other fault is only added to `warnings`.
    """
    check_logger(settings)
    backend: Backend | None = None
    match kind_of(settings):
        case "wandb":
            backend = WandbRun(settings, folder, run_id, name=name, group=group, job_type=job_type, config=config)
        case "tensorboard":
            make = partial(TensorBoardLogger, folder, name="tensorboard", version="", default_hp_metric=False)
            backend = _LightningRun("TensorBoard", make, config)
        case "lightning":
            own = _own_settings(settings, folder)
            backend = _LightningRun(own["_target_"].rpartition(".")[2], partial(build, own), config)
    logger = RunLogger(backend, folder, name)
    try:
        logger._call(lambda _: None)  # opens the backend
        yield logger
    except BaseException:
        logger._close(failed=True, retry=False)  # the machine may be shutting down
        raise
    logger._close(failed=False, retry=True)
