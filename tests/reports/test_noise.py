import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from roadsweep.reports.noise import LEVEL, correlation_time, fold_reach, gain_interval, seed_choices, time_blocks
from tests.reports.synthetic import drifting


def simulated_errors(rng, seeds, correlation, seed_noise, gain=0.0, frames=1500):
    """Squared errors of two models. Each has misses that all its seeds share, and both find the same bends hard."""
    difficulty = np.exp(0.4 * drifting(rng, frames, correlation))
    misses = drifting(rng, (2, 1, frames), correlation) + 0.5 * drifting(rng, (2, seeds, frames), correlation)
    ours, theirs = (difficulty * misses) ** 2 * np.exp(seed_noise * rng.normal(size=(2, seeds, 1)))
    return (1 - gain) * ours, theirs


def share_called_different(repeats, **conditions):
    rng = np.random.default_rng(1)
    intervals = np.array([gain_interval(*simulated_errors(rng, **conditions)) for _ in range(repeats)])
    return np.mean((intervals[:, 0] > 0) | (intervals[:, 1] < 0))


@pytest.mark.parametrize(
    ("seeds", "correlation", "seed_noise"), [(2, 0.9, 0.3), (3, 0.0, 0.1), (3, 0.95, 0.0), (5, 0.98, 0.05)]
)
def test_equal_models_are_called_different_no_more_often_than_the_level(seeds, correlation, seed_noise):
    assert share_called_different(600, seeds=seeds, correlation=correlation, seed_noise=seed_noise) <= LEVEL


def test_a_real_gain_is_found():
    assert share_called_different(100, seeds=5, correlation=0.8, seed_noise=0.05, gain=0.4) >= 0.8


def share_confirmed_different(repeats, seeds, correlation, seed_noise, gain=0.0, own_misses=1.0, leaders=2):
    """The whole confirmation: choose among the default and the leaders on validation, then test two of them.

    A seed's luck is the same on both splits. `own_misses` scales the misses that a config has with every seed.
    """
    rng, different = np.random.default_rng(1), 0
    for _ in range(repeats):
        configs, frames = leaders + 1, 1500
        difficulty = np.exp(0.4 * drifting(rng, (2, 1, 1, frames), correlation))
        misses = own_misses * drifting(rng, (2, configs, 1, frames), correlation)
        misses = misses + np.sqrt(1 - own_misses**2) * drifting(rng, (2, 1, 1, frames), correlation)
        misses = misses + 0.5 * drifting(rng, (2, configs, seeds, frames), correlation)
        luck = np.exp(seed_noise * rng.normal(size=(configs, seeds, 1)))
        luck[1:] *= 1 - gain  # config 0 is the default
        validation, test = (difficulty * misses) ** 2 * luck
        winner, runner_up = np.argsort(validation.mean(axis=(1, 2)))[:2]
        low, high = gain_interval(test[winner], test[0 if winner else runner_up], choices=seed_choices(leaders))
        different += (low > 0 and winner > 0) if gain else low * high > 0
    return different / repeats


def test_choosing_a_winner_first_keeps_the_level():
    assert share_confirmed_different(300, seeds=3, correlation=0, seed_noise=0.3, own_misses=0) <= LEVEL


def test_folds_that_share_their_luck_keep_the_level():
    rng = np.random.default_rng(0)
    gains = rng.normal(size=(2000, 5)) + 0.45 * rng.normal(size=(2000, 1))  # a sixth of the variance is shared
    assert np.mean([abs(each.mean()) > fold_reach(each, 5, LEVEL) for each in gains]) <= LEVEL


def test_taking_frames_as_independent_would_fail_the_same_simulation():
    rng = np.random.default_rng(1)
    pairs = (simulated_errors(rng, 3, 0.95, 0.0, frames=500) for _ in range(30))
    intervals = np.array([gain_interval(*pair, clips=np.arange(500)) for pair in pairs])
    assert np.mean(intervals.prod(axis=1) > 0) > 5 * LEVEL


def test_clips_of_unequal_length_are_resampled_whole():
    rng = np.random.default_rng(2)
    clips = np.repeat(np.arange(6), [60, 30, 10, 10, 5, 5])
    errors = 1 + 0.1 * rng.normal(size=(400, 2, 1, 6))[..., clips] + 0.05 * rng.normal(size=(400, 2, 3, 120))
    intervals = np.array([gain_interval(*pair, clips) for pair in errors])
    assert np.mean(intervals.prod(axis=1) > 0) <= LEVEL


def test_correlation_time_matches_the_closed_form():
    series = drifting(np.random.default_rng(0), 100_000, 0.9)
    assert correlation_time(series) == pytest.approx((1 + 0.9) / (1 - 0.9), rel=0.15)


def test_identical_errors_have_no_gain():
    assert gain_interval(np.ones((2, 50)), np.ones((2, 50))) == (0, 0)


@given(st.integers(4, 300), st.integers(0, 100))
def test_blocks_are_consecutive_and_nearly_equal(length, seed):
    blocks = time_blocks(np.random.default_rng(seed).normal(size=length))
    assert set(np.diff(blocks)) <= {0, 1}
    assert blocks[-1] >= 3
    assert np.ptp(np.bincount(blocks)) <= 1


@given(st.integers(0, 1000), st.floats(-100, 100))
def test_negated_or_shifted_scores_get_the_mirrored_interval(seed, shift):
    ours, theirs = np.random.default_rng(seed).normal(size=(2, 3, 40))
    low, high = gain_interval(ours, theirs)
    assert gain_interval(shift - ours, shift - theirs) == pytest.approx((-high, -low), abs=1e-9)
