"""One job of a sweep, in whichever process the launcher gave it to."""

import signal
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from roadsweep.errors import ConfigError
from roadsweep.runs.run import RunFolder, RunResult
from roadsweep.runs.sweep import SweepFolder
from roadsweep.sweeps.processes import STOP_SIGNALS, WorkerDied, stop_worker, warm_worker
from roadsweep.training.config import blank_result, resolve

# Whoever kills a whole sweep may reach the worker first. That is an interruption, not a failed trial.
_LAST_WORDS_SECONDS = 1


@dataclass(frozen=True)
class Job:
    config: dict[str, Any]
    sweep: Path
    run: str  # its folder, relative to the sweep's
    environment: dict[str, str]

    @property
    def folder(self) -> RunFolder:
        return RunFolder(self.sweep / self.run)

    def fail(self, cause: str) -> RunResult:
        """Record a failure that the run could not record itself."""
        result = self.folder.read() if self.folder.exists() else blank_result(self.config, self.run)
        if not result.finished:
            result.status, result.cause = "failed", cause
            self.folder.write(result)
        return result


def run_job(cfg: DictConfig) -> None:
    """Train one run to its end, good or bad. The outcome is on disk, since a launcher can lose return values."""
    hydra = HydraConfig.get()
    job = Job(resolve(cfg), Path(hydra.sweep.dir), hydra.sweep.subdir, dict(hydra.job.env_set))
    if not SweepFolder(job.sweep).exists():
        raise ConfigError("This config has none of roadsweep's sweepers. Leave out -m, or start from a best.yaml.")
    try:
        outcome = warm_worker().ask(job)
    except WorkerDied as death:
        if death.signal in STOP_SIGNALS:
            raise SystemExit(128 + death.signal) from None
        time.sleep(_LAST_WORDS_SECONDS)
        hint = ", as when memory runs out" if death.signal == signal.SIGKILL else ""
        job.fail(f"the worker process died ({death}{hint})")
        return

    if isinstance(outcome, Exception):
        raise outcome
    if not outcome.finished:
        # Not an Exception: Slurm requeues a pre-empted job, so the launcher must not be told that it has ended.
        raise SystemExit(128 + signal.SIGTERM)
    if outcome.status == "failed" and "CUDA" in (outcome.cause or ""):
        stop_worker()  # a CUDA error can spoil every later call in its process
