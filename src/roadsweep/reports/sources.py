"""The sweeps and loose runs in the given folders, read as candidates."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from roadsweep.errors import FolderError
from roadsweep.reports.candidates import Candidate, describe, grouped, recipe_of
from roadsweep.runs.ranking import comparability_keys, ranked, trial_result
from roadsweep.runs.run import RunFolder, RunResult
from roadsweep.runs.sweep import Sweep, SweepFolder, Trial

_AS_TYPED = {"model_name": "model", "experiment_name": "experiment"}


@dataclass(frozen=True)
class Source:
    """A sweep, or loose runs arranged as one."""

    name: str
    sweep: Sweep
    candidates: list[Candidate]

    def ranking(self) -> list[Candidate]:
        """Those that may win, best first."""
        owner = {id(candidate.trial_result): candidate for candidate in self.candidates}
        return [owner[id(standing)] for standing in ranked(self.sweep, [each.trial_result for each in self.candidates])]


def read_sources(folders: list[Path]) -> list[Source]:
    found = list(dict.fromkeys(stored for folder in folders for stored in _find(folder)))
    sweeps = [(folder, folder.read()) for folder in found if isinstance(folder, SweepFolder)]
    in_sweeps = {run for folder, sweep in sweeps for trial in sweep.trials for run in folder.runs_of(trial)}
    loose = [(run, run.read()) for run in found if isinstance(run, RunFolder) and run not in in_sweeps]
    by_data = grouped(loose, lambda pair: comparability_keys([pair[1]], "test")[0])
    several = len(sweeps) + bool(loose) > 1
    root = Path(os.path.commonpath([stored.path.parent for stored in found]))
    sources = [_sweep_source(folder, sweep, folder.path.relative_to(root), several) for folder, sweep in sweeps]
    return sources + list(map(_loose_source, by_data))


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


def _sweep_source(folder: SweepFolder, sweep: Sweep, name: Path, among_others: bool) -> Source:
    def label(trial: Trial) -> str:
        if sweep.kind == "grid":
            words = describe(trial.params)
        elif trial.role == "trial":
            words = trial.label if len(sweep.studies) > 1 else f"trial {trial.number}"
        else:
            words = "winner, retrained" if trial.role == "retrained" else "untuned"
        return f"{name}: {words}" if words and among_others else words or str(name)

    candidates = [Candidate(label(trial), trial_result(folder, trial), sweep, folder.path) for trial in sweep.trials]
    return Source(str(name), sweep, candidates)


def _loose_source(runs: list[tuple[RunFolder, RunResult]]) -> Source:
    """Runs that differ only in seed become one trial, whose parameters are the settings that tell it apart."""
    recipes = {run: recipe_of(result.config) for run, result in runs}
    sweep = Sweep("runs", "grid", overrides=[], seeds=[], objectives=[runs[0][1].monitor])
    candidates = []
    for same in grouped(runs, lambda pair: (str(sorted(recipes[pair[0]].items())), pair[1].finished)):
        run, result = same[0]
        params = _peculiar(recipes[run], list(recipes.values()))
        one_a_seed = {result.seed: str(run.path) for run, result in same}  # a seed run twice is not a repeat
        trial = Trial(len(sweep.trials), params, list(one_a_seed.values()))
        sweep.trials.append(trial)
        label = describe(params) or (result.name if len(same) == 1 else result.config["model_name"])
        candidates.append(Candidate(label, trial_result(SweepFolder(Path()), trial), sweep, None))
    return Source(sweep.name, sweep, candidates)


def _peculiar(own: dict[str, Any], recipes: list[dict[str, Any]]) -> dict[str, Any]:
    """The settings in which a recipe differs from others. A model's own are held only against the same model's."""
    kin = [other for other in recipes if other["model_name"] == own["model_name"]]
    return {
        _AS_TYPED.get(key, key): value
        for key, value in own.items()
        if any(other.get(key) != value for other in (kin if key.startswith("model.") else recipes))
    }


def runs_table(folders: list[Path]) -> pd.DataFrame:
    """A row for each run that has started, in these folders."""
    rows = {}
    for source in read_sources(folders):
        for candidate in source.candidates:
            trial = candidate.trial
            for run, result in candidate.trial_result.runs:
                place = {"name": result.name, "trial": trial.number, "role": trial.role, "status": result.status}
                cost = {"epochs": result.epochs, "seconds": result.seconds, "path": str(run.path)}
                rows[run] = place | {"seed": result.seed} | trial.params | result.metrics | cost
    return pd.DataFrame(rows.values())
