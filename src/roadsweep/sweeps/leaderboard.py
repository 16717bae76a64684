"""A finished sweep's best trials as console text, beside the constant predictor."""

from collections.abc import Mapping, Sequence
from typing import Any

from roadsweep.runs.run import POST_PROCESSINGS, constant_of, metric_name, on_test
from roadsweep.runs.standings import Standing, ranked
from roadsweep.runs.sweep import Sweep
from roadsweep.stereo.metrics import METRICS
from roadsweep.sweeps.progress import label_of

_LENGTH = 10  # trials of a search; a grid shows up to twice as many


def leaderboard(sweep: Sweep, standings: list[Standing]) -> list[str]:
    objective = sweep.objectives[0]
    complete = [one for one in standings if one.status == "complete"]
    leaders = ranked(sweep, standings) or [one for one in complete if one.trial.role == "trial"]
    # Studies of one seed share their starting runs.
    leaders = list({one.trial.runs[0]: one for one in reversed(leaders)}.values())[::-1]
    leaders = leaders[: _LENGTH if sweep.kind == "gp" else 2 * _LENGTH]
    extras = [one for one in complete if one.trial.role != "trial"]

    tested = on_test(objective)
    scores = [objective, constant_of(objective), *sweep.objectives[1:], *sweep.limits, tested, constant_of(tested)]
    rows = [_names(sweep, one) | {name: one.metrics.get(name) for name in scores} for one in leaders + extras]
    seeds = f", mean of {len(sweep.seeds)} seeds" if len(sweep.seeds) > 1 else ""
    title = f"Leaderboard by {objective}" if objective in leaders[0].metrics else "Scores, in no order"
    lines = [title + seeds, _table(rows)]

    _, result = leaders[0].runs[0]
    if result.task == "depth":
        lines.append(f"The winner is chosen on validation, against {result.data['validation_reference']}.")
        if scored := [one for one in leaders + extras if "test/abs_rel" in one.metrics]:
            lines += ["", "Test scores", _table(_depth_rows(sweep, scored))]
    return lines


def _names(sweep: Sweep, standing: Standing) -> dict[str, Any]:
    trial = standing.trial
    label = label_of(trial) if trial.role == "trial" else trial.role
    ends = [key.rpartition(".")[2] for key in sweep.space]  # whole keys would not fit a terminal
    titles = ends if len(set(ends)) == len(ends) else sweep.space
    values = (str(trial.params[key]) if key in trial.params else None for key in sweep.space)
    return {"trial": label} | dict(zip(titles, values, strict=True))


def _depth_rows(sweep: Sweep, standings: Sequence[Standing]) -> list[dict[str, Any]]:
    def scores(standing: Standing, method: str) -> dict[str, Any]:
        return {name: standing.metrics.get(metric_name("test", method, name)) for name in METRICS}

    rows = [
        _names(sweep, standing) | {"post-processing": method} | scores(standing, method)
        for standing in standings
        for method in POST_PROCESSINGS
    ]
    return [*rows, {"trial": "constant"} | scores(standings[0], "constant")]


def _table(rows: Sequence[Mapping[str, Any]]) -> str:
    import pandas as pd  # half a second that a mistaken command should not pay

    def cell(value: Any) -> str:
        if isinstance(value, str):
            return value
        return "" if pd.isna(value) else f"{value:.0f}" if value >= 1e4 else f"{value:.4g}"

    return str(pd.DataFrame(rows).dropna(axis="columns", how="all").map(cell).to_string(index=False))
