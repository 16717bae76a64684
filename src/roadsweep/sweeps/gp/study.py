"""A study's decisions, as functions of its seed and its trials so far: the next point, and the trial to continue.

Nothing is carried from one suggestion to the next, so a restarted search suggests what an unbroken one would.
"""

import itertools
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import optuna

from roadsweep.runs.run import Status
from roadsweep.runs.sweep import Study
from roadsweep.sweeps.gp.pruning import Curve, best_cost
from roadsweep.sweeps.gp.space import Point, Space

ACQUISITIONS = ("lcb", "ei", "mpi")
SAMPLERS = ("gp", "tpe", "random")  # a study of the last two has that name as its acquisition

_N_RANDOM_DRAWS = 64
_BLOW_UP_SPREADS = 5


@dataclass(frozen=True)
class Observation:
    """A trial as the search sees it."""

    point: Point
    status: Status = "interrupted"  # not finished yet
    metrics: Mapping[str, float] = field(default_factory=dict)
    curve: Curve = ()  # the first seed's monitored value at each validation

    def measured(self, metric: str) -> float:
        """NaN if the trial has no value to learn from. A pruned trial has its best so far."""
        return self.metrics.get(metric, math.nan) if self.status in ("complete", "pruned") else math.nan


def suggest(
    space: Space,
    study: Study,
    history: Sequence[Observation],
    objectives: Sequence[str],
    limits: Mapping[str, float],
    maximized: Collection[str] = (),
    *,
    enqueued: Sequence[Point] = (),
    earlier: Sequence[Observation] = (),
) -> Point | None:
    """A point that `history` lacks, or None once there is none left. More is better of the `maximized` metrics.

    The `enqueued` points come first. The model also learns from the `earlier` trials, which are another sweep's.
    """
    # These take seconds to import, which a mistaken command should not pay.
    from scipy.stats.qmc import LatinHypercube

    from roadsweep.sweeps.gp.sampler import AcquisitionSampler

    number = len(history)
    known = [*earlier, *history]
    tried = [observation.point for observation in known]
    random = np.random.default_rng([study.seed, number])
    costs = _signed(known, objectives, maximized)

    proposals = []
    if waiting := [point for point in enqueued if point not in tried[len(earlier) :]]:
        return waiting[0]
    if number < study.n_initial:
        design = LatinHypercube(len(space.dimensions), seed=study.seed).random(study.n_initial)
        proposals.append(space.at(design[number]))
    elif np.isfinite(costs).any(axis=0).all():
        seed = int(random.integers(2**31))
        sampler: optuna.samplers.BaseSampler
        if study.acquisition == "tpe":
            sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=1)
        elif study.acquisition == "random":
            sampler = optuna.samplers.RandomSampler(seed)
        else:
            sampler = AcquisitionSampler(space, study.acquisition, tried, seed)
        model = optuna.create_study(sampler=sampler, directions=["minimize"] * len(objectives))
        model.add_trials(_as_trials(space, known, costs, limits, maximized))
        proposals.append(space.point(model.ask(space.distributions).params))

    draws = map(space.at, random.random((_N_RANDOM_DRAWS, len(space.dimensions))))
    return next((point for point in itertools.chain(proposals, draws, space.lattice()) if point not in tried), None)


def at_equal_length(history: Sequence[Observation], metric: str, warmup: int, maximized: bool) -> list[Observation]:
    """The trials with the values that they had after the warm-up, since a longer training would flatter a point."""

    def shortened(trial: Observation) -> Observation:
        early = [value for value in trial.curve[: warmup + 1] if value is not None]
        return replace(trial, metrics={metric: (max if maximized else min)(early, default=math.nan)})

    return [shortened(trial) for trial in history]


def next_to_continue(starts: Sequence[Observation], warmup: int, maximized: bool) -> int | None:
    """The number of the starting trial that led after the warm-up, if it is paused and none is still training."""
    if any(trial.status == "interrupted" for trial in starts):
        return None
    sound = [number for number, trial in enumerate(starts) if trial.status in ("pruned", "complete")]
    best = min(sound, key=lambda number: best_cost(starts[number].curve[: warmup + 1], maximized), default=None)
    return best if best is not None and starts[best].status == "pruned" else None


def _signed(history: Sequence[Observation], names: Sequence[str], maximized: Collection[str]) -> np.ndarray:
    """(trials, names), with lower better everywhere."""
    values = np.array([[observation.measured(name) for name in names] for observation in history])
    return values.reshape(len(history), len(names)) * [-1 if name in maximized else 1 for name in names]


def clip_outliers(values: np.ndarray) -> np.ndarray:
    """Failures (NaN) and blow-ups become the worst ordinary value.

    The GP then avoids them, and one huge value does not squeeze all the others together when they are standardised.
    """
    median, best = np.nanmedian(values), np.nanmin(values)
    fence = median + max(_BLOW_UP_SPREADS * (median - best), abs(median))
    ordinary = values <= fence
    worst = values[ordinary].max()
    return np.where(ordinary, values, worst if worst > best else best + 1)


def _as_trials(
    space: Space,
    history: Sequence[Observation],
    values: np.ndarray,
    limits: Mapping[str, float],
    maximized: Collection[str],
) -> list[optuna.trial.FrozenTrial]:
    """Optuna's GP sees complete trials only, so every trial is told as one."""
    # A running trial is taken to turn out average, which sends the rest of its batch elsewhere.
    running = np.array([observation.status == "interrupted" for observation in history])
    told = np.empty_like(values)
    told[~running] = np.apply_along_axis(clip_outliers, 0, values[~running])
    told[running] = told[~running].mean(axis=0)

    excesses = np.empty((len(history), len(limits)))
    for column, (name, bound) in enumerate(limits.items()):
        measured = np.array([observation.measured(name) for observation in history])
        # Sizes and times are products of the parameters, so their logarithms are nearly linear.
        excess = measured - bound if bound <= 0 or (measured <= 0).any() else np.log(measured / bound)
        excesses[:, column] = np.nan_to_num(-excess if name in maximized else excess, nan=np.inf)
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
