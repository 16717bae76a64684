"""Hydra's launchers, set up for long trainings: sharing one machine, and stopping without losing work."""

import logging
import multiprocessing
import os
import queue
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import psutil
from filelock import FileLock, Timeout
from hydra.core.plugins import Plugins
from hydra.types import HydraContext
from omegaconf import DictConfig

from roadsweep.errors import Interrupted, UserError, require_extra
from roadsweep.sweeps.jobs import STOP_SIGNALS, Check, exit_with_parent, run_check, run_job, stop_worker, warm_worker
from roadsweep.training import console

_CHATTY_LOGGERS = ("hydra._internal.core_plugins.basic_launcher", "hydra_plugins")
_CORES_PER_RUN = 4  # these networks gain little from more threads, and each worker holds about 1 GB
_LAST_WORDS_SECONDS = 2

_seats: list[FileLock] = []  # held until this process ends


class JobLost(Exception):
    """Slurm has no result for a job, and will have none."""


class _Abort(BaseException):
    """Carries an error past Hydra, which would catch it and go on to fail each later job in the same way."""


class Launcher:
    """The launcher that the config names. As a context manager, it leaves no process behind."""

    def __init__(self, context: HydraContext, config: DictConfig, n_jobs: int | None) -> None:
        """`n_jobs` is the sweeper's, which stands in where joblib's own is not set."""
        settings = config.hydra.launcher
        self._queued = "submitit" in settings._target_
        if self._queued:
            require_extra("slurm", "submitit", "hydra_plugins.hydra_submitit_launcher")
            from roadsweep.sweeps.slurm import watch_the_queue

            watch_the_queue()
        self._launcher: Any = Plugins.instance().instantiate_launcher(
            hydra_context=context, task_function=partial(_run_job, abort=not self._queued), config=config
        )
        self._pooled = "joblib" in settings._target_
        self._wanted = settings.n_jobs if self._pooled and settings.n_jobs != -1 else n_jobs
        self.sequential = not (self._pooled or self._queued)
        self.side_by_side = self._queued  # for joblib, known once the machine is shared out
        self.launched: set[str] = set()  # the runs that `start` has been given, until their batch ends
        self._ended: queue.Queue[tuple[Sequence[str], BaseException | None]] = queue.Queue()
        self._quiet = ExitStack()

    def __enter__(self) -> "Launcher":
        self._quiet.enter_context(console.log_levels(dict.fromkeys(_CHATTY_LOGGERS, logging.WARNING)))
        warm_worker()  # its imports overlap the driver's checks
        return self

    def __exit__(self, *_: object) -> None:
        self._quiet.close()
        stop_worker()
        if _pool():  # joblib would keep it, with the code that it has imported, for the next sweep
            from joblib.externals.loky import get_reusable_executor

            get_reusable_executor(reuse=True).shutdown(kill_workers=True)

    def check(self, check: Check) -> None:
        """Raise the mistake that a worker finds in these configs."""
        with _exit_as_interruption():
            run_check(check)
        if not self.sequential:
            stop_worker()  # each of the launcher's processes has its own

    def launch(self, jobs: Sequence[Sequence[str]]) -> None:
        """Train a run for each list of overrides, and wait for them all."""
        if self._pooled:  # several bars would overwrite each other; a later override can still turn them on
            jobs = [["trainer.enable_progress_bar=false", *job] for job in jobs]
        try:
            with _exit_as_interruption():
                for returned in self._launcher.launch(jobs, initial_job_idx=0):
                    if isinstance(returned._return_value, Exception):  # the public property prints to stderr
                        raise returned._return_value
        except _Abort as abort:
            raise abort.args[0] from None
        except RuntimeError as error:
            if not self._queued:
                raise
            raise JobLost(f"Slurm refused a job, or ended it before its run had finished.\n{error}") from error

    def start(self, runs: Sequence[str], jobs: Sequence[Sequence[str]]) -> None:
        """Launch these runs without waiting for them. Hydra's launchers always wait, so a thread does that."""

        def launch() -> None:
            try:
                self.launch(jobs)
            except BaseException as error:
                self._ended.put((runs, error))
            else:
                self._ended.put((runs, None))

        self.launched.update(runs)
        threading.Thread(target=launch, daemon=True).start()

    def wait(self, seconds: float) -> None:
        """Until a batch from `start` ends, or for this long at most. What stopped a batch is raised here."""
        errors: list[BaseException] = []
        with suppress(queue.Empty):
            while True:
                runs, error = self._ended.get(timeout=_LAST_WORDS_SECONDS if errors else seconds)
                self.launched.difference_update(runs)
                errors += [error] if error else []
                if not (errors and self.launched):
                    break
        if errors:  # joblib ends the other batches with errors of its own, which may arrive first
            raise max(errors, key=lambda error: isinstance(error, UserError | Interrupted | OSError | JobLost))

    def share_machine(self, sweep: Path) -> int:
        """Divide cores and GPUs among joblib's processes. Returns how many runs train here side by side."""
        if not self._pooled:
            return 1
        import joblib  # which itself shares out the cores, through OMP_NUM_THREADS
        import torch

        gpu_count, cores = torch.cuda.device_count(), joblib.cpu_count()
        every_gpu = ",".join(map(str, range(gpu_count)))
        gpus = os.environ.get("CUDA_VISIBLE_DEVICES", every_gpu).split(",")[:gpu_count]
        width = int(joblib.effective_n_jobs(self._wanted or gpu_count or max(cores // _CORES_PER_RUN, min(cores, 2))))
        arguments = (os.getpid(), sweep / ".seats", width, gpus)
        self._launcher.joblib.update(n_jobs=width, initializer=_prepare_pool_process, initargs=arguments)
        self.side_by_side = width > 1
        return width


def _run_job(cfg: DictConfig, *, abort: bool) -> None:
    try:
        with console.printing():
            run_job(cfg)
    except Exception as error:
        if not abort:  # a Slurm job can report only an Exception
            raise
        raise _Abort(error) from error


@contextmanager
def _exit_as_interruption() -> Iterator[None]:
    """A job whose worker was told to stop exits, with 128 + the signal's number."""
    try:
        yield
    except SystemExit as stop:
        raise Interrupted(stop.code - 128 if isinstance(stop.code, int) else signal.SIGTERM) from None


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


def _pool() -> list[multiprocessing.process.BaseProcess]:
    return [process for process in multiprocessing.active_children() if process.name.startswith("Loky")]


@contextmanager
def stopping_gracefully() -> Iterator[None]:
    """On Ctrl-C, SIGTERM or a closed terminal, let the local runs save their checkpoints, and raise `Interrupted`."""

    def stop(number: int, _frame: object) -> None:
        _handle_stop_signals(signal.SIG_DFL)  # a second signal ends everything at once
        stop_worker()
        pool = _pool()
        with suppress(psutil.NoSuchProcess):
            workers = [worker for process in pool for worker in psutil.Process(process.pid).children()]
            for process in pool:
                process.terminate()
            psutil.wait_procs(workers)
        raise Interrupted(number)

    if threading.current_thread() is not threading.main_thread():  # only that one can handle signals
        yield
        return
    before = {number: signal.getsignal(number) for number in STOP_SIGNALS}
    _handle_stop_signals(stop)
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _handle_stop_signals(handler: Callable[[int, Any], None] | signal.Handlers) -> None:
    for number in STOP_SIGNALS:
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # under nohup
            signal.signal(number, handler)
