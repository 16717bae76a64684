"""Hydra's launchers, set up for long trainings."""

import logging
import multiprocessing
import os
import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import psutil
from filelock import FileLock, Timeout
from hydra.core.plugins import Plugins
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig

from hydra_plugins.roadsweep_sweeper.stock_names import allow_stock_names
from roadsweep.errors import UserError, require_extra
from roadsweep.sweeps.processes import STOP_SIGNALS, exit_with_parent, stop_worker, warm_worker

log = logging.getLogger(__name__)

_CORES_PER_RUN = 4  # these networks gain little from more threads, and each worker holds about 1 GB
_CHATTY_LOGGERS = ("hydra._internal.core_plugins.basic_launcher", "hydra_plugins")

allow_stock_names()  # a launcher's other processes import this module with their task, and then compose


class _Abort(BaseException):
    """Carries an error past Hydra, which would catch it and go on to fail each later job in the same way."""


class Launcher:
    def __init__(self, context: HydraContext, task: TaskFunction, config: DictConfig, n_jobs: int | None) -> None:
        """`n_jobs` is the sweeper's, which stands in where joblib's own is not set."""
        settings = config.hydra.launcher
        self._queued = "submitit" in settings._target_
        if self._queued:
            require_extra("slurm", "submitit", "hydra_plugins.hydra_submitit_launcher")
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
            raise UserError(f"A job left the queue before its run had finished.\n{error}") from error

    def share_machine(self, sweep: Path) -> int:
        """Divide cores and GPUs among joblib's processes. Returns how many runs train here side by side."""
        if not self._pooled:
            return 1
        import joblib
        import torch

        count, cores = torch.cuda.device_count(), joblib.cpu_count()
        visible = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(map(str, range(count))))
        width = joblib.effective_n_jobs(self._wanted or count or max(cores // _CORES_PER_RUN, min(cores, 2)))
        # joblib itself gives each process an equal share of the cores, through OMP_NUM_THREADS.
        share = os.getpid(), sweep / ".seats", width, visible.split(",")[:count]
        self._launcher.joblib.update(n_jobs=width, initializer=_prepare_pool_process, initargs=share)
        return int(width)


@contextmanager
def stopping_gracefully() -> Iterator[None]:
    """On a stop signal, let the local runs save their checkpoints, and exit non-zero."""

    def stop(number: int, _frame: object) -> None:
        _handle_stop_signals(signal.SIG_DFL)  # a second signal ends everything at once
        stop_worker()
        pool = multiprocessing.active_children()
        with suppress(psutil.NoSuchProcess):
            workers = [worker for process in pool for worker in psutil.Process(process.pid).children()]
            for process in pool:
                process.terminate()
            psutil.wait_procs(workers)
        raise SystemExit(128 + number)

    before = {number: signal.getsignal(number) for number in STOP_SIGNALS}
    _handle_stop_signals(stop)
    try:
        yield
    finally:
        stop_worker()
        for number, handler in before.items():
            signal.signal(number, handler)


def _handle_stop_signals(handler: Callable[[int, Any], None] | signal.Handlers) -> None:
    for number in STOP_SIGNALS:
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # under nohup
            signal.signal(number, handler)


def _run_task(task: TaskFunction, cfg: DictConfig, *, abort: bool) -> None:
    try:
        task(cfg)
    except Exception as error:
        if not abort:  # a Slurm job can report only an Exception
            raise
        raise _Abort(error) from error


_seats: list[FileLock] = []  # held until this process ends


def _prepare_pool_process(driver: int, seats: Path, width: int, gpus: list[str]) -> None:
    def stop(_number: int, _frame: object) -> None:
        _handle_stop_signals(signal.SIG_IGN)
        stop_worker()
        while True:  # were it to exit, joblib would kill the others before they have saved
            signal.pause()

    exit_with_parent(driver)
    _handle_stop_signals(stop)
    if gpus:
        os.environ["CUDA_VISIBLE_DEVICES"] = gpus[take_seat(seats, width) % len(gpus)]
    warm_worker()


def take_seat(folder: Path, count: int) -> int:
    """A number below `count` that no living process has. joblib replaces idle processes, so counting would drift."""
    while True:
        for number in range(count):
            seat = FileLock(folder / str(number))
            with suppress(Timeout):
                seat.acquire(timeout=0.05)
                _seats.append(seat)
                return number
