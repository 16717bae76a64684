"""A job as a trial. What it needs to know of its sweep comes from the sweep's folder, so any machine can run it."""

from collections.abc import Callable

from roadsweep.errors import ConfigError
from roadsweep.runs.files import read_table
from roadsweep.runs.run import RunResult
from roadsweep.runs.standings import ranked, standing_of
from roadsweep.runs.sweep import Sweep, SweepFolder, Trial
from roadsweep.search.pruning import pruning_rule
from roadsweep.sweeps.job import Job
from roadsweep.training.run import train
from roadsweep.training.trial import TrialContext


def train_job(job: Job) -> RunResult:
    folder = SweepFolder(job.sweep)
    sweep = folder.read()
    trial = next(trial for trial in sweep.trials if job.run in trial.runs)
    # The first seed decides for the trial: the others start only if it completes.
    prunable = sweep.may_prune(trial) and job.run == trial.runs[0]
    should_prune = _pruning_rule(folder, sweep, trial) if prunable else None
    try:
        return train(job.config, job.folder, TrialContext(job.run, sweep.name, trial.params, should_prune))
    except ConfigError as error:
        # If a constructor refuses this trial's values but has taken others, the command is not at fault.
        if isinstance(error.__cause__, ValueError) and _any_complete(folder, sweep):
            return job.fail(str(error))
        raise


def _any_complete(folder: SweepFolder, sweep: Sweep) -> bool:
    return any(standing_of(folder, trial).status == "complete" for trial in sweep.trials)


def _pruning_rule(folder: SweepFolder, sweep: Sweep, trial: Trial) -> Callable[[int, float], bool]:
    """The rivals are the study's trials that could win: a small network need not keep up with one past the limits."""
    assert sweep.pruner
    standings = [standing_of(folder, other) for other in sweep.trials if other.study == trial.study]
    first_runs = (rival.runs[0] for rival in ranked(sweep, standings))
    curves = [read_table(run.curves_file)[result.monitor].dropna().tolist() for run, result in first_runs]
    return pruning_rule(sweep.pruner, sweep.pruner_warmup, curves)
