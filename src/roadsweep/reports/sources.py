"""The sweeps and loose runs in the given folders: as candidates for a report, or as one table of runs."""

import os
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd

from roadsweep.errors import FolderError
from roadsweep.reports.candidates import Candidate, describe, grouped, recipe_of
from roadsweep.reports.labels import Settings, code_versions, distinguishing_settings, typed_settings, with_short_paths
from roadsweep.reports.tables import counted
from roadsweep.runs.evaluation import OutsideMethod
from roadsweep.runs.ranking import TrialResult, comparability_keys, confirmed, ranked, trial_result
from roadsweep.runs.run import RunFolder, RunResult
from roadsweep.runs.sweep import Sweep, SweepFolder, Trial
from roadsweep.task import MetricName

_FIRST_COLUMNS = {
    "name": "str",
    "sweep": "str",
    "study": "str",
    "trial": "Int64",
    "role": "str",
    "status": "str",
    "seed": "int64",
}
_LAST_COLUMNS = {"epochs": "int64", "seconds": "float64", "cause": "str", "path": "str"}


@dataclass(frozen=True)
class Source:
    """A sweep, or loose runs arranged as one."""

    name: str
    sweep: Sweep
    candidates: list[Candidate]
    notes: list[str] = field(default_factory=list)  # what is in the folders and counts for nothing

    def ranking(self) -> list[Candidate]:
        """The trials that may win, best first."""
        return self._ordered_by(ranked)

    def confirmed(self) -> list[Candidate]:
        """Those of a finished confirmation that may win, best first."""
        return self._ordered_by(confirmed)

    def compared(self) -> list[Candidate]:
        """One candidate for each config: once a confirmation has ended, its runs take the place of a trial's own."""
        trials = [each for each in self.candidates if not each.is_confirmation]
        if not self.confirmed():
            return trials
        repeats = [each for each in self.candidates if each.is_confirmation and each.status == "complete"]
        points = [each.trial.params for each in repeats]
        return [each for each in trials if each.is_retrained or each.trial.params not in points] + repeats

    def _ordered_by(self, order: Callable[[Sweep, list[TrialResult]], list[TrialResult]]) -> list[Candidate]:
        owners = {id(candidate.trial_result): candidate for candidate in self.candidates}
        return [owners[id(each)] for each in order(self.sweep, [each.trial_result for each in self.candidates])]


@dataclass(frozen=True)
class _LooseRun:
    """A run that belongs to none of the sweeps."""

    folder: RunFolder
    result: RunResult
    place: str  # its folder, without those that all the runs share
    params: Settings  # what tells it from the other loose runs


def read_sources(folders: list[Path]) -> list[Source]:
    """Each sweep in these folders, then the complete loose runs that compare with each other, then the rest."""
    sweeps, loose = _read(folders)
    several = len(sweeps) + bool(loose) > 1
    sources = [_sweep_source(name, folder, sweep, several) for name, folder, sweep in sweeps]

    complete = [run for run in loose if run.result.status == "complete"]
    keys = comparability_keys([run.result for run in complete], "test")
    rivalry: dict[RunFolder, Hashable] = {
        run.folder: (key, run.result.monitor, run.result.monitor in run.result.maximized)
        for run, key in zip(complete, keys, strict=True)
    }
    sources += map(_complete_source, grouped(complete, lambda run: rivalry[run.folder]))
    if incomplete := [run for run in loose if run.result.status != "complete"]:
        sources.append(_incomplete_source(incomplete))
    return sources


def read_outside_methods(folders: list[Path]) -> list[OutsideMethod]:
    """What `evaluate --predictions` stored in these folders."""
    found = (stored for folder in folders for stored in _find(folder))
    return list({each.folder: each for each in found if isinstance(each, OutsideMethod)}.values())


