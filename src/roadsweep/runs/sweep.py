"""A sweep's folder and its `sweep.json`, which says what was tried and where each run is."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from roadsweep.runs.files import read_record, write_record
from roadsweep.runs.run import RunFolder


@dataclass
class Trial:
    """A grid cell or a point of a search. Its value is the mean over its runs, one for each seed."""

    number: int  # from 0, within its study
    params: dict[str, Any]  # by override key, never `seed`
    runs: list[str]  # folders, relative to the sweep's; a run that has not started has no result yet
    study: str | None = None
    # "retrained" is the winner again, on training + validation, tested once.
    # "default" is a search's reference: the config with nothing swept. Neither competes.
    role: Literal["trial", "retrained", "default"] = "trial"
    is_default: bool = False  # its config is the one that the command gives when nothing is swept

    @property
    def label(self) -> str:
        return f"{self.study} #{self.number}" if self.study else f"#{self.number}"


@dataclass
class Study:
    name: str
    acquisition: str
    seed: int
    n_initial: int


@dataclass
class Sweep:
    name: str  # also the W&B group
    kind: Literal["grid", "gp"]
    overrides: list[str]  # the command line's settings that every trial shares, without `seed`
    seeds: list[int]
    objectives: list[str]  # metric names, all minimised; the first ranks the trials
    limits: dict[str, float] = field(default_factory=dict)  # upper bounds, by metric name, that a winner keeps
    space: dict[str, str] = field(default_factory=dict)  # override key → its sweep expression
    studies: list[Study] = field(default_factory=list)
    trials: list[Trial] = field(default_factory=list)
    conditions: dict[str, str] = field(default_factory=dict)  # override key → when it matters: "model.layers >= 3"
    pruner: str | None = None
    pruner_warmup: int = 0  # validations that are never pruned

    def may_prune(self, trial: Trial) -> bool:
        """Starting trials run to their end: they set the standard, and studies share them."""
        n_initial = {study.name: study.n_initial for study in self.studies}
        return bool(self.pruner and trial.role == "trial" and trial.study and trial.number >= n_initial[trial.study])


@dataclass(frozen=True)
class SweepFolder:
    path: Path

    @property
    def sweep_file(self) -> Path:
        return self.path / "sweep.json"

    @property
    def trials_file(self) -> Path:
        return self.path / "trials.csv"

    @property
    def best_file(self) -> Path:
        return self.path / "best.yaml"

    @property
    def journal_file(self) -> Path:
        """A search's finished trials as an Optuna journal."""
        return self.path / "journal.log"

    def exists(self) -> bool:
        return self.sweep_file.is_file()

    def runs_of(self, trial: Trial) -> list[RunFolder]:
        return [RunFolder(self.path / run) for run in trial.runs]

    def read(self) -> Sweep:
        record = read_record(self.sweep_file)
        record["studies"] = [Study(**study) for study in record["studies"]]
        record["trials"] = [Trial(**trial) for trial in record["trials"]]
        return Sweep(**record)

    def write(self, sweep: Sweep) -> None:
        write_record(self.sweep_file, asdict(sweep))
