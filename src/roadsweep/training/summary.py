"""What a single run prints at its end."""

import shlex
from collections import defaultdict
from itertools import product
from pathlib import Path

from roadsweep.data.windows import SPLITS
from roadsweep.runs.run import POST_PROCESSINGS, RunFolder, RunResult, metric_name
from roadsweep.runs.wandb_run import sync_hint
from roadsweep.training.console import duration


def metrics_table(metrics: dict[str, float]) -> list[str]:
    """A row for each split and post-processing, with the trivial baseline's below."""
    import pandas as pd  # half a second that a mistaken command should not pay

    rows: dict[str, dict[str, float]] = defaultdict(dict)
    for split, method in product(SPLITS, (*POST_PROCESSINGS, "constant")):
        prefix, label = metric_name(split, method, ""), split if method == "none" else f"{split}, {method}"
        for name, value in metrics.items():
            metric = name.removeprefix(prefix)
            if name.startswith(prefix) and metric_name(split, "constant", metric) in metrics:
                rows[label][metric] = value
    table = pd.DataFrame(list(rows.values()), index=list(rows))
    return table.to_string(float_format="{:.4g}".format, na_rep="", col_space=10).splitlines()


def _units(result: RunResult) -> str:
    if result.task == "steering":
        return " (mse, bias2 and variance in rad², the others in rad)"
    return " (sq_rel and rms in metres)" if any(name.endswith("/rms") for name in result.metrics) else ""


def closing_summary(result: RunResult, path: Path) -> str:
    lines = ["", f"{result.name}: {result.status}" + (f" ({result.cause})" if result.cause else "")]
    if result.status == "complete":
        speed = f", {result.train_samples_per_second:,.1f} samples/s" if result.train_samples_per_second else ""
        lines[-1] += f" after epoch {result.epochs}, in {duration(result.seconds)}{speed}"
        source = "synthetic data" if result.data["synthetic"] else f"data={result.config['data']['name']}"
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
