"""What a single run prints at its end, and scores as a table."""

import shlex
from collections import defaultdict
from itertools import groupby
from pathlib import Path

from roadsweep.runs.run import RunFolder, RunResult, duration
from roadsweep.runs.targets import build_task
from roadsweep.runs.wandb_run import sync_hint
from roadsweep.task import SPLITS, MetricName, constant_of

_MOST_COLUMNS = 8


def metrics_table(metrics: dict[str, float]) -> list[str]:
    """A row for each split and variant, with the trivial baseline's below. Metrics that have no baseline follow."""
    import pandas as pd  # half a second that a mistaken command should not pay

    paired = {MetricName.parse(name): value for name, value in metrics.items() if constant_of(name) in metrics}
    paired = {name: value for name, value in paired.items() if name.split}
    rows: dict[str, dict[str, float]] = defaultdict(dict)
    for name in sorted(paired, key=lambda name: (SPLITS.index(name.split), name.constant, name.variant is not None)):
        kind = "constant" if name.constant else name.variant
        rows[f"{name.split}, {kind}" if kind else name.split][name.metric] = paired[name]
    table = pd.DataFrame(list(rows.values()), index=list(rows))
    lines = []
    # A table that is too wide is cut between metrics that different rows have.
    is_wide = len(table.columns) > _MOST_COLUMNS
    for _, names in groupby(table.columns, key=lambda name: is_wide and tuple(table[name].notna())):
        part = table[list(names)].dropna(how="all")
        lines += part.to_string(float_format="{:.4g}".format, na_rep="", col_space=10).splitlines()

    others = [name for name in metrics if MetricName.parse(name) not in paired and not name.startswith("model/")]
    return [*lines, *(f"{name} {metrics[name]:.4g}" for name in others)]


def _units(result: RunResult) -> str:
    """Of the metrics that are shown."""
    shown = {MetricName.parse(name).metric for name in result.metrics}
    names_by_unit = defaultdict(list)
    for metric in build_task(result.config["task"]).metrics:
        if metric.unit and metric.name in shown:
            names_by_unit[metric.unit].append(metric.name)
    units = "; ".join(f"{', '.join(names)} in {unit}" for unit, names in names_by_unit.items())
    return f" ({units})" if units else ""


def closing_summary(result: RunResult, path: Path) -> str:
    """How the run in the folder `path` ended, with its scores or what to do next."""
    lines = ["", f"{result.name}: {result.status}" + (f" ({result.cause})" if result.cause else "")]
    if result.status == "complete":
        speed = f", {result.train_samples_per_second:,.1f} samples/s" if result.train_samples_per_second else ""
        lines[-1] += f" after epoch {result.epochs}, in {duration(result.seconds)}{speed}"
        source = "synthetic data" if result.data.get("synthetic") else f"data={result.config['data']['name']}"
        lines += [f"Weights of epoch {result.best_epoch}, on {source}{_units(result)}:"]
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
