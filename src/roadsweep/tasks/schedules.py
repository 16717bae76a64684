"""The learning rate's factor as a function of progress, from 0 to 1 over the run's epochs, steps or time."""

import math
from collections.abc import Sequence
from dataclasses import dataclass


class Constant:
    def __call__(self, progress: float) -> float:
        return 1.0


@dataclass
class Halving:
    after: Sequence[float]

    def __call__(self, progress: float) -> float:
        return 0.5 ** sum(progress > boundary for boundary in self.after)


@dataclass
class Cosine:
    """A straight rise from a tenth over the first `warm_up` of the run, then half a cosine to zero."""

    warm_up: float

    def __call__(self, progress: float) -> float:
        if progress < self.warm_up:
            return 0.1 + 0.9 * progress / self.warm_up
        return (1 + math.cos(math.pi * (progress - self.warm_up) / (1 - self.warm_up))) / 2
