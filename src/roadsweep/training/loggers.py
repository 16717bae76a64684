"""The Trainer's logger. It passes curves on to W&B, TensorBoard or any Lightning logger, and survives their faults."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pytorch_lightning.loggers import Logger, TensorBoardLogger
from pytorch_lightning.loggers.logger import DummyLogger

from roadsweep.runs.wandb_run import OPTIONS, STEP, WandbRun, kind_of

log = logging.getLogger(__name__)


class _LightningRun:
    def __init__(self, logger: Logger, config: dict[str, Any]) -> None:
        self.logger, self.experiment = logger, getattr(logger, "experiment", None)
        logger.log_hyperparams(config)

    def log(self, values: dict[str, float], step: int, preview: Path | None = None) -> None:
        self.logger.log_metrics(values, step)
        self.logger.save()

    def log_summary(self, values: dict[str, Any]) -> None:
        pass

    def close(self, failed: bool) -> None:
        self.logger.finalize("failed" if failed else "success")


class RunLogger(Logger):
    """Charts each point once, against the training step. `warnings` says what went wrong with logging."""

    def __init__(self, backend: Any, folder: Path, name: str) -> None:
        self.warnings: list[str] = []
        self._backend, self._folder, self._name = backend, folder, name
        self._rows_sent = 0

    @property
    def name(self) -> str:
        return self._name

    @property
    def version(self) -> str:
        return ""

    @property
    def save_dir(self) -> str:
        return str(self._folder)

    @property
    def experiment(self) -> Any:
        return self._backend.experiment if self._backend else DummyLogger().experiment

    def log_hyperparams(self, params: Any, *args: Any, **kwargs: Any) -> None:
        """The config is logged already."""

    def log_metrics(self, metrics: dict[str, float], step: int | None = None) -> None:
        self._call("log", {key: value for key, value in metrics.items() if key != "epoch"}, step or 0)

    def log_rows(self, rows: list[dict[str, float]], preview: Path | None = None) -> None:
        for row in rows[self._rows_sent :]:
            values = {key: value for key, value in row.items() if key != STEP}
            self._call("log", values, int(row[STEP]), preview if row is rows[-1] else None)
        self._rows_sent = len(rows)

    def log_summary(self, values: dict[str, Any]) -> None:
        self._call("log_summary", values)

    def _call(self, method: str, *arguments: Any) -> None:
        if self._backend is None:
            return
        try:
            getattr(self._backend, method)(*arguments)
        except Exception as error:
            self._backend = None
            self.warnings.append(f"The logger failed, so the run went on without it: {error}")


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
    """The logger of the run in `folder`, which is finished however the block ends."""
    kind = kind_of(settings)
    backend: Any = None
    if kind == "wandb":
        backend = WandbRun(settings, folder, id=run_id, name=name, group=group, job_type=job_type, config=config)
    elif kind == "tensorboard":
        backend = _LightningRun(TensorBoardLogger(folder, name="tensorboard", version=""), config)
    elif kind == "lightning":
        inherited = ("name", *OPTIONS["wandb"]) if settings.get("name") == "wandb" else ()
        own = {key: value for key, value in settings.items() if key not in inherited}
        backend = _LightningRun(build({"save_dir": str(folder), **own}), config)
    logger, failed = RunLogger(backend, folder, name), True
    try:
        yield logger
        failed = False
    finally:
        logger._call("close", failed)
