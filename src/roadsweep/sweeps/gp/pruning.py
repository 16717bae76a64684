"""Which trials stop early, and which paused one goes on, as functions of the learning curves so far.

A curve holds the monitored value at each validation. None or NaN, for a value that was withheld, counts as the worst.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np

# A trial goes on while it is within this best percentage of its rivals at the same validation.
PERCENTILES = {"leader": 0.0, "quartile": 25.0, "median": 50.0}

Curve = Sequence[float | None]

_WORST = 1e300  # finite, so that a percentile beside it is a number


def best_cost(curve: Curve, maximized: bool) -> float:
    """The best value of a curve, negated if need be so that lower is better."""
    known = (value for value in curve if value is not None and math.isfinite(value))
    return min((-value if maximized else value for value in known), default=_WORST)


def pruning_rule(
    pruner: str, warmup: int, rivals: Sequence[Curve], maximized: bool = False
) -> Callable[[int, float], bool]:
    """`should_prune(validation index, best value so far)`, which spares the first `warmup` validations.

    A rival that stopped early keeps its best value. The rule remembers nothing, so a resumed run may repeat a question.
    """

    def should_prune(index: int, value: float) -> bool:
        if index < warmup or not rivals:
            return False
        bar = np.percentile([best_cost(curve[: index + 1], maximized) for curve in rivals], PERCENTILES[pruner])
        return bool(best_cost([value], maximized) > bar)

    return should_prune


def pausing_rule(warmup: int) -> Callable[[int, float], bool]:
    """For the starting trials of `leader`, which all stop after the warm-up, so that the best can be told."""
    return lambda index, _value: index >= warmup


def first_tenth(validations: int) -> int:
    """The warm-up with which a trial is first judged after a tenth of its validations."""
    return max(round(validations / 10), 1) - 1
