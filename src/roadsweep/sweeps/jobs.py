"""One job of a sweep, in whichever process the launcher gave it to, and the worker process that trains it.

The worker stays warm between runs. If it dies or hangs, the run goes on from its checkpoint in a new one.
"""

import atexit
import contextlib
import logging
import math
import multiprocessing
import os
import shlex
import signal
import subprocess
import sys
import threading
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from roadsweep.errors import UserError
from roadsweep.runs.run import RunFolder, RunResult
from roadsweep.runs.settings import Config
from roadsweep.runs.sweep import SweepFolder
from roadsweep.training.config import resolve
from roadsweep.training.run import Setback, blank_result

log = logging.getLogger(__name__)

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
ATTEMPTS = 3  # in a row with no new checkpoint, before a run has failed
REPEATS = 3  # trials that fail in a row for one cause, before the sweep stops

_POLL_SECONDS = 0.1
# Whoever kills a whole sweep may reach the worker first. That is an interruption, not the worker's death.
_LAST_WORDS_SECONDS = 1
# These causes are known to come from a trial's own settings.
_OWN_CAUSES = ("ShapeError", "Cannot use the")


@dataclass(frozen=True)
class Job:
    """Asks a worker to train one run. It answers with the `RunResult`."""

    config: Config
    sweep: Path
    run: str  # its folder, relative to the sweep's
    environment: dict[str, str]
    may_retry: bool = True

    @property
    def folder(self) -> RunFolder:
        """Where the run is stored."""
        return RunFolder(self.sweep / self.run)

    def fail(self, cause: str) -> RunResult:
        """Record a failure that the run could not record itself."""
        result = self.folder.read() if self.folder.exists() else blank_result(self.config, self.run)
        if not result.finished:
            result.status, result.cause = "failed", cause
            self.folder.write(result)
        return result


@dataclass(frozen=True)
class Check:
    """Asks a worker to try the parts of these configs, each with its data's preprocessing."""

    trials: list[tuple[Config, dict[str, Any]]]


@dataclass(frozen=True)
class Heartbeat:
    """From a worker: it has started, and is not hung unless it now stays silent for longer than this."""

    seconds: float | None = None


class WorkerLost(Setback):
    """The worker died or hung."""


class WorkerHung(WorkerLost):
    """The worker fell silent. Finding that out is slow, so it counts as two attempts."""


class Worker:
    """The parent's end of a `roadsweep.sweeps.worker` process."""

    def __init__(self) -> None:
        self._connection, theirs = multiprocessing.Pipe()
        self._started = False
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "roadsweep.sweeps.worker", str(theirs.fileno()), str(os.getpid())],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},  # users' own code
                start_new_session=True,  # Ctrl-C reaches it once, through `stop`
            )

    @property
    def alive(self) -> bool:
        """Whether the process still runs."""
        return self._process.poll() is None

    def ask(self, request: Job | Check) -> Any:
        """The worker's answer. An exception that it sends is raised, and so is its own end."""
        try:
            self._connection.send(request)
            answer = self._receive(math.inf)
            while isinstance(answer, Heartbeat):
                self._started = True
                answer = self._receive(math.inf if answer.seconds is None else answer.seconds)
        except (EOFError, ConnectionError):
            raise self._death() from None
        if isinstance(answer, Exception):
            raise answer
        return answer

    def stop(self) -> None:
        """Let a run save its checkpoint, and wait for the process to end."""
        self._process.terminate()
        self._connection.close()
        self._process.wait()

    def _receive(self, patience: float) -> Any:
        waited = 0.0  # counted, not read from a clock, which would run on while a whole job is suspended
        while not self._connection.poll(_POLL_SECONDS):
            # The processes that it forked keep the pipe open, so its death need not show there.
            if not self.alive and not self._connection.poll():
                raise EOFError
            waited += _POLL_SECONDS
            if waited > patience:
                self._process.kill()
                self._process.wait()
                raise WorkerHung("the run hung past trainer.max_time")
        return self._connection.recv()

    def _death(self) -> BaseException:
        code = self._process.wait()
        if -code in STOP_SIGNALS:
            # Not an Exception: Slurm requeues a pre-empted job, so the launcher must not be told that it has ended.
            return SystemExit(128 - code)
        if code >= 0 and not self._started:
            return UserError(
                "A worker process cannot start, for the reason printed above. No trial is marked as failed. "
                "Mend the Python environment, and run the command again or `roadsweep resume`."
            )
        time.sleep(_LAST_WORDS_SECONDS)
        reason = f"exit code {code}" if code >= 0 else signal.Signals(-code).name
        hint = ", as when memory runs out" if -code == signal.SIGKILL else ""
        return WorkerLost(f"the worker process died ({reason}{hint})")