def _read(folders: list[Path]) -> tuple[list[tuple[str, SweepFolder, Sweep]], list[_LooseRun]]:
    """The sweeps with their names, and the loose runs."""
    everything = (stored for folder in folders for stored in _find(folder))
    found = list(dict.fromkeys(stored for stored in everything if not isinstance(stored, OutsideMethod)))
    if not found:
        return [], []
    root = os.path.commonpath([stored.path.parent for stored in found])
    places = {stored: str(stored.path.relative_to(root)) for stored in found}
    sweeps = [(places[folder], folder, folder.read()) for folder in found if isinstance(folder, SweepFolder)]

    in_sweeps = {run for _, folder, sweep in sweeps for trial in sweep.trials for run in folder.runs_of(trial)}
    runs = [run for run in found if isinstance(run, RunFolder) and run not in in_sweeps]
    results = [run.read() for run in runs]
    described = zip(runs, results, distinguishing_settings(results), code_versions(results), strict=True)
    return sweeps, [_LooseRun(run, result, places[run], settings | code) for run, result, settings, code in described]


def _find(folder: Path) -> list[SweepFolder | RunFolder | OutsideMethod]:
    def walk() -> Iterator[SweepFolder | RunFolder | OutsideMethod]:
        for parent, children, _ in os.walk(folder.resolve()):
            children.sort()
            for stored in (SweepFolder(Path(parent)), RunFolder(Path(parent))):
                if stored.exists():
                    children.clear()
                    yield stored
            if method := OutsideMethod.stored_in(Path(parent)):
                yield method

    if found := list(walk()):
        return found
    raise FolderError(f"{folder} holds no run and no sweep. Give a folder such as one under outputs/ or multirun/.")


def _sweep_source(name: str, folder: SweepFolder, sweep: Sweep, among_others: bool) -> Source:
    candidates = []
    for trial, params in zip(sweep.trials, with_short_paths([each.params for each in sweep.trials]), strict=True):
        if trial.role == "confirmation" and sweep.space and not params:
            words = "untuned"
        elif sweep.kind == "grid":
            words = describe(params)
        elif trial.role in ("trial", "confirmation"):
            words = trial.label if len(sweep.studies) > 1 else f"trial {trial.number}"
        else:
            words = "winner, retrained" if trial.role == "retrained" else "untuned"
        label = f"{name}: {words}" if words and among_others else words or name
        candidates.append(Candidate(label, trial_result(folder, trial), sweep, folder.path))
    return Source(name, sweep, candidates)


def _complete_source(runs: list[_LooseRun]) -> Source:
    """Runs that differ only in seed become one trial, whose parameters are the settings that tell it apart."""

    def identity(run: _LooseRun) -> str:
        return repr([sorted(recipe_of(run.result.config).items()), sorted(run.result.code.items())])

    trials, repeats = [], []
    for same in grouped(runs, identity):
        # A seed that was run twice is no second sample. The last run counts, unless an earlier one measured more.
        by_seed = grouped(same, lambda run: run.result.seed)
        kept = [max(reversed(twins), key=lambda run: len(run.result.metrics)) for twins in by_seed]
        repeats += [run.place for run in same if run not in kept]
        trials.append(kept)

    source = _loose_source(trials, _labels(trials))
    if not repeats:
        return source
    return replace(source, notes=[f"Left out, since another run has the same config and seed: {', '.join(repeats)}."])


def _labels(trials: list[list[_LooseRun]]) -> list[str]:
    """What tells each from these others alone. Runs of other data are in another group, and would lengthen them."""
    firsts = [seeds[0] for seeds in trials]
    params = with_short_paths(distinguishing_settings([run.result for run in firsts]))
    labels = []
    for seeds, settings in zip(trials, params, strict=True):
        first = seeds[0]
        if "code" in first.params:
            settings["code"] = first.params["code"]
        shared_name = first.result.config["model_name"] if len(seeds) > 1 else None
        labels.append(describe(settings) or shared_name or first.result.name)
    uses = Counter(labels)
    return [label if uses[label] == 1 else f"{label} ({run.place})" for label, run in zip(labels, firsts, strict=True)]


