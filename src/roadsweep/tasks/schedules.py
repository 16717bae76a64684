"""The learning rate's factor as a function of progress, from 0 to 1 over the run's epochs, steps or time."""

import math
from collections.abc import Sequence


def constant(progress: float) -> float:
    return 1.0


def halving(progress: float, after: Sequence[float]) -> float:
    return 0.5 ** sum(progress > boundary for boundary in after)


def cosine(progress: float, warm_up: float) -> float:
    """A straight rise from a tenth over the first `warm_up` of the run, then half a cosine to zero."""
    if progress < warm_up:
        return 0.1 + 0.9 * progress / warm_up
    return (1 + math.cos(math.pi * (progress - warm_up) / (1 - warm_up))) / 2
