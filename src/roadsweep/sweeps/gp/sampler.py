"""Optuna's GP sampler with a choice of acquisition. All of Optuna's private names are in this file.

Optuna standardises the values and negates them, so everything here is maximised.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from optuna._gp import acqf
from optuna._gp.gp import GPRegressor
from optuna._gp.search_space import SearchSpace
from optuna.samplers import GPSampler
from optuna.trial import FrozenTrial

from roadsweep.sweeps.gp.space import Point, Space

# The ξ of each acquisition, in standard deviations of the values: GPyOpt's defaults.
LCB_WEIGHT = 2.0
IMPROVEMENT_MARGIN = 0.01

_N_SCATTERED = 512
_N_NEIGHBOURS = 16  # for each parameter


def acquisition_function(name: str, gp: GPRegressor, space: SearchSpace, best: float) -> acqf.BaseAcquisitionFunc:
    """−LCB, log EI or log MPI. Optuna's own class named LCB is the pessimistic bound, which never explores."""
    if name == "lcb":
        return acqf.UCB(gp, space, beta=LCB_WEIGHT**2)
    return {"ei": acqf.LogEI, "mpi": acqf.LogPI}[name](gp, space, threshold=best + IMPROVEMENT_MARGIN)


class _Sum(acqf.BaseAcquisitionFunc):
    def __init__(self, terms: Sequence[acqf.BaseAcquisitionFunc]) -> None:
        super().__init__(terms[0].length_scales, terms[0].search_space)
        self._terms = terms

    def eval_acqf(self, x: torch.Tensor) -> torch.Tensor:
        return torch.stack([term.eval_acqf(x) for term in self._terms]).sum(dim=0)


class AcquisitionSampler(GPSampler):
    """Proposes the best point that is not among `tried`, if it can find one.

    A constraint of infinity means that the trial did not measure it.
    """

    def __init__(self, space: Space, acquisition: str, tried: Sequence[Point], seed: int) -> None:
        super().__init__(seed=seed, n_startup_trials=1)
        self._space = space
        self._acquisition = acquisition
        self._tried = tried

    def _get_constraints_acqf_args(
        self, constraint_vals: np.ndarray, internal_search_space: SearchSpace, normalized_params: np.ndarray
    ) -> tuple[list[GPRegressor], list[float]]:
        measured = np.isfinite(constraint_vals).all(axis=1)
        return super()._get_constraints_acqf_args(
            constraint_vals[measured], internal_search_space, normalized_params[measured]
        )

    def _get_acqf_and_best_params(  # type: ignore[override]
        self,
        trials: list[FrozenTrial],
        gps: list[GPRegressor],
        space: SearchSpace,
        places: np.ndarray,  # (trials, parameters)
        running: np.ndarray | None,
        scores: np.ndarray,  # (trials, objectives)
    ) -> tuple[acqf.BaseAcquisitionFunc, np.ndarray | None]:
        if len(gps) > 1:  # expected hypervolume improvement
            return super()._get_acqf_and_best_params(trials, gps, space, places, running, scores)

        excesses = np.array([list(trial.constraints.values()) for trial in trials])  # (trials, limits)
        terms: list[acqf.BaseAcquisitionFunc] = []
        if excesses.size:  # add the log probability of keeping each limit
            models, bounds = self._get_constraints_acqf_args(excesses, space, places)
            terms = [acqf.LogPI(model, space, bound) for model, bound in zip(models, bounds, strict=True)]
        allowed = np.flatnonzero((excesses <= 0).all(axis=1))
        if not allowed.size:
            return _Sum(terms), None
        best = allowed[scores[allowed, 0].argmax()]
        return _Sum([acquisition_function(self._acquisition, gps[0], space, scores[best, 0]), *terms]), places[[best]]

    def _optimize_acqf(self, acqf: acqf.BaseAcquisitionFunc, best_params: np.ndarray | None) -> np.ndarray:
        """The optimum may be a tried point, or owe its score to an absent parameter: rank real points instead."""
        cube = acqf.search_space
        optimum = super()._optimize_acqf(acqf, best_params)
        scattered = cube.sample_normalized_params(_N_SCATTERED, self._rng.rng)
        neighbours = [np.where(axis, scattered[:_N_NEIGHBOURS], optimum) for axis in np.eye(cube.dim, dtype=bool)]

        resting = self._space.coordinates({})  # Optuna leaves out a parameter with one value
        candidates = np.vstack([optimum, *neighbours, scattered])
        points = (self._space.point(resting | cube.get_unnormalized_param(place)) for place in candidates)
        fresh: list[Any] = [self._space.coordinates(point) for point in points if point not in self._tried]
        if not fresh:
            return optimum
        places = cube.get_normalized_params(fresh, fresh)
        return places[acqf.eval_acqf_no_grad(places).argmax()]
