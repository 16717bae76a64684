"""The worker process: `python -m roadsweep.sweeps.worker PIPE PARENT`. It trains each job that the pipe brings.

What a job needs to know of its sweep comes from the sweep's folder, so any machine can run it.
"""

import contextlib
import gc
import json
import os
import signal
import sys
from collections.abc import Callable
from functools import lru_cache
from multiprocessing.connection import Connection

from roadsweep.data.samples import Data
from roadsweep.errors import ConfigError, UserError
from roadsweep.runs.code import code_hashes, edited_code_error, edited_modules
from roadsweep.runs.ranking import ranked, trial_result
from roadsweep.runs.run import RunResult
from roadsweep.runs.settings import Config
from roadsweep.runs.sweep import Sweep, SweepFolder, Trial
from roadsweep.runs.targets import build
from roadsweep.sweeps.gp.pruning import pausing_rule, pruning_rule
from roadsweep.sweeps.jobs import STOP_SIGNALS, Check, Heartbeat, Job, exit_with_parent
from roadsweep.training import console
from roadsweep.training.run import Setback, TrialContext, train

_imported: dict[str, str] = {}  # the hash that each of the user's modules had when this process first needed it


def serve(connection: Connection) -> None:
    """Answer requests until the parent hangs up."""
    try:  # these take seconds, which overlap the driver's planning
        import roadsweep.training.fit  # noqa: F401
        from roadsweep.training.preflight import check_trials
    except Exception as error:
        sys.exit(f"{type(error).__name__}: {error}")

    def allow_silence(seconds: float | None) -> None:
        with contextlib.suppress(ConnectionError):  # the parent hangs up when it wants the run to stop
            connection.send(Heartbeat(seconds))

    def answer(request: Job | Check) -> RunResult | None:
        if isinstance(request, Job):
            return _train(request, allow_silence)
        _imported_code([config for config, _ in request.trials])
        check_trials(request.trials)
        return None

    gc.freeze()  # collecting after each run then skips the libraries' own objects
    with contextlib.suppress(EOFError, ConnectionError, KeyboardInterrupt):
        connection.send(Heartbeat())
        while True:
            request = connection.recv()
            try:
                connection.send(answer(request))
            except ImportError as error:
                connection.send(UserError(f"{error}. No trial is marked as failed: mend that, and resume."))
            except (UserError, OSError, Setback) as error:
                connection.send(error)
            gc.collect()  # a Trainer is a reference cycle that holds the network and its optimiser


def _train(job: Job, allow_silence: Callable[[float | None], None]) -> RunResult:
    os.environ.update(job.environment)
    folder = SweepFolder(job.sweep)
    sweep = folder.read()
    trial = next(trial for trial in sweep.trials if job.run in trial.runs)
    code = _imported_code(job.config)
    if edited := edited_modules(sweep.code, code):
        raise edited_code_error(job.sweep, edited, "accept_code=true to `roadsweep resume`")

    # The first seed decides for the trial: the others start only if it completes.
    prunable = sweep.may_prune(trial) and job.run == trial.runs[0] and job.run not in sweep.continued
    context = TrialContext(
        name=job.run,
        group=sweep.name,
        params=trial.params,
        should_prune=_pruning_rule(folder, sweep, trial) if prunable else None,
        sweep=folder,
        required_metrics=[name for name in (*sweep.objectives, *sweep.limits) if not name.startswith("model/")],
        code=code,
        may_retry=job.may_retry,
        allow_silence=allow_silence,
    )
    try:
        return train(job.config, job.folder, context, data=_open_data(json.dumps(job.config["data"])))
    except ConfigError as error:
        # If a constructor refuses this trial's values but has taken others, the command is not at fault.
        others = (trial_result(folder, other) for other in sweep.trials)
        if isinstance(error.__cause__, ValueError) and any(other.status == "complete" for other in others):
            return job.fail(str(error))
        raise


def _imported_code(configs: Config | list[Config]) -> dict[str, str]:
    """A warm worker goes on with the code that it imported, whatever has been edited since."""
    return {module: _imported.setdefault(module, digest) for module, digest in code_hashes(configs).items()}


@lru_cache(maxsize=1)
def _open_data(settings: str) -> Data:
    """Trials in a row share their data."""
    data: Data = build({"data": json.loads(settings)}, "data")
    return data


def _pruning_rule(folder: SweepFolder, sweep: Sweep, trial: Trial) -> Callable[[int, float], bool]:
    pruner, warmup, maximized = str(sweep.pruner), sweep.pruner_warmup, sweep.objectives[0] in sweep.maximized
    if sweep.is_starting(trial):
        return pausing_rule(warmup)

    def should_prune(index: int, value: float) -> bool:
        """The rivals are read each time, since in a parallel search they are training too."""
        if index < warmup:
            return False
        study = [other for other in sweep.trials if other.study == trial.study and other.role == "trial"]
        results = [trial_result(folder, other) for other in study]
        if pruner == "leader":
            earlier = [each for each in results if each.trial.number < trial.number]
            rivals = [each for each in earlier if each.status not in ("failed", "diverged")]
        else:  # those that could win: a small network need not keep up with one past the limits
            rivals = ranked(sweep, results)
        return pruning_rule(pruner, warmup, [rival.curve for rival in rivals], maximized)(index, value)

    return should_prune


if __name__ == "__main__":
    for stop_signal in STOP_SIGNALS:
        signal.signal(stop_signal, signal.SIG_DFL)
    signal.signal(signal.SIGUSR2, signal.SIG_IGN)  # Slurm's warning of a time-out is for the parent, which requeues
    exit_with_parent(int(sys.argv[2]))
    with console.printing():
        serve(Connection(int(sys.argv[1])))
