"""Each trial's result, which results compare, and which one wins. Only validation metrics decide."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean, stdev

from roadsweep.runs.files import is_live, read_table
from roadsweep.runs.run import RunFolder, RunResult, Status
from roadsweep.runs.sweep import Sweep, SweepFolder, Trial

ComparabilityKey = tuple[tuple[str, Hashable], ...]  # named facts, with settings before what follows from them

_WORST_FIRST: tuple[Status, ...] = ("failed", "diverged", "pruned", "interrupted", "complete")


@dataclass(frozen=True)
class TrialResult:
    """A trial's runs taken together."""

    trial: Trial
    runs: list[tuple[RunFolder, RunResult]]  # those that have started
    status: Status  # the worst of its runs'
    metrics: dict[str, float]  # means over the seeds and folds

    @property
    def result(self) -> RunResult:
        """The first seed's, for what every seed shares."""
        return self.runs[0][1]

    @property
    def live_status(self) -> str:
        """The status, with "running" and "waiting" told apart from "interrupted"."""
        if self.status != "interrupted":
            return self.status
        unfinished = [run for run, result in self.runs if not result.finished]
        if any(is_live(run.path) for run in unfinished):
            return "running"
        return "interrupted" if unfinished else "waiting"

    @cached_property
    def curve(self) -> list[float | None]:
        """The first seed's monitored value at each validation so far, or None where it has none."""
        try:
            run, result = self.runs[0]
            return [value if math.isfinite(value) else None for value in read_table(run.curves_file)[result.monitor]]
        except (OSError, ValueError, LookupError):  # it has not got that far, or the file is damaged
            return []

    def seed_scores(self, metric: str) -> list[float]:
        """A metric's value for each seed that has one."""
        return [result.metrics[metric] for _, result in self.runs if metric in result.metrics]

    def spread(self, metric: str) -> float | None:
        """The standard deviation across seeds, if there are several."""
        scores = self.seed_scores(metric)
        return stdev(scores) if len(scores) > 1 else None

    def rank_key(self, sweep: Sweep) -> tuple[float, float]:
        """Lower for a better trial: the sweep's first objective, and then what breaks its ties."""
        objective = sweep.objectives[0]
        tie_break = self.result.tie_breaks.get(objective, "")
        return sweep.cost(objective, self.metrics[objective]), self.metrics.get(tie_break, 0.0)

    @property
    def cause(self) -> str | None:
        """Why the trial is not complete."""
        return next((result.cause for _, result in self.runs if result.status == self.status), None)


def trial_result(folder: SweepFolder, trial: Trial) -> TrialResult:
    """Read a trial's runs."""
    runs = [(run, run.read()) for run in folder.runs_of(trial) if run.exists()]
    statuses = {result.status for _, result in runs}
    if len(runs) < len(trial.runs):
        statuses.add("interrupted")
    status = next(status for status in _WORST_FIRST if status in statuses)

    measured = [result.metrics for _, result in runs if result.metrics]
    shared = [name for name in measured[0] if all(name in metrics for metrics in measured)] if measured else []
    means = {name: fmean(metrics[name] for metrics in measured) for name in shared}
    return TrialResult(trial, runs, status, means)


def ranked(sweep: Sweep, results: list[TrialResult], role: str = "trial") -> list[TrialResult]:
    """The trials that may win, best first: complete, and within the sweep's limits."""
    objective = sweep.objectives[0]
    complete = [each for each in results if each.trial.role == role and each.status == "complete"]
    eligible = [each for each in complete if objective in each.metrics and sweep.keeps_limits(each.metrics)]
    return sorted(eligible, key=lambda each: each.rank_key(sweep))


def confirmed(sweep: Sweep, results: list[TrialResult]) -> list[TrialResult]:
    """The confirmation's configs that may win, best first on their fresh seeds. There are none until it has ended."""
    if any(each.trial.role == "confirmation" and each.status == "interrupted" for each in results):
        return []
    return ranked(sweep, results, "confirmation")


def winner_of(sweep: Sweep, results: list[TrialResult]) -> TrialResult | None:
    """The best of the confirmation, or else of the trials. None if none may win, or their scores do not compare."""
    leaders = confirmed(sweep, results) or ranked(sweep, results)
    keys = comparability_keys([leader.result for leader in leaders], "val")
    return leaders[0] if len(set(keys)) == 1 else None


def comparability_keys(results: Sequence[RunResult], split: str) -> list[ComparabilityKey]:
    """A key for each result, equal where their scores on the split, "val" or "test", compare.

    A run shares its test key with its retrained twin, which has no validation. The validation key includes the test
    key, since the test split settles where validation ends.
    """
    # Format 1 did not hash the images' bytes. Such a run is taken to have those of another with its names and sizes.
    contents = {each.data.get("fingerprint"): each.data["content"] for each in results if "content" in each.data}
    keys = []
    for result in results:
        fingerprint = result.data.get("fingerprint")
        facts: dict[str, Hashable] = {"task": result.task}
        for name, value in result.comparability.items():
            facts[name] = str(value) if isinstance(value, dict | list) else value
        if result.fold is not None:
            facts |= {"data.folds": result.config["data"]["folds"], "fold": result.fold}
        facts["fingerprint"] = fingerprint
        facts["content"] = result.data.get("content", contents.get(fingerprint))
        facts["test samples"] = result.samples.get("test")
        if split == "val":
            facts["validation samples"] = _validated(result)
        keys.append(tuple(facts.items()))
    return keys


def _validated(result: RunResult) -> int:
    """How many validation samples were scored, to the batch where the limit is a fraction."""
    count, limit = result.samples.get("val", 0), result.config["trainer"].get("limit_val_batches")
    if isinstance(limit, int):
        return int(min(count, limit * result.config["data"]["batch_size"]))
    return count if limit is None else round(count * limit)
