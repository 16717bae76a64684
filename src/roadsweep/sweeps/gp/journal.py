"""The studies as an Optuna journal, for Optuna's own plots and dashboard.

The runs' results are the record, and the journal is rebuilt from them whenever a search starts. So a half-written
line, a stale lock or a trial left running never has to be mended.
"""

import math
from collections.abc import Collection, Sequence
from pathlib import Path

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution
from optuna.storages.journal import JournalFileBackend, JournalStorage
from optuna.study import StudyDirection
from optuna.trial import TrialState

from roadsweep.sweeps.gp.space import Choice, Interval, Space
from roadsweep.sweeps.gp.study import Observation


class Journal:
    """A new journal at `path`, in place of any that is there."""

    def __init__(
        self,
        path: Path,
        space: Space,
        studies: Sequence[str],
        objectives: Sequence[str],
        maximized: Collection[str] = (),
    ) -> None:
        path.unlink(missing_ok=True)
        path.with_name(f"{path.name}.lock").unlink(missing_ok=True)
        storage = JournalStorage(JournalFileBackend(str(path.resolve())))  # its lock is a link to this path
        directions = [StudyDirection.MAXIMIZE if name in maximized else StudyDirection.MINIMIZE for name in objectives]
        self._studies = {name: storage.create_new_study(directions, name) for name in studies}
        self._storage = storage
        self._running: dict[str, list[int | None]] = {name: [] for name in studies}  # each trial's id, until it ends
        self._distributions = {key: _shown_distribution(dimension) for key, dimension in space.dimensions.items()}
        self._objectives = objectives

    def update(self, study: str, history: Sequence[Observation]) -> None:
        """Add the new trials, in order, so that their numbers agree, and close those that have ended."""
        running = self._running[study]
        for observation in history[len(running) :]:
            trial = optuna.trial.create_trial(
                state=TrialState.RUNNING,
                params={key: _shown(value) for key, value in observation.point.items()},
                distributions={key: self._distributions[key] for key in observation.point},
            )
            running.append(self._storage.create_new_trial(self._studies[study], trial))
        for number, observation in enumerate(history):
            if (trial_id := running[number]) is not None and observation.status != "interrupted":
                self._close(trial_id, observation)
                running[number] = None

    def _close(self, trial_id: int, observation: Observation) -> None:
        for name, value in {"status": observation.status, **observation.metrics}.items():
            self._storage.set_trial_user_attr(trial_id, name, value)
        values = [observation.measured(name) for name in self._objectives]
        if not all(map(math.isfinite, values)):
            self._storage.set_trial_state_values(trial_id, TrialState.FAIL)
            return
        state = TrialState.PRUNED if observation.status == "pruned" else TrialState.COMPLETE
        self._storage.set_trial_state_values(trial_id, state, values)


def _shown_distribution(dimension: Choice | Interval) -> BaseDistribution:
    """A choice by its values, where the GP has it by index."""
    if isinstance(dimension, Choice):
        return CategoricalDistribution([_shown(value) for value in dimension.values])
    return dimension.distribution


def _shown(value: str | float | list | dict | None) -> str | float | None:
    return str(value) if isinstance(value, list | dict) else value
