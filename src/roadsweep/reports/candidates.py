"""What a report compares: configs, each with its runs, and what those runs stored."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any, TypeVar

import pandas as pd

from roadsweep.errors import FolderError
from roadsweep.reports.tables import as_text
from roadsweep.runs.files import read_table
from roadsweep.runs.ranking import TrialResult
from roadsweep.runs.run import RunFolder, RunResult
from roadsweep.runs.settings import Config, essential_settings
from roadsweep.runs.sweep import Sweep, SweepFolder, Trial

# These repeat or measure the same model.
_NOT_OF_THE_RECIPE = {"seed", "test", "measure_latency"}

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
        """Its place in its sweep, and its swept values."""
        return self.trial_result.trial

    @property
    def metrics(self) -> dict[str, float]:
        """Means over the seeds."""
        return self.trial_result.metrics

    @property
    def runs(self) -> list[RunFolder]:
        """The folders of the seeds that have started."""
        return [run for run, _ in self.trial_result.runs]

    @property
    def results(self) -> list[RunResult]:
        """The result in each of `runs`."""
        return [result for _, result in self.trial_result.runs]

    @property
    def result(self) -> RunResult:
        """The first seed's, for what every seed shares."""
        return self.trial_result.result

    @property
    def objective(self) -> str:
        """The metric that ranks it."""
        return self.sweep.objectives[0]

    @property
    def maximized(self) -> set[str]:
        """The metrics of which more is better. The sweep has the last word on those that it chose by."""
        chosen_by = {*self.sweep.objectives, *self.sweep.limits}
        return set(self.result.maximized) - chosen_by | set(self.sweep.maximized)

    @property
    def is_retrained(self) -> bool:
        """Whether it was trained on the validation split too."""
        return bool(self.result.config.get("retrain"))

    @property
    def status(self) -> str:
        """The trial's status, with "running" and "waiting" told apart from "interrupted"."""
        return self.trial_result.live_status

    @property
    def is_confirmation(self) -> bool:
        """Whether it is a leader or the default config, on fresh seeds."""
        return self.trial.role == "confirmation"

    @property
    def folds(self) -> list[int]:
        """Those that its runs hold out, if the data has folds."""
        return sorted({result.fold for result in self.results if result.fold is not None})

    @property
    def seed_count(self) -> int:
        """How many seeds each fold was trained with."""
        return len(self.runs) // (len(self.folds) or 1)

    def fold_scores(self, metric: str) -> list[float]:
        """A metric's mean over the seeds, for each of `folds`."""
        return [fmean(each.metrics[metric] for each in self.results if each.fold == fold) for fold in self.folds]

    def seed_scores(self, metric: str) -> list[float]:
        """A metric's value for each seed that has one."""
        return self.trial_result.seed_scores(metric)

    def spread(self, metric: str) -> float | None:
        """The standard deviation across seeds, if there are several."""
        return self.trial_result.spread(metric)


def grouped(items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    """The items that share each key, in the order of first appearance."""
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def distinct(candidates: Iterable[Candidate]) -> list[Candidate]:
    """Studies share their starting trials. Keep one candidate for each set of run folders."""
    sharing = grouped(candidates, lambda each: tuple(each.runs) or id(each))
    return [max(same, key=lambda each: each.trial.role == "trial") for same in sharing]


def recipe_of(config: Config) -> dict[str, Any]:
    """The settings that make a candidate what it is, by override key."""
    return {key: value for key, value in essential_settings(config).items() if key not in _NOT_OF_THE_RECIPE}


def describe(params: dict[str, Any]) -> str:
    """Settings as they are typed, such as `optimizer.lr=0.01, patience=null`."""
    return ", ".join(f"{key}={'null' if value is None else as_text(value)}" for key, value in params.items())


def follows_protocol(candidate: Candidate, experiments: tuple[str, ...], protocol: dict[str, Any]) -> bool:
    """Whether a candidate is one of these experiments, with the `protocol`'s settings and no shortened training."""
    settings = recipe_of(candidate.result.config)
    return (
        settings.get("experiment_name") in experiments
        and all(settings.get(key) == value for key, value in protocol.items())
        and all(settings.get(key) in (None, -1) for key in _SHORTCUTS)
    )


def shared_start_caveats(candidates: list[Candidate]) -> list[str]:
    """What it changes that several runs start from the same trained weights, for each such start."""
    notes = []
    for same in grouped(candidates, lambda each: each.result.config.get("init_from")):
        start, runs = same[0].result.config.get("init_from"), sum(len(each.runs) for each in same)
        if not start or runs < 2:
            continue
        who = f"All {runs:,} complete runs" if len(same) == len(candidates) else f"{runs:,} of the runs"
        words = f"{who} start from the same weights, those of {start}."
        if len(same) > 1:
            words += " So they compare fine-tuning from that start, not training from scratch."
        words += " The spread over seeds, and so each interval, leaves out the luck of the start itself."
        if len(same) > 1 and (settings := _start_settings(same)):
            words += f" The start was trained {settings}, and may favour that setting."
        elif len(same) > 1:
            words += " The start may suit some settings better than others."
        notes.append(words)
    return notes


def _start_settings(candidates: list[Candidate]) -> str:
    """The start's own values of the settings that tell these candidates apart, if its run can still be read."""
    first, start = candidates[0], candidates[0].result.config["init_from"]
    run = SweepFolder(first.folder).start_of(start) if first.folder else RunFolder(Path(start))
    try:
        recipe = recipe_of(run.read().config)
    except (FolderError, OSError):
        return ""
    keys = [key for key in first.trial.params if key in recipe and key != "init_from"]
    varied = [key for key in keys if any(each.trial.params.get(key) != first.trial.params[key] for each in candidates)]
    return f"with {describe({key: recipe[key] for key in varied})}" if varied else ""


def stored_table(file: Path) -> pd.DataFrame | None:
    """One of a run's CSV files, or None if it is missing, garbled or cut within a line."""
    try:
        table = read_table(file) if file.read_bytes().endswith(b"\n") else None
    except (OSError, ValueError):
        return None
    return None if table is None or table.empty else table
