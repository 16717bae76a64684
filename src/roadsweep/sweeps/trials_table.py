"""`trials.csv`: a row for each trial that has started."""

from typing import Any

from roadsweep.runs.files import write_table
from roadsweep.runs.standings import Standing
from roadsweep.runs.sweep import Sweep, SweepFolder


def write_trials(folder: SweepFolder, sweep: Sweep, standings: list[Standing]) -> None:
    import pandas as pd  # half a second that a mistaken command should not pay

    started = [standing for standing in standings if standing.trial.role == "trial" and standing.runs]
    keys = dict.fromkeys([*sweep.space, *(key for standing in started for key in standing.trial.params)])
    metrics = dict.fromkeys([*sweep.objectives, *(name for standing in started for name in standing.metrics)])
    study = ["study"] if sweep.studies else []
    columns = [*study, "trial", "status", *keys, *metrics, "epochs", "seconds", "runs", "cause"]
    # As objects, a column of whole numbers stays one where a trial has no value.
    write_table(folder.trials_file, pd.DataFrame(map(_row, started), columns=columns, dtype=object))


def _row(standing: Standing) -> dict[str, Any]:
    trial, results = standing.trial, [result for _, result in standing.runs]
    return {
        "study": trial.study,
        "trial": trial.number,
        "status": standing.status,
        **trial.params,
        **standing.metrics,
        "epochs": sum(result.epochs for result in results),
        "seconds": round(sum(result.seconds for result in results), 1),
        "runs": " ".join(trial.runs),
        "cause": standing.cause,
    }
