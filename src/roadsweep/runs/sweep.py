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
    role: Literal["trial", "retrained"] = "trial"  # the winner again, on training + validation, tested once
    is_default: bool = False  # its config is the one that the command gives when nothing is swept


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


@dataclass(frozen=True)
class SweepFolder:
    path: Path

    @property
    def sweep_file(self) -> Path:
        return self.path / "sweep.json"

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
