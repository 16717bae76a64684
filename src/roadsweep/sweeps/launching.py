"""Hydra's launchers, set up for long trainings."""

import logging
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from hydra.core.plugins import Plugins
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig

from hydra_plugins.roadsweep_sweeper.stock_names import allow_stock_names
from roadsweep.errors import require_extra
from roadsweep.sweeps.pool import pool_settings
from roadsweep.sweeps.processes import warm_worker

_CHATTY_LOGGERS = ("hydra._internal.core_plugins.basic_launcher", "hydra_plugins")

allow_stock_names()  # a launcher's other processes import this module with their task, and then compose


class JobLost(Exception):
    """Slurm has no result for a job, and will have none."""


class _Abort(BaseException):
    """Carries an error past Hydra, which would catch it and go on to fail each later job in the same way."""


class Launcher:
    def __init__(self, context: HydraContext, task: TaskFunction, config: DictConfig, n_jobs: int | None) -> None:
        """`n_jobs` is the sweeper's, which stands in where joblib's own is not set."""
        settings = config.hydra.launcher
        self._queued = "submitit" in settings._target_
        if self._queued:
            require_extra("slurm", "submitit", "hydra_plugins.hydra_submitit_launcher")
            from roadsweep.sweeps.slurm import watch_the_queue

            watch_the_queue()
        self._launcher: Any = Plugins.instance().instantiate_launcher(
            hydra_context=context, task_function=partial(_run_task, task, abort=not self._queued), config=config
        )
        self._pooled = "joblib" in settings._target_
        self._wanted = settings.n_jobs if self._pooled and settings.n_jobs != -1 else n_jobs
        self.sequential = not (self._pooled or self._queued)
        if self.sequential:
            warm_worker()  # its imports overlap the driver's checks
        for name in _CHATTY_LOGGERS:
            logging.getLogger(name).setLevel(logging.WARNING)

    def launch(self, jobs: Sequence[Sequence[str]]) -> None:
        if self._pooled:  # several bars would overwrite each other; a later override can still turn them on
            jobs = [["trainer.enable_progress_bar=false", *job] for job in jobs]
        try:
            for returned in self._launcher.launch(jobs, initial_job_idx=0):
                if isinstance(returned._return_value, Exception):  # the public property prints to stderr
                    raise returned._return_value
        except _Abort as abort:
            raise abort.args[0] from None
        except RuntimeError as error:
            if not self._queued:
                raise
            raise JobLost(f"Slurm refused a job, or ended it before its run had finished.\n{error}") from error

    def share_machine(self, sweep: Path) -> int:
        """Divide cores and GPUs among joblib's processes. Returns how many runs train here side by side."""
        if not self._pooled:
            return 1
        settings = pool_settings(sweep, self._wanted)
        self._launcher.joblib.update(settings)
        return int(settings["n_jobs"])


def _run_task(task: TaskFunction, cfg: DictConfig, *, abort: bool) -> None:
    try:
        task(cfg)
    except Exception as error:
        if not abort:  # a Slurm job can report only an Exception
            raise
        raise _Abort(error) from error
