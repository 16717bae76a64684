"""What a report is about: the trials in the given folders, grouped by what they can be compared with."""

import os
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from statistics import stdev
from typing import Any, TypeVar

from roadsweep.errors import FolderError
from roadsweep.reports.tables import as_text
from roadsweep.runs.lock import is_live
from roadsweep.runs.run import RunFolder, RunResult
from roadsweep.runs.settings import flattened
from roadsweep.runs.standings import Standing, ranked, standing_of
from roadsweep.runs.sweep import Sweep, SweepFolder, Trial

# These leave the model as it is (the fingerprint stands for the data's place), or only echo another setting.
_NOT_SETTINGS = {
    *("seed", "logger", "test", "measure_latency", "checkpoint.every_seconds", "trainer.enable_progress_bar"),
    *("data.root", "data.eval_root", "data.source.root", "data.source.path"),
    *("data.frames", "model.height", "model.width"),
}
_FINALISTS = 5  # with the default config, one for each colour

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Candidate:
    """One config, with its runs: one for each seed."""

    label: str
    standing: Standing
    sweep: Sweep
    folder: Path | None  # of its sweep; loose runs have none

    @property
    def trial(self) -> Trial:
        return self.standing.trial

    @property
    def metrics(self) -> dict[str, float]:
        return self.standing.metrics

    @property
    def runs(self) -> list[RunFolder]:
        return [run for run, _ in self.standing.runs]

    @property
    def result(self) -> RunResult:
        """The first seed's, for what every seed shares."""
        return self.standing.runs[0][1]

    @property
    def is_retrained(self) -> bool:
        return bool(self.result.config.get("retrain"))

    @property
    def status(self) -> str:
        if self.standing.status != "interrupted":
            return self.standing.status
        unfinished = [run for run, result in self.standing.runs if not result.finished]
        if any(is_live(run.path) for run in unfinished):
            return "running"
        return "interrupted" if unfinished else "waiting"

    def by_seed(self, metric: str) -> list[float]:
        return [result.metrics[metric] for _, result in self.standing.runs if metric in result.metrics]

    def spread(self, metric: str) -> float | None:
        values = self.by_seed(metric)
        return stdev(values) if len(values) > 1 else None


@dataclass(frozen=True)
class Source:
    """A sweep, or loose runs arranged as one."""

    name: str
    sweep: Sweep
    candidates: list[Candidate]

    def ranking(self) -> list[Candidate]:
        """Those that may win, best first."""
        owner = {id(candidate.standing): candidate for candidate in self.candidates}
        return [owner[id(standing)] for standing in ranked(self.sweep, [each.standing for each in self.candidates])]


@dataclass(frozen=True)
class Contest:
    """Candidates that were scored on the same frames of the same data."""

    entrants: list[Candidate]  # complete or pruned on validation, whether or not they may win
    ranking: list[Candidate]  # those that may win, best first
    retrained: list[Candidate]  # complete, and trained on the validation frames too

    @property
    def result(self) -> RunResult:
        return (self.entrants or self.retrained)[0].result

    @property
    def title(self) -> str:
        return f"{self.result.task.capitalize()} on {self.result.config['data']['name']}"

    @property
    def objective(self) -> str:
        return self.ranking[0].sweep.objectives[0] if self.ranking else self.result.monitor

    @cached_property
    def complete(self) -> list[Candidate]:
        """The ranking, and then those that may not win."""
        complete = [each for each in self.entrants if each.status == "complete"]
        return list(dict.fromkeys(self.ranking + sorted(complete, key=lambda each: each.metrics[self.result.monitor])))

    @cached_property
    def default(self) -> Candidate | None:
        """The default config: of the winner's own sweep if that ran one, or else the best of the others."""
        defaults = [each for each in self.complete if each.trial.is_default and each.sweep.space]
        return min(defaults, key=lambda each: each.sweep is not self.complete[0].sweep, default=None)

    @cached_property
    def finalists(self) -> list[Candidate]:
        """The few that get a closer look. A search sends only its best, so that baselines keep their places."""
        searches = grouped(self.ranking, lambda each: id(each.sweep) if each.sweep.kind == "gp" else id(each))
        best = [members[0] for members in searches][:_FINALISTS]
        return best + ([self.default] if self.default and self.default not in best else [])

    def retrained_twin(self, candidate: Candidate) -> Candidate | None:
        def recipe(each: Candidate) -> dict[str, Any]:
            """Without what acts only through validation, which a retrained run has none of."""
            ignored = ("retrain", "patience", "checkpoint", "experiment_name")
            return flat_settings(each.result.config | dict.fromkeys(ignored))

        twins = [twin for twin in self.retrained if recipe(twin) == recipe(candidate)]
        return max(twins, key=lambda twin: len(twin.runs), default=None)


