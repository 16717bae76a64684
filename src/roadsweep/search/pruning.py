"""Stopping a trial whose learning curve lags behind those of the trials that ran to their end."""

from collections.abc import Callable, Sequence
from itertools import accumulate

import optuna

# A trial goes on while it is within this best percentage of the complete trials at the same validation.
PERCENTILES = {"median": 50.0, "quartile": 25.0}


def pruning_rule(pruner: str, warmup: int, rivals: Sequence[Sequence[float]]) -> Callable[[int, float], bool]:
    """`should_prune(validation index, best value so far)`, which spares the first `warmup` validations.

    `rivals` holds each complete trial's validation values. The rule remembers nothing, so a resumed run may repeat
    a question.
    """
    percentile = optuna.pruners.PercentilePruner(PERCENTILES[pruner], n_startup_trials=1, n_warmup_steps=warmup)
    bests = [list(accumulate(curve, min)) for curve in rivals]

    def should_prune(index: int, value: float) -> bool:
        study = optuna.create_study(pruner=percentile, sampler=optuna.samplers.RandomSampler())
        for best in bests:
            reached = best[min(index, len(best) - 1)]  # a rival that stopped early keeps its last value
            study.add_trial(optuna.trial.create_trial(value=best[-1], intermediate_values={index: reached}))
        trial = study.ask()
        trial.report(value, index)
        return trial.should_prune()

    return should_prune
