"""`roadsweep evaluate --predictions`: another method's stored predictions, scored so that a report can show them."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import OverrideParseException

from roadsweep.errors import ConfigError, FolderError
from roadsweep.reports.page import Note, Section, write_page
from roadsweep.runs.evaluation import PAGE, RECORD, Evaluation, OutsideMethod
from roadsweep.runs.files import write_arrays, write_record, write_table
from roadsweep.runs.run import RunFolder
from roadsweep.runs.settings import unescaped
from roadsweep.runs.sweep import SweepFolder
from roadsweep.runs.targets import build_task, shipped_configs
from roadsweep.task import Task
from roadsweep.training.command import yaml_contents

DEFAULT_PLACE = Path("outputs/evaluate")


def evaluate_predictions(
    folder: Path,
    overrides: Sequence[str],
    out: Path | None = None,
    name: str | None = None,
    pictures: bool = True,
    **options: Any,
) -> Evaluation:
    """Score the predictions in `folder` on the data that `overrides` name. `options` are the task's own."""
    if out and (RunFolder(out).exists() or SweepFolder(out).exists()):
        raise FolderError(f"{out} is the folder of a run or a sweep. Choose another --out.")
    if out and out.resolve().is_relative_to(folder.resolve()):
        raise FolderError(
            f"{out} is among the predictions, where its pictures would pass for some. Choose another --out."
        )
    task_settings = _scoring_task()
    task = build_task(task_settings)
    scores = task.score_outside(folder, _data_changes(overrides), **options)

    name = name or folder.resolve().name
    record: dict[str, Any] = {"predictions": str(folder.resolve()), "name": name, "task": task_settings}
    record |= {"aid": scores.aid, "description": scores.description, "settings": scores.settings}
    # Other files or settings get another folder, so that one result never replaces a different one.
    digest = hashlib.sha256(json.dumps(record, sort_keys=True).encode()).hexdigest()[:8]
    stored = RunFolder(out or DEFAULT_PLACE / "-".join(filter(None, [folder.resolve().name, scores.aid, digest])))
    write_table(stored.predictions_file("test"), scores.table)
    if scores.gallery:
        write_arrays(stored.gallery_file("test"), scores.gallery)
    record |= {"samples": scores.samples, "metrics": scores.metrics, "warnings": scores.warnings}
    write_record(stored.path / RECORD, record)

    method = OutsideMethod.stored_in(stored.path)
    assert method is not None
    title = f"{method.label}, {scores.description}"
    page = write_pictures(task, stored, "test", method.label, title, scores.warnings) if pictures else None
    return Evaluation(stored.path, title, scores.samples, scores.metrics, scores.warnings, scores.skipped, page)


def write_pictures(
    task: Task, folder: RunFolder, split: str, label: str, title: str, warnings: list[str]
) -> Path | None:
    """The page of what `evaluate` has stored in `folder`, if the task has pictures for it."""
    if not (blocks := task.sample_blocks({label: [folder]}, split)):
        return None
    return write_page(folder.path / PAGE, label, title, [Section("Pictures", [*map(Note, warnings), *blocks])]).path


def _scoring_task() -> dict[str, Any]:
    """The `task` section of the shipped task that can score predictions."""
    shipped = (yaml_contents(file)["task"] for file in sorted((shipped_configs() / "task").glob("*.yaml")))
    return dict(next(each for each in shipped if type(build_task(each)).score_outside is not Task.score_outside))


def _data_changes(overrides: Sequence[str]) -> dict[str, Any]:
    """By their keys below `data.`."""
    try:
        parsed = OverridesParser.create().parse_overrides(list(overrides))
    except OverrideParseException as error:
        raise ConfigError(f"{error.override} is not KEY=VALUE. --predictions takes the place of a run.") from None
    changes = {}
    for each in parsed:
        if not each.key_or_group.startswith("data.") or each.is_sweep_override():
            raise ConfigError(f"--predictions takes data settings with one value each, not {each.input_line}.")
        changes[each.key_or_group.removeprefix("data.")] = unescaped(each.value())
    return changes
