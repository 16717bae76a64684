"""How far a sweep has come, read from its runs' folders as they finish."""

import logging
import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from roadsweep.runs.files import read_table
from roadsweep.runs.run import on_test
from roadsweep.runs.standings import Standing, standing_of, winner_of
from roadsweep.runs.sweep import Sweep, SweepFolder, Trial
from roadsweep.sweeps.request import shown
from roadsweep.sweeps.trials_table import write_trials
from roadsweep.training.console import duration

log = logging.getLogger(__name__)

_WATCH_SECONDS = 0.5
_LONG_RUN_SECONDS = 30  # a first run that has trained this long is not waited for to estimate the time


class Progress:
    def __init__(self, folder: SweepFolder, sweep: Sweep, total: int, width: int) -> None:
        """`total` is the number of trials that the sweep is to have, and `width` of runs side by side."""
        self._folder, self._sweep, self._total, self.width = folder, sweep, total, width
        self._standings: dict[tuple[str, str | None, int], Standing] = {}
        self._kept = self._count_settled()
        self._start, self._estimated = time.monotonic(), False
        kept = f", of which {self._kept} had finished" if self._kept else ""
        log.info(f"Sweep of {total} trial{'s' * (total != 1)} in {folder.path}{kept}")

    def standing(self, trial: Trial) -> Standing:
        """As of the last refresh."""
        if _identity(trial) not in self._standings:
            self._standings[_identity(trial)] = standing_of(self._folder, trial)
        return self._standings[_identity(trial)]

    def standings(self) -> list[Standing]:
        return [self.standing(trial) for trial in self._sweep.trials]

    def due(self, trial: Trial) -> list[str]:
        """The trial's runs that should train next."""
        statuses = {run.path: result.status for run, result in self.standing(trial).runs}
        status_of = {run: statuses.get(self._folder.path / run, "interrupted") for run in trial.runs}
        # Where a trial can be pruned, its other seeds wait for the first, and are saved unless that completes.
        undecided = self._sweep.may_prune(trial) and status_of[trial.runs[0]] != "complete"
        return [run for run in trial.runs[: 1 if undecided else None] if status_of[run] == "interrupted"]

    def refresh(self) -> None:
        changed = False
        for trial in filter(self.due, self._sweep.trials):
            before = self.standing(trial)
            after = self._standings[_identity(trial)] = standing_of(self._folder, trial)
            changed |= (before.status, len(before.runs)) != (after.status, len(after.runs))
            if not self.due(trial):
                changed = self._estimated = True
                log.info(self._line(after))
            elif not self._estimated:
                self._estimate_early(after)
        if changed:
            write_trials(self._folder, self._sweep, self.standings())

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

    def _estimate_early(self, standing: Standing) -> None:
        curves = self._folder.runs_of(standing.trial)[0].curves_file
        if time.monotonic() - self._start < _LONG_RUN_SECONDS or not curves.exists():
            return
        latest = read_table(curves).iloc[-1]
        rounds = math.ceil((self._total - self._kept) * len(self._sweep.seeds) / self.width)
        seconds = rounds * latest.seconds / latest.progress
        log.info(f"At this pace the sweep takes {duration(seconds)}, less early stops.")
        self._estimated = True

    def _count_settled(self) -> int:
        return sum(trial.role == "trial" and not self.due(trial) for trial in self._sweep.trials)

    def _line(self, standing: Standing) -> str:
        trial, objective = standing.trial, self._sweep.objectives[0]
        if trial.role == "retrained":
            objective = on_test(objective)
        outcome = standing.status + (f" ({standing.cause.splitlines()[0]})" if standing.cause else "")
        if objective in standing.metrics:
            outcome += f", {objective} {standing.metrics[objective]:.4g}"
        if trial.role != "trial":
            return f"[{trial.role}] {outcome}"

        done = self._count_settled()
        parts = [f"[{done}/{self._total}] {trial.label} {outcome}"]
        if best := winner_of(self._sweep, self.standings()):
            parts.append(f"best {best.metrics[objective]:.4g} ({best.trial.label})")
        if done < self._total:
            pace = (time.monotonic() - self._start) / max(done - self._kept, self.width)
            parts.append(f"about {duration(pace * (self._total - done))} left")
        return " | ".join(filter(None, [*parts, shown(trial.params)]))


def _identity(trial: Trial) -> tuple[str, str | None, int]:
    return trial.role, trial.study, trial.number
