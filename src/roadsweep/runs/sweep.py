"""A sweep's folder and its `sweep.json`, which says what was tried and where each run is."""

import hashlib
import os
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from roadsweep.runs.files import read_record, write_record
from roadsweep.runs.run import RunFolder


@dataclass
class Trial:
    """A grid cell or a point of a search. Its value is the mean over its runs, one for each seed and fold."""

    number: int  # from 0, within its study
    params: dict[str, Any]  # by override key, never `seed`
    runs: list[str]  # folders, relative to the sweep's; a run that has not started has no result yet
    study: str | None = None
    # "retrained" is the winner again, on training + validation, tested once.
    # "default" is a search's reference: the config with nothing swept. Neither competes.
    # "confirmation" is a leader or the default config again, on fresh seeds. Where there are such, one of them wins.
    role: Literal["trial", "retrained", "default", "confirmation"] = "trial"
    is_default: bool = False  # its config is the one that the command gives when nothing is swept
    seeds: list[int] | None = None  # of its runs, if they are not the sweep's

    @property
    def stem(self) -> str:
        """What the names of its runs share."""
        return self.runs[0].rpartition("-seed")[0]

    @property
    def label(self) -> str:
        """Such as `lcb-s0 #7`."""
        if self.is_default and not self.params and self.role != "trial":
            return "default"
        return f"{self.study} #{self.number}" if self.study else f"#{self.number}"


@dataclass
class Study:
    """One sequence of suggestions within a search."""

    name: str
    acquisition: str  # the GP's, or the name of another sampler
    seed: int
    n_initial: int


@dataclass
class Sweep:
    """What `sweep.json` holds."""

    name: str  # also the W&B group
    kind: Literal["grid", "gp"]
    overrides: list[str]  # the command line's settings that every trial shares, without `seed`
    seeds: list[int]
    objectives: list[str]  # metric names; the first ranks the trials
    limits: dict[str, float] = field(default_factory=dict)  # by metric name, the worst values that a winner may have
    space: dict[str, str] = field(default_factory=dict)  # override key → its sweep expression
    studies: list[Study] = field(default_factory=list)
    trials: list[Trial] = field(default_factory=list)
    conditions: dict[str, str] = field(default_factory=dict)  # override key → when it matters: "model.layers >= 3"
    pruner: str | None = None
    pruner_warmup: int = 0  # validations that are never pruned
    maximized: list[str] = field(default_factory=list)  # the objectives and limited metrics of which more is better
    code: dict[str, str] = field(default_factory=dict)  # a hash of each of the user's modules that the trials use
    known_failures: dict[str, str] = field(default_factory=dict)  # by run, the cause that the user has resumed after
    # The defaults from here on are how format 1 behaved.
    folds: list[int] = field(default_factory=list)  # those that are held out in turn, if the data has folds
    confirm: int = 0  # fresh seeds
    leaders: int = 0  # trials that are confirmed, besides the default config
    asynchronous: bool = False  # a parallel search does not wait for the end of a round
    continued: list[str] = field(default_factory=list)  # the paused runs that were chosen to go on
    seconds: float = 0.0  # spent under a timeout, by all commands
    warm_start: str | None = None  # the earlier sweep's folder, which is read once, into the next two
    warm_points: list[dict[str, Any]] = field(default_factory=list)  # its best, which train first
    warm_trials: list[dict[str, Any]] = field(default_factory=list)  # its others, for the sampler to learn from

    def repeats(self, seeds: list[int] | None = None) -> list[tuple[int, int | None]]:
        """The seed and the fold of each of a trial's runs. `seeds` stand in for the sweep's."""
        folds: list[int | None] = [*self.folds] or [None]
        return [(seed, fold) for seed in seeds or self.seeds for fold in folds]

    def run_names(self, stem: str, seeds: list[int] | None = None) -> list[str]:
        """A folder for each of `repeats`."""
        return [f"{stem}-seed{seed}" + ("" if fold is None else f"-fold{fold}") for seed, fold in self.repeats(seeds)]

    def cost(self, name: str, value: float) -> float:
        """A metric's value, negated if need be so that lower is better."""
        return -value if name in self.maximized else value

    def keeps_limits(self, metrics: dict[str, float]) -> bool:
        """Whether every limited metric was measured, and is no worse than its bound."""
        return all(
            name in metrics and self.cost(name, metrics[name]) <= self.cost(name, bound)
            for name, bound in self.limits.items()
        )

    def is_starting(self, trial: Trial) -> bool:
        """Whether a trial is among the first of its study, which no sampler chose."""
        return any(study.name == trial.study and trial.number < study.n_initial for study in self.studies)

    def may_prune(self, trial: Trial) -> bool:
        """Starting trials set the standard, and so run to their end, except that `leader` pauses them."""
        if not (self.pruner and trial.role == "trial" and trial.study):
            return False
        return self.pruner == "leader" or not self.is_starting(trial)


@dataclass(frozen=True)
class SweepFolder:
    """Where a sweep's files are."""

    path: Path

    @property
    def sweep_file(self) -> Path:
        """The stored `Sweep`."""
        return self.path / "sweep.json"

    @property
    def trials_file(self) -> Path:
        """A row for each trial that has started."""
        return self.path / "trials.csv"

    @property
    def best_file(self) -> Path:
        """The winner's whole config."""
        return self.path / "best.yaml"

    @property
    def journal_file(self) -> Path:
        """A search's trials as an Optuna journal."""
        return self.path / "journal.log"

    @property
    def starts_folder(self) -> Path:
        """Copies of the weights that its trials start from."""
        return self.path / ".init_from"

    def start_of(self, init_from: str) -> RunFolder:
        """The copy for one value of `init_from`, which the first trial to need it makes."""
        return RunFolder(self.starts_folder / hashlib.sha256(os.fsencode(init_from)).hexdigest()[:12])

    def exists(self) -> bool:
        """Whether a sweep has started here."""
        return self.sweep_file.is_file()

    def runs_of(self, trial: Trial) -> list[RunFolder]:
        """One folder for each seed."""
        return [RunFolder(self.path / run) for run in trial.runs]

    def read(self) -> Sweep:
        """The stored sweep."""
        record = read_record(self.sweep_file)
        record["studies"] = [Study(**study) for study in record["studies"]]
        record["trials"] = [Trial(**trial) for trial in record["trials"]]
        return Sweep(**record)

    def write(self, sweep: Sweep) -> None:
        """Store the sweep, atomically."""
        write_record(self.sweep_file, asdict(sweep))
