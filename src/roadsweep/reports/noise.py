"""Whether a gain exceeds the noise, which has two sources: the samples that were scored, and the seeds."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

LEVEL = 0.05  # how often two equal models may be called different
FEWEST_BLOCKS = 4

_MOST_BLOCKS = 20  # more would buy little power, and recordings have slow drifts that a short series hides
_CORRELATION_TIMES_A_BLOCK = 10
_RESAMPLES = 2000


def correlation_time(series: NDArray[np.float64]) -> float:
    """How many neighbouring values are worth one independent value, summing lags until the first negative one."""
    spectrum = np.fft.rfft(series - series.mean(), 2 * len(series))
    covariances = np.fft.irfft(np.abs(spectrum) ** 2)[: len(series)]
    if covariances[0] == 0:
        return 1.0
    return float(1 + 2 * covariances[1 : np.argmax(covariances < 0)].sum() / covariances[0])


def time_blocks(series: NDArray[np.float64]) -> NDArray[np.intp]:
    """Number equal stretches of a series, each long enough to be nearly independent of the next."""
    count = len(series) / (_CORRELATION_TIMES_A_BLOCK * correlation_time(series))
    return np.arange(len(series)) * int(np.clip(count, FEWEST_BLOCKS, _MOST_BLOCKS)) // len(series)


def gain_interval(
    ours: NDArray[np.float64],
    theirs: NDArray[np.float64],
    clips: NDArray[np.intp] | None = None,
    level: float = LEVEL,
    choices: int = 1,
) -> tuple[float, float]:
    """A confidence interval for how much lower our mean cost is than theirs.

    Costs, of which less is better, are (seeds, samples) in time order, on the same samples. One row means a
    predictor with no seed, such as the constant. `clips` numbers each sample's clip from 0; given enough of them,
    they are the blocks that are resampled. If these seeds also chose the winner, their luck came along to the test
    samples, so the level of their part of the interval is divided by `choices` (Bonferroni).
    """
    gains = theirs.mean(axis=0) - ours.mean(axis=0)
    blocks = clips if clips is not None and clips.max() + 1 >= FEWEST_BLOCKS else time_blocks(gains)
    sums, sizes = np.bincount(blocks, gains), np.bincount(blocks)
    draws = np.random.default_rng(0).integers(len(sizes), size=(_RESAMPLES, len(sizes)))
    resampled = sums[draws].sum(axis=1) / sizes[draws].sum(axis=1)
    worth = sizes.sum() ** 2 / (sizes**2).sum()  # in equal blocks
    # A bootstrap of n blocks falls short of the variance by (n - 1) / n.
    reach = stdtrit(worth - 1, 1 - level / 2) * np.sqrt(resampled.var() * worth / (worth - 1))

    # Each source gets its own t. One t for their sum errs too often when a few seeds agree by luck.
    seed_means = [side.mean(axis=1) for side in (ours, theirs) if len(side) > 1]
    reach = np.hypot(reach, seed_reach(seed_means, level / choices))
    return float(gains.mean() - reach), float(gains.mean() + reach)


def seed_choices(leaders: int) -> int:
    """`gain_interval`'s `choices` for the best of so many. Being chosen errs only upwards, which is half the level."""
    return max((leaders + 1) // 2, 1)


def fold_reach(gains: NDArray[np.float64], folds: int, level: float) -> float:
    """Half of an interval, from the gain in each of some of `folds` folds.

    Folds share most of their training data, for which Nadeau and Bengio (2003) add held-out / training to 1 / n.
    """
    variance = gains.var(ddof=1) * (1 / len(gains) + 1 / (folds - 1))
    return float(stdtrit(len(gains) - 1, 1 - level / 2) * np.sqrt(variance))


def seed_reach(scores: list[NDArray[np.float64]], level: float) -> float:
    """Half of Welch's interval, from each side's score for each seed."""
    variances = np.array([side.var(ddof=1) / len(side) for side in scores])
    if not variances.any():
        return 0.0
    freedom = variances.sum() ** 2 / (variances**2 / [len(side) - 1 for side in scores]).sum()
    return float(stdtrit(freedom, 1 - level / 2) * np.sqrt(variances.sum()))
