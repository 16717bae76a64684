"""How far a sweep has come, read from its runs' folders as they finish: lines on the console, and `trials.csv`."""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from roadsweep.runs.files import read_table, write_table
from roadsweep.runs.ranking import TrialResult, trial_result, winner_of
from roadsweep.runs.run import duration
from roadsweep.runs.sweep import Sweep, SweepFolder, Trial
from roadsweep.sweeps.request import shown
from roadsweep.task import on_test

log = logging.getLogger(__name__)

_Identity = tuple[str, str | None, int, str]

_WATCH_SECONDS = 0.5
_LONG_RUN_SECONDS = 30  # a first run that has trained this long is not waited for to estimate the time


class Progress:
    """The trials' results, kept current while their runs train."""

    def __init__(self, folder: SweepFolder, sweep: Sweep, total: int, width: int) -> None:
        """`total` is the number of trials that the sweep is to have, and `width` of runs side by side."""
        self._folder, self._sweep, self._total, self.width = folder, sweep, total, width
        self._results: dict[_Identity, TrialResult] = {}
        self._shown: dict[_Identity, tuple[str, int]] = {}  # each trial's state when the files were last written
        self.deadline = math.inf  # on the monotonic clock
        self.on_change: Callable[[], None] | None = None
        self._kept = self._count_settled()
        self._start, self._estimated = time.monotonic(), False
        kept = f", of which {self._kept} had finished" if self._kept else ""
        log.info(f"Sweep of {total} trial{'s' * (total != 1)} in {folder.path}{kept}")

    def result_of(self, trial: Trial) -> TrialResult:
        """As of the last refresh."""
        if _identity(trial) not in self._results:
            self._results[_identity(trial)] = trial_result(self._folder, trial)
        return self._results[_identity(trial)]

    def results(self) -> list[TrialResult]:
        """Of every trial, as of the last refresh."""
        return [self.result_of(trial) for trial in self._sweep.trials]

    def forget(self) -> None:
        """Read every trial again when it is next asked for, since some that had ended are to go on."""
        self._results.clear()

    def publish(self) -> None:
        """Bring the files that show the trials up to date."""
        write_trials(self._folder, self._sweep, self.results())
        if self.on_change:
            self.on_change()

    def due(self, trial: Trial) -> list[str]:
        """The trial's runs that should train next."""
        statuses = {run.path: result.status for run, result in self.result_of(trial).runs}
        status_of = {run: statuses.get(self._folder.path / run, "interrupted") for run in trial.runs}
        # Where a trial can be pruned, its other seeds wait for the first, and are saved unless that completes.
        undecided = self._sweep.may_prune(trial) and status_of[trial.runs[0]] != "complete"
        return [run for run in trial.runs[: 1 if undecided else None] if status_of[run] == "interrupted"]

    def refresh(self) -> None:
        """Read the unfinished trials again, and announce those that have ended."""
        changed = False
        for trial in filter(self.due, self._sweep.trials):
            after = self._results[_identity(trial)] = trial_result(self._folder, trial)
            state = after.live_status, len(after.runs)
            changed |= self._shown.get(_identity(trial)) != state
            self._shown[_identity(trial)] = state
            if not self.due(trial):
                changed = self._estimated = True
                log.info(self._line(after))
            elif not self._estimated:
                self._estimate_early(after)
        if changed:
            self.publish()

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Keep refreshing during the block: a launcher says nothing until its whole batch has ended."""
        ended = threading.Event()

        def watch() -> None:
            while not ended.wait(_WATCH_SECONDS):
                with suppress(OSError):  # a full disk stops the runs too, and they report it
                    self.refresh()

        watcher = threading.Thread(target=watch, daemon=True)
        watcher.start()
        try:
            yield
        finally:
            ended.set()
            watcher.join()
        self.refresh()

    def _estimate_early(self, result: TrialResult) -> None:
        curves = self._folder.runs_of(result.trial)[0].curves_file
        long_enough = time.monotonic() - self._start >= _LONG_RUN_SECONDS
        if result.trial.role != "trial" or not long_enough or not curves.exists():
            return
        latest = read_table(curves).iloc[-1]
        rounds = math.ceil((self._total - self._kept) * len(self._sweep.repeats()) / self.width)
        seconds = min(rounds * latest.seconds / latest.progress, self.deadline - self._start)
        log.info(f"At this pace the sweep takes {duration(seconds)}, less early stops.")
        self._estimated = True

    def _count_settled(self) -> int:
        return sum(trial.role == "trial" and not self.due(trial) for trial in self._sweep.trials)

    def _line(self, result: TrialResult) -> str:
        trial, objective = result.trial, self._sweep.objectives[0]
        if trial.role == "retrained" or (trial.role == "confirmation" and on_test(objective) in result.metrics):
            objective = on_test(objective)
        outcome = result.status + (f" ({result.cause.splitlines()[0]})" if result.cause else "")
        if objective in result.metrics:
            outcome += f", {objective} {result.metrics[objective]:.4g}"
        if trial.role == "confirmation":
            return f"[confirmation] {trial.label} {outcome}"
        if trial.role != "trial":
            return f"[{trial.role}] {outcome}"

        done = self._count_settled()
        if result.status == "pruned" and self._sweep.is_starting(trial):
            outcome = outcome.replace(f"pruned ({result.cause})", f"paused after epoch {result.result.epochs}")
        parts = [f"[{done}/{self._total}] {trial.label} {outcome}"]
        if best := winner_of(self._sweep, self.results()):
            parts.append(f"best {best.metrics[objective]:.4g} ({best.trial.label})")
        if done < self._total:
            pace = (time.monotonic() - self._start) / max(done - self._kept, self.width)
            left = min(pace * (self._total - done), max(self.deadline - time.monotonic(), 0))
            parts.append(f"about {duration(left)} left")
        return " | ".join(filter(None, [*parts, shown(trial.params)]))


def _identity(trial: Trial) -> _Identity:
    return trial.role, trial.study, trial.number, trial.runs[0]


def write_trials(folder: SweepFolder, sweep: Sweep, results: list[TrialResult]) -> None:
    """Write `trials.csv`: a row for each trial that has started."""
    import pandas as pd  # half a second that a mistaken command should not pay

    started = [each for each in results if each.trial.role == "trial" and each.runs]
    keys = dict.fromkeys([*sweep.space, *(key for each in started for key in each.trial.params)])
    metrics = dict.fromkeys([*sweep.objectives, *(name for each in started for name in each.metrics)])
    spreads = [f"{name}_sd" for name in sweep.objectives if len(sweep.repeats()) > 1]
    study = ["study"] if sweep.studies else []
    columns = [*study, "trial", "status", *keys, *metrics, *spreads, "epochs", "seconds", "runs", "cause"]
    # As objects, a column of whole numbers stays one where a trial has no value.
    write_table(folder.trials_file, pd.DataFrame(map(_row, started), columns=columns, dtype=object))


def _row(result: TrialResult) -> dict[str, Any]:
    trial, runs = result.trial, [run for _, run in result.runs]
    return {
        "study": trial.study,
        "trial": trial.number,
        "status": result.live_status,
        **trial.params,
        **result.metrics,
        **{f"{name}_sd": result.spread(name) for name in result.metrics},
        "epochs": sum(run.epochs for run in runs),
        "seconds": round(sum(run.seconds for run in runs), 1),
        "runs": " ".join(trial.runs),
        "cause": result.cause,
    }
