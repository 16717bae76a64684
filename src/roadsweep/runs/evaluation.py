"""What `evaluate` returns and stores: the scores of a run's weights, or of another method's predictions."""

from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from roadsweep.errors import FolderError
from roadsweep.runs.files import read_record
from roadsweep.runs.run import RunFolder

if TYPE_CHECKING:
    import pandas as pd

RECORD, PAGE = "evaluation.json", "evaluation.html"


@dataclass(frozen=True)
class Evaluation:
    """Scores from `evaluate`. `path` is the folder that holds them, with a row for each sample."""

    path: Path
    title: str  # which weights or predictions, on which data
    samples: int
    metrics: dict[str, float]
    warnings: list[str]
    skipped: int = field(repr=False)  # left out as damaged
    page: Path | None = None  # with pictures, if the task draws any

    def __fspath__(self) -> str:
        return str(self.path)


@dataclass(frozen=True)
class OutsideScores:
    """What a task found in another method's predictions for the test samples."""

    description: str  # how they were read, and on which data
    settings: dict[str, Any]
    samples: int
    skipped: int
    metrics: dict[str, float]
    warnings: list[str]
    aid: str | None  # in a word, any help that they had from the ground truth
    table: "pd.DataFrame"  # as from `Scorer.table`
    gallery: dict[str, Any] | None  # as from `Scorer.gallery`


@dataclass(frozen=True)
class OutsideMethod:
    """Stored `OutsideScores`. Their table and gallery lie in `folder` as a run's would."""

    folder: RunFolder
    name: str
    task: dict[str, Any]  # as in a config
    description: str
    settings: dict[str, Any]
    samples: int
    metrics: dict[str, float]
    warnings: list[str]
    aid: str | None

    @classmethod
    def stored_in(cls, path: Path) -> "OutsideMethod | None":
        """None unless `evaluate --predictions` wrote this folder."""
        if not (path / RECORD).is_file() or "predictions" not in (record := read_record(path / RECORD)):
            return None
        try:
            return cls(RunFolder(path), *(record[each.name] for each in fields(cls)[1:]))
        except KeyError as error:
            raise FolderError(f"{path / RECORD} has no {error}. Evaluate the predictions again.") from None

    @property
    def label(self) -> str:
        """Its name, which never goes without the help that it had."""
        return f"{self.name} ({self.aid})" if self.aid else self.name
