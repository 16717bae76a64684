"""A finished sweep's best trials as console text, beside the constant predictor."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from roadsweep.reports.candidates import grouped
from roadsweep.reports.tables import as_text
from roadsweep.runs.run import POST_PROCESSINGS, constant_of, metric_name, on_test
from roadsweep.runs.standings import Standing, ranked, winner_of
from roadsweep.runs.sweep import Sweep
from roadsweep.stereo.metrics import METRICS

_LENGTHS = {"gp": 10, "grid": 20}  # the most trials shown


def leaderboard(sweep: Sweep, standings: list[Standing]) -> list[str]:
    objective, winner = sweep.objectives[0], winner_of(sweep, standings)
    complete = [one for one in standings if one.status == "complete"]
    trials = ranked(sweep, standings) if winner else [one for one in complete if one.trial.role == "trial"]
    distinct = [same[0] for same in grouped(trials, lambda one: one.trial.runs[0])]  # studies share starting runs
    listed = distinct[: _LENGTHS[sweep.kind]] + [one for one in complete if one.trial.role != "trial"]

    tested = on_test(objective)
    scores = [objective, constant_of(objective), *sweep.objectives[1:], *sweep.limits, tested, constant_of(tested)]
    rows = [_names(sweep, one) | {name: one.metrics.get(name) for name in scores} for one in listed]
    title = f"Leaderboard by {objective}" if winner else "Scores, in no order"
    seeds = f", mean of {len(sweep.seeds)} seeds" if len(sweep.seeds) > 1 else ""
    lines = [title + seeds, _table(rows)]

    if winner and winner.result.task == "depth":
        lines.append(f"The winner is chosen on validation, against {winner.result.data['validation_reference']}.")
        if scored := [one for one in listed if "test/abs_rel" in one.metrics]:
            lines += ["", "Test scores", _table(_depth_rows(sweep, scored))]
    return lines


def _names(sweep: Sweep, standing: Standing) -> dict[str, Any]:
    trial = standing.trial
    label = trial.label if trial.role == "trial" else trial.role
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
    return pd.DataFrame(rows).dropna(axis="columns", how="all").map(as_text).to_string(index=False)
