"""What a report compares: configs, each with its runs."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from pathlib import Path
from statistics import stdev
from typing import Any, TypeVar

from roadsweep.reports.tables import as_text
from roadsweep.runs.files import is_live
from roadsweep.runs.ranking import TrialResult
from roadsweep.runs.run import RunFolder, RunResult
from roadsweep.runs.settings import essential_settings
from roadsweep.runs.sweep import Sweep, Trial

# These repeat or measure the same model, or only echo another setting.
_NOT_OF_THE_RECIPE = {"seed", "test", "measure_latency", "data.frames", "model.height", "model.width"}

_SHORTCUTS = ("trainer.limit_train_batches", "trainer.max_time", "trainer.max_steps")

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Candidate:
    """One config, with its runs: one for each seed."""

    label: str
    trial_result: TrialResult
    sweep: Sweep
    folder: Path | None  # of its sweep; loose runs have none

    @property
    def trial(self) -> Trial:
        return self.trial_result.trial

    @property
    def metrics(self) -> dict[str, float]:
        return self.trial_result.metrics

    @property
    def runs(self) -> list[RunFolder]:
        return [run for run, _ in self.trial_result.runs]

    @property
    def result(self) -> RunResult:
        return self.trial_result.result

    @property
    def objective(self) -> str:
        return self.sweep.objectives[0]

    @property
    def is_retrained(self) -> bool:
        return bool(self.result.config.get("retrain"))

    @property
    def status(self) -> str:
        if self.trial_result.status != "interrupted":
            return self.trial_result.status
        unfinished = [run for run, result in self.trial_result.runs if not result.finished]
        if any(is_live(run.path) for run in unfinished):
            return "running"
        return "interrupted" if unfinished else "waiting"

    def spread(self, metric: str) -> float | None:
        """The standard deviation across seeds."""
        values = [result.metrics[metric] for _, result in self.trial_result.runs if metric in result.metrics]
        return stdev(values) if len(values) > 1 else None


def grouped(items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def distinct(candidates: Iterable[Candidate]) -> list[Candidate]:
    """Studies share their starting trials. Keep one candidate for each set of run folders."""
    sharing = grouped(candidates, lambda each: tuple(each.runs) or id(each))
    return [max(same, key=lambda each: each.trial.role == "trial") for same in sharing]


def recipe_of(config: dict[str, Any]) -> dict[str, Any]:
    """The settings that make a candidate what it is, by override key."""
    return {key: value for key, value in essential_settings(config).items() if key not in _NOT_OF_THE_RECIPE}


def describe(params: dict[str, Any]) -> str:
    return ", ".join(f"{key}={'null' if value is None else as_text(value)}" for key, value in params.items())


def follows_protocol(candidate: Candidate, experiments: tuple[str, ...], protocol: dict[str, Any]) -> bool:
    """Whether a candidate is one of these experiments, with a paper's settings and no shortened training."""
    settings = recipe_of(candidate.result.config)
    return (
        settings.get("experiment_name") in experiments
        and all(settings.get(key) == value for key, value in protocol.items())
        and all(settings.get(key) in (None, -1) for key in _SHORTCUTS)
    )
