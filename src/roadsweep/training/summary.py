"""What a single run prints at its end."""

import shlex
from pathlib import Path

from roadsweep.data.windows import SPLITS
from roadsweep.runs.run import RunFolder, RunResult, constant_of
from roadsweep.runs.wandb_run import sync_hint
from roadsweep.training.console import duration

_UNITS = {"steering": "mse, bias2 and variance in rad², the others in rad", "depth": "sq_rel and rms in metres"}


def metrics_table(metrics: dict[str, float]) -> list[str]:
    """A row for each split and post-processing, with the trivial baseline's below."""
    rows: dict[str, dict[str, float]] = {}
    scored = [name for name in metrics if constant_of(name) in metrics and "constant_" not in name]
    for name in scored:
        label, _, column = name.rpartition("/")
        rows.setdefault(label.replace("/", ", "), {})[column] = metrics[name]
    for name in scored:
        rows.setdefault(f"{name.split('/')[0]}, constant", {})[name.rpartition("/")[2]] = metrics[constant_of(name)]
    columns = list(dict.fromkeys(column for row in rows.values() for column in row))
    lines = [" " * 18 + "".join(f"{column:>11}" for column in columns)]
    for label in sorted(rows, key=lambda label: SPLITS.index(label.split(",")[0])):
        cells = (f"{rows[label][column]:>11.4g}" if column in rows[label] else " " * 11 for column in columns)
        lines.append(f"{label:<18}{''.join(cells)}")
    return lines


def closing_summary(result: RunResult, path: Path) -> str:
    lines = ["", f"{result.name}: {result.status}" + (f" ({result.cause})" if result.cause else "")]
    if result.status == "complete":
        speed = f", {result.train_samples_per_second:,.1f} samples/s" if result.train_samples_per_second else ""
        lines[-1] += f" after {result.epochs} epochs in {duration(result.seconds)}{speed}"
        source = "synthetic data" if result.data["synthetic"] else f"data={result.config['data']['name']}"
        lines += [f"Weights of epoch {result.best_epoch}, on {source} ({_UNITS[result.task]}):"]
        lines += metrics_table(result.metrics)
        if reference := result.data.get("validation_reference"):
            lines.append(f"Validation is scored against {reference}.")
    if skipped := result.data.get("skipped"):
        lines.append(f"Left out as damaged: {skipped:,}.")
    lines += [f"Warning: {warning}" for warning in result.warnings]
    if result.status == "failed":
        lines.append(f"Traceback: {RunFolder(path).error_file}")
    if result.status == "interrupted":
        lines.append(f"To continue: roadsweep resume {shlex.quote(str(path))}")
    lines.append(f"Run folder: {path}")
    if hint := sync_hint(result.config["logger"], path):
        lines.append(hint)
    return "\n".join(lines)