def grouped(items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def distinct(candidates: Iterable[Candidate]) -> list[Candidate]:
    """Studies share their starting trials. Keep one candidate for each set of run folders."""
    sharing = grouped(candidates, lambda each: tuple(each.runs) or id(each))
    return [max(same, key=lambda each: each.trial.role == "trial") for same in sharing]


def read_sources(folders: list[Path]) -> list[Source]:
    found = list(dict.fromkeys(stored for folder in folders for stored in _find(folder)))
    sweeps = [(folder, folder.read()) for folder in found if isinstance(folder, SweepFolder)]
    in_sweeps = {run for folder, sweep in sweeps for trial in sweep.trials for run in folder.runs_of(trial)}
    loose = [(run, run.read()) for run in found if isinstance(run, RunFolder) and run not in in_sweeps]
    by_data = grouped(loose, lambda pair: _test_frames(pair[1]))
    several = len(sweeps) + bool(loose) > 1
    root = Path(os.path.commonpath([stored.path.parent for stored in found]))
    sources = [_sweep_source(folder, sweep, folder.path.relative_to(root), several) for folder, sweep in sweeps]
    return sources + list(map(_loose_source, by_data))


def contests_of(sources: list[Source]) -> list[Contest]:
    eligible = {candidate for source in sources for candidate in source.ranking()}
    scored = distinct(each for source in sources for each in source.candidates if each.status in ("complete", "pruned"))
    contests = []
    for same_data in grouped(scored, lambda each: _test_frames(each.result)):
        retrained = [each for each in same_data if each.is_retrained]
        validated = [each for each in same_data if not each.is_retrained]
        for entrants in grouped(validated, lambda each: (each.result.samples["val"], each.sweep.objectives[0])) or [[]]:
            ranking = sorted(
                (each for each in entrants if each in eligible), key=lambda each: each.metrics[each.sweep.objectives[0]]
            )
            contests.append(Contest(entrants, ranking, retrained))
    return contests


def flat_settings(config: dict[str, Any]) -> dict[str, Any]:
    """A config by override key, without what leaves the model as it is."""
    ignored = tuple(f"{key}." for key in _NOT_SETTINGS)
    return {key: value for key, value in flattened(config) if not f"{key}.".startswith(ignored)}


def _find(folder: Path) -> list[SweepFolder | RunFolder]:
    def walk() -> Iterator[SweepFolder | RunFolder]:
        for parent, children, _ in os.walk(folder.resolve()):
            children.sort()
            for stored in (SweepFolder(Path(parent)), RunFolder(Path(parent))):
                if stored.exists():
                    children.clear()
                    yield stored

    if found := list(walk()):
        return found
    raise FolderError(f"{folder} holds no run and no sweep. Give a folder such as one under outputs/ or multirun/.")


def _test_frames(result: RunResult) -> Hashable:
    """Equal for runs that were scored on the same data, against the same reference."""
    data = [result.data.get(key) for key in ("fingerprint", "protocol", "validation_reference")]
    scoring = [str(result.config["data"].get(key)) for key in ("whole_drives", "laser_cap_m", "laser_crop")]
    return result.task, result.samples.get("test"), *data, *scoring


def describe(params: dict[str, Any]) -> str:
    return ", ".join(f"{key}={as_text(value)}" for key, value in params.items())


def _sweep_source(folder: SweepFolder, sweep: Sweep, name: Path, among_others: bool) -> Source:
    def label(trial: Trial) -> str:
        if sweep.kind == "grid":
            words = describe(trial.params)
        elif trial.role == "trial":
            words = f"{trial.study} #{trial.number}" if len(sweep.studies) > 1 else f"trial {trial.number}"
        else:
            words = "winner, retrained" if trial.role == "retrained" else "untuned"
        return f"{name}: {words}" if words and among_others else words or str(name)

    candidates = [Candidate(label(trial), standing_of(folder, trial), sweep, folder.path) for trial in sweep.trials]
    return Source(str(name), sweep, candidates)


def _loose_source(runs: list[tuple[RunFolder, RunResult]]) -> Source:
    """Runs that differ only in seed become one trial, whose parameters are the settings that tell it apart."""
    settings = {run: flat_settings(result.config) for run, result in runs}
    sweep = Sweep("runs", "grid", overrides=[], seeds=[], objectives=[runs[0][1].monitor])
    candidates = []
    for same in grouped(runs, lambda pair: (str(sorted(settings[pair[0]].items())), pair[1].finished)):
        run, result = same[0]
        own = settings[run]
        kin = [other for other in settings.values() if other["model_name"] == own["model_name"]]
        params = {
            key.replace("model_name", "model").replace("experiment_name", "experiment"): value
            for key, value in own.items()
            if any(other.get(key) != value for other in (kin if key.startswith("model.") else settings.values()))
        }
        one_a_seed = {result.seed: str(run.path) for run, result in same}  # a seed run twice is not a repeat
        trial = Trial(len(sweep.trials), params, list(one_a_seed.values()))
        sweep.trials.append(trial)
        label = describe(params) or (result.name if len(same) == 1 else own["model_name"])
        candidates.append(Candidate(label, standing_of(SweepFolder(Path()), trial), sweep, None))
    return Source(sweep.name, sweep, candidates)
