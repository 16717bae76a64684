"""The next point of a study, as a function of its seed and its trials so far.

Nothing is carried from one suggestion to the next, so a restarted search suggests what an unbroken one would.
"""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import optuna

from roadsweep.runs.run import Status
from roadsweep.runs.sweep import Study
from roadsweep.search.space import Point, Space

ACQUISITIONS = ("lcb", "ei", "mpi")

_N_RANDOM_DRAWS = 64
_BLOW_UP_SPREADS = 5


@dataclass(frozen=True)
class Observation:
    point: Point
    status: Status = "interrupted"  # not finished yet
    metrics: Mapping[str, float] = field(default_factory=dict)

    def measured(self, metric: str) -> float:
        """NaN if the trial has no value to learn from. A pruned trial has its best so far."""
        return self.metrics.get(metric, math.nan) if self.status in ("complete", "pruned") else math.nan


def suggest(
    space: Space,
    study: Study,
    history: Sequence[Observation],
    objectives: Sequence[str],
    limits: Mapping[str, float],
) -> Point | None:
    """A point that `history` lacks, or None once there is none left."""
    # These take seconds to import, which a mistaken command should not pay.
    from scipy.stats.qmc import LatinHypercube

    from roadsweep.search.sampler import AcquisitionSampler

    number = len(history)
    tried = [observation.point for observation in history]
    random = np.random.default_rng([study.seed, number])
    values = np.array([[observation.measured(name) for name in objectives] for observation in history])

    proposals = []
    if number < study.n_initial:
        design = LatinHypercube(len(space.dimensions), seed=study.seed).random(study.n_initial)
        proposals.append(space.at(design[number]))
    elif np.isfinite(values).any(axis=0).all():
        sampler = AcquisitionSampler(space, study.acquisition, tried, seed=int(random.integers(2**31)))
        model = optuna.create_study(sampler=sampler, directions=["minimize"] * len(objectives))
        model.add_trials(_as_trials(space, history, values, limits))
        proposals.append(space.point(model.ask(space.distributions).params))

    draws = map(space.at, random.random((_N_RANDOM_DRAWS, len(space.dimensions))))
    return next((point for point in itertools.chain(proposals, draws, space.lattice()) if point not in tried), None)


def tamed(values: np.ndarray) -> np.ndarray:
    """Failures (NaN) and blow-ups become the worst ordinary value.

    The GP then avoids them, and one huge value does not squeeze all the others together when they are standardised.
    """
    median, best = np.nanmedian(values), np.nanmin(values)
    fence = median + max(_BLOW_UP_SPREADS * (median - best), abs(median))
    ordinary = values <= fence
    worst = values[ordinary].max()
    return np.where(ordinary, values, worst if worst > best else best + 1)


def _as_trials(
    space: Space, history: Sequence[Observation], values: np.ndarray, limits: Mapping[str, float]
) -> list[optuna.trial.FrozenTrial]:
    """Optuna's GP sees complete trials only, so every trial is told as one."""
    # A running trial is taken to turn out average, which sends the rest of its batch elsewhere.
    running = np.array([observation.status == "interrupted" for observation in history])
    told = np.empty_like(values)
    told[~running] = np.apply_along_axis(tamed, 0, values[~running])
    told[running] = told[~running].mean(axis=0)

    # Sizes and times are products of the parameters, so their logarithms are nearly linear.
    ratios = np.array([[observation.measured(name) / limits[name] for name in limits] for observation in history])
    excesses = np.nan_to_num(np.log(ratios.clip(min=1e-12)), nan=np.inf)
    constrained = np.isfinite(excesses).all(axis=1).any()
    distributions = space.distributions
    return [
        optuna.trial.create_trial(
            params=space.coordinates(observation.point),
            distributions=distributions,
            values=value.tolist(),
            constraints=dict(zip(limits, excess.tolist(), strict=True)) if constrained else None,
        )
        for observation, value, excess in zip(history, told, excesses, strict=True)
    ]