def _incomplete_source(runs: list[_LooseRun]) -> Source:
    """Each stands alone. As a seed of a trial, it would take that trial's complete runs out of the ranking."""
    params = with_short_paths([run.params for run in runs])
    labels = [
        f"{describe(settings)} ({run.place})" if settings else run.place
        for run, settings in zip(runs, params, strict=True)
    ]
    note = f"The verdict leaves out {counted(len(runs), 'incomplete run')}. The report's last section says why."
    return replace(_loose_source([[run] for run in runs], labels), notes=[note])


def _loose_source(trials: list[list[_LooseRun]], labels: list[str]) -> Source:
    first = trials[0][0].result
    maximized = [first.monitor] if first.monitor in first.maximized else []
    sweep = Sweep("runs", "grid", overrides=[], seeds=[], objectives=[first.monitor], maximized=maximized)
    candidates = []
    for number, (seeds, label) in enumerate(zip(trials, labels, strict=True)):
        trial = Trial(number, seeds[0].params, [str(run.folder.path) for run in seeds])
        sweep.trials.append(trial)
        candidates.append(Candidate(label, trial_result(SweepFolder(Path()), trial), sweep, None))
    return Source(sweep.name, sweep, candidates)


def runs_table(folders: list[Path]) -> pd.DataFrame:
    """A row for each run that has started, in these folders.

    The columns are `name`, `sweep` (if the runs are not all of one), `study` (for searches), `trial`, `role`,
    `status`, `seed`, the swept or distinguishing settings, every metric, `epochs`, `seconds`, `cause` and `path`.
    A loose run has no trial and no role. A run that several studies share is listed under the first.
    """
    if not folders:
        raise FolderError("Give the folders of the runs or sweeps to list.")
    sweeps, loose = _read(folders)
    entries: dict[RunFolder, tuple[RunResult, dict[str, Any], Settings]] = {}
    for name, folder, sweep in sweeps:
        for trial in sorted(sweep.trials, key=lambda trial: trial.role != "trial"):
            place = {"sweep": name, "study": trial.study, "trial": trial.number, "role": trial.role}
            # A condition may have switched a searched setting off, so its value in the config means nothing.
            params = (dict.fromkeys(sweep.space) if trial.params else {}) | trial.params
            for run in folder.runs_of(trial):
                if run not in entries and run.exists():
                    entries[run] = (run.read(), place, params)
    several_roots = len({run.result.config["data"].get("root") for run in loose}) > 1
    for each in loose:
        root = {"data.root": each.result.config["data"].get("root")} if several_roots else {}
        entries[each.folder] = (each.result, {}, each.params | root)

    fixed = _FIRST_COLUMNS | _LAST_COLUMNS
    keys = list(dict.fromkeys(key for _, _, params in entries.values() for key in params if key not in fixed))
    names = dict.fromkeys(name for result, _, _ in entries.values() for name in result.metrics)
    # A logged metric may have any name, even that of another column.
    columns = {name: f"logged/{name}" if name in fixed or name in keys else name for name in names}
    rows = []
    for run, (result, place, params) in entries.items():
        row = typed_settings(result) | params | {columns[name]: value for name, value in result.metrics.items()}
        row |= {"name": result.name, "status": result.status, "seed": result.seed, "epochs": result.epochs}
        rows.append(row | place | {"seconds": result.seconds, "cause": result.cause, "path": str(run.path)})

    metrics = [columns[name] for name in sorted(names, key=_metric_order)]
    table = pd.DataFrame(rows, columns=[*_FIRST_COLUMNS, *keys, *metrics, *_LAST_COLUMNS])
    table = table.astype(fixed | dict.fromkeys(metrics, "float64"))
    if len(sweeps) + bool(loose) == 1 or not sweeps:
        del table["sweep"]
    if table["study"].isna().all():
        del table["study"]
    return table


def _metric_order(name: str) -> tuple[bool, int]:
    """Validation, test, training and the rest; and then the same for the trivial baseline."""
    parsed = MetricName.parse(name)
    return parsed.constant, ("val", "test", "train", "").index(parsed.split)