_worker: Worker | None = None


def warm_worker() -> Worker:
    """This process's worker, started if it has none alive."""
    global _worker
    if _worker is None or not _worker.alive:
        stop_worker()
        _worker = Worker()
        atexit.register(stop_worker)
    return _worker


def stop_worker() -> None:
    """End this process's worker, if it has one."""
    global _worker
    worker, _worker = _worker, None
    if worker:
        atexit.unregister(stop_worker)
        worker.stop()


def exit_with_parent(parent: int) -> None:
    """After kill -9 of a driver, nothing goes on training or holds a folder's lock."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(_POLL_SECONDS)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def run_check(check: Check) -> None:
    """Raise the mistake that a worker finds in a sweep's configs. A part that kills it is left to its own trial."""
    with contextlib.suppress(WorkerLost):
        warm_worker().ask(check)


def run_job(cfg: DictConfig) -> None:
    """Train one run to its end, good or bad. The outcome is on disk, since a launcher can lose return values."""
    hydra = HydraConfig.get()
    job = Job(resolve(cfg), Path(hydra.sweep.dir), hydra.sweep.subdir, dict(hydra.job.env_set))
    result = _train_despite_setbacks(job)
    if not result.finished:
        raise SystemExit(128 + signal.SIGTERM)
    if result.status == "failed":
        if "CUDA" in str(result.cause):
            stop_worker()  # a CUDA error can spoil every later call in its process
        _stop_if_repeated(SweepFolder(job.sweep), str(result.cause))


def _train_despite_setbacks(job: Job) -> RunResult:
    def saved_at() -> int | None:
        return job.folder.last_checkpoint.stat().st_mtime_ns if job.folder.last_checkpoint.exists() else None

    attempt = 1
    while True:
        before = saved_at()
        try:
            result: RunResult = warm_worker().ask(replace(job, may_retry=attempt < ATTEMPTS))
            return result
        except Setback as setback:
            stop_worker()
            cost = 2 if isinstance(setback, WorkerHung) else 1
            attempt = 2 if saved_at() != before else attempt + cost
            if attempt > ATTEMPTS:
                return job.fail(str(setback))
            log.warning(f"Warning: {job.run} goes on in a new worker: {setback}.")


def _stop_if_repeated(folder: SweepFolder, cause: str) -> None:
    """Trials that fail alike tell of the machine or the code, and not of their settings."""
    sweep = folder.read()
    # A cause is accepted once a run that was tried again has met it again. One that had gone, and is back, is not.
    retried = (RunFolder(folder.path / run) for run, known in sweep.known_failures.items() if known == cause)
    if cause.startswith(_OWN_CAUSES) or any(run.exists() and run.read().cause == cause for run in retried):
        return
    started = {run: trial for trial in sweep.trials for run in folder.runs_of(trial) if run.exists()}
    alike = set()
    for run in sorted(started, key=lambda run: run.result_file.stat().st_mtime_ns, reverse=True):
        result = run.read()
        if result.finished and result.cause != cause:
            break
        if result.finished:
            alike.add(started[run].runs[0])
    if len(alike) >= REPEATS:
        raise UserError(
            f"The sweep has stopped, because {REPEATS} trials in a row failed alike: {cause}\n"
            f"See error.txt in their folders. `roadsweep resume {shlex.quote(str(folder.path))}` tries them again. "
            "If they fail as before, it takes the fault to be their own, and goes on."
        )
