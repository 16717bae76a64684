"""`roadsweep evaluate`: a run's kept weights, scored on its test split or on other data."""

import hashlib
import json
import math
from pathlib import Path

from roadsweep.commands.choice import chosen_path
from roadsweep.commands.evaluation_data import Selection, select_data
from roadsweep.errors import DataError, FolderError
from roadsweep.runs.files import write_record
from roadsweep.runs.run import RunFolder
from roadsweep.training.checkpoint import load_model
from roadsweep.training.hardware import device_type, reusing_freed_memory
from roadsweep.training.scores import SCORERS, score_split
from roadsweep.training.summary import metrics_table

RECORD = "evaluation.json"


@reusing_freed_memory()
def evaluate(path: Path, overrides: list[str], split: str | None = None, out: Path | None = None) -> Path:
    """Print the scores and return the folder that holds them. The run's own results stay as they are."""
    run = RunFolder(chosen_path(path))
    result, model = run.read(), load_model(run.path)
    if out and RunFolder(out).exists():
        raise FolderError(f"{out} is a run's folder, whose predictions would be replaced. Choose another --out.")
    selection = select_data(result.config, model.card, overrides, split)
    scored = "test" if selection.split == "all" else selection.split
    if not (count := len(selection.data.samples(scored))):
        other = "data.eval_root=DIR" if result.task == "depth" else "data=NAME data.root=DIR"
        raise DataError(f"The {scored} split is empty. Choose another with --split, or give {other}.")

    out = out or run.path / "evaluations" / _folder_name(selection, overrides)
    scorer = SCORERS[result.task](selection.data, scored, model.card.baseline)
    metrics, warnings = score_split(scorer, model.network.to(device_type("auto")), RunFolder(out))
    warnings, description = selection.warnings + warnings, selection.data.describe()
    record = {
        "run": str(run.path.resolve()),
        "epoch": model.epoch,
        "split": selection.split,
        "samples": count,
        "metrics": {name: value for name, value in metrics.items() if math.isfinite(value)},
        "warnings": warnings,
        "data": description,
        "settings": selection.settings,
    }
    write_record(out / RECORD, record)

    part = "all" if selection.split == "all" else f"the {scored} split"
    print(f"{result.name}, weights of epoch {model.epoch}, on {part} of {selection.title}: {count:,} samples")
    print(*metrics_table(metrics), sep="\n")
    if description["skipped"]:
        print(f"Left out as damaged: {description['skipped']:,}.")
    print(*(f"Warning: {warning}" for warning in warnings), f"Results: {out}", sep="\n")
    return out


def _folder_name(selection: Selection, overrides: list[str]) -> str:
    """Other settings get another folder, so that one evaluation never replaces a different one."""
    digest = hashlib.sha256(json.dumps(selection.settings, sort_keys=True).encode()).hexdigest()[:8]
    return f"{selection.split}-{digest}" if overrides else selection.split
