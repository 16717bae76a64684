"""How much each parameter mattered, by Optuna's PED-ANOVA."""

from collections.abc import Collection, Mapping

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution


def importances(
    places: Mapping[str, np.ndarray], continuous: Collection[str], scores: np.ndarray, good: float
) -> dict[str, float]:
    """Shares of 1, largest first, in reaching the best `good` of the scores.

    `places` holds each parameter's value in each trial, scaled to lie from 0 to 1.
    """
    distributions: dict[str, BaseDistribution] = {
        key: FloatDistribution(0, 1) if key in continuous else CategoricalDistribution(np.unique(values).tolist())
        for key, values in places.items()
    }
    study = optuna.create_study()
    for index, score in enumerate(scores):
        params = {key: float(values[index]) for key, values in places.items()}
        study.add_trial(optuna.trial.create_trial(params=params, distributions=distributions, value=score))
    evaluator = optuna.importance.PedAnovaImportanceEvaluator(target_quantile=good)
    return optuna.importance.get_param_importances(study, evaluator=evaluator)
