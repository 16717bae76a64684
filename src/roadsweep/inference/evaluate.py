"""`roadsweep evaluate`: a run's kept weights, scored on its test split or on other data."""

import hashlib
import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from roadsweep.errors import ConfigError, DataError, FolderError
from roadsweep.inference.evaluation_data import EvaluationData, Selection
from roadsweep.inference.model import Model, load_model, require_unchanged_code
from roadsweep.inference.outside import write_pictures
from roadsweep.runs.evaluation import RECORD, Evaluation
from roadsweep.runs.files import write_record
from roadsweep.runs.run import RunFolder, RunResult
from roadsweep.training.checkpoint import run_of
from roadsweep.training.hardware import device_type, reusing_freed_memory
from roadsweep.training.scoring import score_split

SPLIT_CHOICES = ("test", "val", "all")


@dataclass(frozen=True)
class Subject:
    """A run's weights that are to be scored, with what chooses their data."""

    model: Model
    run: RunFolder
    result: RunResult
    chooser: EvaluationData

    def select(self, overrides: Sequence[str], split: str | None, config_dir: Path | None) -> Selection:
        """The data that these arguments of the command name. Its split is not empty."""
        if split not in (None, *SPLIT_CHOICES):
            raise ConfigError(f"The split is one of {', '.join(SPLIT_CHOICES)}, not {split!r}.")
        selection = self.chooser.select(overrides, split, config_dir)
        scored = selection.scored_split
        if not len(selection.data.samples(scored)):
            hint = self.chooser.other_data_hint
            raise DataError(f"The {scored} split is empty. Choose another with --split, or give {hint}.")
        return selection

    def folder_name(self, first_word: str, selection: Selection, overrides: Sequence[str]) -> str:
        """Other settings or weights get another folder, so that one result never replaces a different one."""
        words = [first_word]
        if self.model.checkpoint.stem != "best":
            words.append(self.model.checkpoint.stem)
        if overrides:
            words.append(hashlib.sha256(json.dumps(selection.settings, sort_keys=True).encode()).hexdigest()[:8])
        return "-".join(words)


def open_subject(path: Path, out: Path | None, accept_code: bool) -> Subject:
    """A run, or a sweep's winner, whose scores are to be written to `out`."""
    model = load_model(path, accept_code)
    if not (run := run_of(model.checkpoint)):
        raise FolderError(f"{path} has no result.json. Give a run's folder, such as one under outputs/.")
    if out and RunFolder(out).exists():
        raise FolderError(f"{out} is a run's folder, whose predictions would be replaced. Choose another --out.")
    result = run.read()
    trusted = partial(require_unchanged_code, checkpoint=model.checkpoint, accept_code=accept_code)
    chooser = (model.task.evaluation_data_class() or EvaluationData)(run, result, model.card, trusted)
    return Subject(model, run, result, chooser)


@reusing_freed_memory()
def evaluate(
    path: Path,
    overrides: Sequence[str] = (),
    split: str | None = None,
    out: Path | None = None,
    *,
    config_dir: Path | None = None,
    accept_code: bool = False,
    pictures: bool = True,
    **options: Any,
) -> Evaluation:
    """Score a run, or a sweep's winner. The run's own results stay as they are. `options` are the task's."""
    subject = open_subject(path, out, accept_code)
    model, run, result = subject.model, subject.run, subject.result
    selection = subject.select(overrides, split, config_dir)
    scored = selection.scored_split
    count = len(selection.data.samples(scored))
    out = out or run.path / "evaluations" / subject.folder_name(
        "-".join([selection.split, *options]), selection, overrides
    )
    scorer = model.task.evaluation_scorer(selection.data, scored, model.card.baseline, **options)
    metrics, warnings = score_split(model.task, scorer, model.network.to(device_type("auto")), RunFolder(out))
    metrics = {name: value for name, value in metrics.items() if math.isfinite(value)}
    warnings, description = selection.warnings + warnings, selection.data.describe()
    record = {
        "run": str(run.path.resolve()),
        "epoch": model.epoch,
        "split": selection.split,
        "samples": count,
        "metrics": metrics,
        "warnings": warnings,
        "data": description,
        "settings": selection.settings,
    }
    write_record(out / RECORD, record)
    part = "all" if selection.split == "all" else f"the {scored} split"
    title = f"{result.name}, weights of epoch {model.epoch}, on {part} of {selection.title}"
    page = write_pictures(model.task, RunFolder(out), scored, result.name, title, warnings) if pictures else None
    return Evaluation(out, title, count, metrics, warnings, description.get("skipped", 0), page)
