"""How long the end of a search will take, judged from its runs so far."""

import math
from contextlib import suppress
from statistics import median

from roadsweep.runs.files import read_table
from roadsweep.runs.ranking import TrialResult
from roadsweep.runs.run import RunFolder, RunResult
from roadsweep.runs.sweep import Sweep

_BETWEEN_RUNS_SECONDS = 1
_REPORT_SECONDS = 10


def seconds_to_finish(sweep: Sweep, results: list[TrialResult], width: int, retrain: bool) -> float | None:
    """For one more trial that runs to its end, and all that follows it, `width` runs at a time. None if unknown."""
    runs = {run: result for each in results for run, result in each.runs if result.finished}
    if not runs:
        return None
    complete = [result.seconds for result in runs.values() if result.status == "complete"]
    training = max(complete) if complete else median(map(_whole_training, runs, runs.values()))
    overhead = median(map(_overhead, runs, runs.values())) + _BETWEEN_RUNS_SECONDS

    own, fresh = len(sweep.repeats()), sweep.confirm * (len(sweep.folds) or 1)  # runs of one config
    batches = [own, fresh * (sweep.leaders + 1) or own, own * retrain]  # unconfirmed, the default config trains once
    trainings = sum(math.ceil(count / width) for count in batches)
    return trainings * (training + overhead) + overhead * math.ceil(2 * fresh / width) + _REPORT_SECONDS


def _whole_training(run: RunFolder, result: RunResult) -> float:
    """What a run that stopped early would have taken."""
    with suppress(OSError, ValueError, LookupError):
        return result.seconds / float(read_table(run.curves_file)["progress"].iloc[-1])
    return result.seconds


def _overhead(run: RunFolder, result: RunResult) -> float:
    """Building, scoring and logging. A run writes its config first and its result last."""
    with suppress(OSError):
        return max(run.result_file.stat().st_mtime - run.config_file.stat().st_mtime - result.seconds, 0)
    return 0
