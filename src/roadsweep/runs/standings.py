"""Where each trial of a sweep stands, and which one wins. Only validation metrics decide."""

from dataclasses import dataclass
from statistics import fmean

from roadsweep.runs.footing import footing_on_validation
from roadsweep.runs.run import RunFolder, RunResult, Status
from roadsweep.runs.sweep import Sweep, SweepFolder, Trial

_WORST_FIRST: tuple[Status, ...] = ("failed", "diverged", "pruned", "interrupted", "complete")


@dataclass(frozen=True)
class Standing:
    trial: Trial
    runs: list[tuple[RunFolder, RunResult]]  # those that have started
    status: Status
    metrics: dict[str, float]  # means over the seeds

    @property
    def result(self) -> RunResult:
        """The first seed's, for what every seed shares."""
        return self.runs[0][1]

    @property
    def cause(self) -> str | None:
        return next((result.cause for _, result in self.runs if result.status == self.status), None)


def standing_of(folder: SweepFolder, trial: Trial) -> Standing:
    runs = [(run, run.read()) for run in folder.runs_of(trial) if run.exists()]
    statuses = {result.status for _, result in runs}
    if len(runs) < len(trial.runs):
        statuses.add("interrupted")
    measured = [result.metrics for _, result in runs if result.metrics]
    shared = [name for name in measured[0] if all(name in metrics for metrics in measured)] if measured else []
    means = {name: fmean(metrics[name] for metrics in measured) for name in shared}
    return Standing(trial, runs, next(status for status in _WORST_FIRST if status in statuses), means)


def ranked(sweep: Sweep, standings: list[Standing]) -> list[Standing]:
    """The trials that may win, best first: complete, and within the sweep's limits."""
    objective = sweep.objectives[0]
    eligible = [
        standing
        for standing in standings
        if standing.trial.role == "trial"
        and standing.status == "complete"
        and objective in standing.metrics
        and all(standing.metrics.get(name, float("inf")) <= bound for name, bound in sweep.limits.items())
    ]
    return sorted(eligible, key=lambda standing: standing.metrics[objective])


def winner_of(sweep: Sweep, standings: list[Standing]) -> Standing | None:
    """The best trial, unless none may win, or the sweep varies its data or scoring so that they do not compare."""
    leaders = ranked(sweep, standings)
    footings = {footing_on_validation(leader.result) for leader in leaders}
    return leaders[0] if len(footings) == 1 else None
