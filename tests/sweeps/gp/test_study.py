import itertools
import math

import numpy as np
import pytest
from scipy.stats import mannwhitneyu

from roadsweep.runs.sweep import Study
from roadsweep.sweeps.gp.space import Choice, Condition, Interval, Space
from roadsweep.sweeps.gp.study import (
    ACQUISITIONS,
    Observation,
    at_equal_length,
    clip_outliers,
    next_to_continue,
    suggest,
)

SQUARE = Space({"x": Interval(0.0, 1.0), "y": Interval(0.0, 1.0)})


def search(space, measure, n_trials, *, acquisition="lcb", seed=0, objectives=("error",), limits=None):
    """`measure` gives a point's metrics, or None if its trial fails."""
    study, history = Study("study", acquisition, seed, n_initial=5), []
    while len(history) < n_trials and (point := suggest(space, study, history, objectives, limits or {})):
        metrics = measure(**point)
        history.append(Observation(point, "complete" if metrics else "failed", metrics or {}))
    return history


def branin(x, y):
    """On the unit square. Its minimum is 0.398."""
    u, v = 15 * x - 5, 15 * y
    valley = v - 5.1 * u**2 / (4 * math.pi**2) + 5 * u / math.pi - 6
    return {"error": valley**2 + 10 * (1 - 1 / (8 * math.pi)) * math.cos(u) + 10}


def bowl(x, y):
    return {"error": 1 + (x - 0.3) ** 2 + (y - 0.6) ** 2}


def best(history):
    return min(observation.metrics["error"] for observation in history if observation.metrics)


@pytest.mark.parametrize("acquisition", ACQUISITIONS)
def test_beats_random_search_on_branin(acquisition):
    found = np.array([best(search(SQUARE, branin, 20, acquisition=acquisition, seed=seed)) for seed in range(10)])
    random = [min(branin(*row)["error"] for row in rows) for rows in np.random.default_rng(0).random((500, 20, 2))]
    assert mannwhitneyu(found, random, alternative="less").pvalue < 0.01
    assert np.median(found) < np.quantile(random, 0.25)


@pytest.mark.parametrize("seed", range(3))
def test_the_start_is_a_latin_hypercube_whatever_the_acquisition(seed):
    space = Space({"rate": Interval(1e-6, 1e-1, log=True), "width": Choice.of([4, 8, 10, 16, 32])})
    starts = [
        [each.point for each in search(space, lambda **_: {"error": 1}, 5, acquisition=name, seed=seed)]
        for name in ACQUISITIONS
    ]
    assert starts[0] == starts[1] == starts[2]
    assert sorted(math.floor(math.log10(point["rate"])) for point in starts[0]) == [-6, -5, -4, -3, -2]
    assert sorted(point["width"] for point in starts[0]) == [4, 8, 10, 16, 32]


@pytest.mark.parametrize("sampler", ["tpe", "random"])
def test_optunas_other_samplers_share_the_start_and_repeat_themselves(sampler):
    history = search(SQUARE, bowl, 8, acquisition=sampler)
    assert history == search(SQUARE, bowl, 8, acquisition=sampler)
    assert history[:5] == search(SQUARE, bowl, 5)


def test_an_earlier_sweep_guides_the_first_suggestion():
    earlier = [Observation({"x": x, "y": y}, "complete", bowl(x, y)) for x in (0, 0.5, 1) for y in (0, 0.5, 1)]
    point = suggest(SQUARE, Study("study", "ei", 0, n_initial=1), earlier[:1], ["error"], {}, earlier=earlier[1:])
    assert math.dist((point["x"], point["y"]), (0.3, 0.6)) < 0.2


def test_trials_are_told_and_continued_by_their_early_values():
    curves = {"complete": [5, 4, 1], "pruned": [6, 3], "diverged": [1, 1, None]}
    starts = [Observation({}, status, {"error": 1}, curve) for status, curve in curves.items()]
    told = [each.measured("error") for each in at_equal_length(starts, "error", 1, maximized=False)]
    np.testing.assert_equal(told, [4, 3, math.nan])
    assert [next_to_continue(starts, warmup, maximized=False) for warmup in (0, 1)] == [None, 1]
    assert next_to_continue(starts, 0, maximized=True) == 1
    assert next_to_continue([*starts, Observation({})], 1, maximized=False) is None


def test_a_suggestion_depends_only_on_the_trials_before_it():
    history = search(SQUARE, bowl, 8)
    assert suggest(SQUARE, Study("study", "lcb", 0, 5), history[:7], ["error"], {}) == history[7].point


def test_a_discrete_space_is_tried_once_through_and_then_ends():
    space = Space(
        {
            "layers": Choice.of([1, 2]),
            "maps2": Choice.of([4, 8, 16]),
            "kind": Choice.of(["a", "b"]),
            "one": Choice([7]),
        },
        {"maps2": Condition("layers", ">=", 2)},
    )
    history = search(space, lambda layers, kind, one, maps2=0: {"error": layers + maps2}, 100)
    assert len(history) == len({str(each.point) for each in history}) == 2 * (1 + 3)


def test_ordered_choices_are_searched_as_ordered():
    space = Space({"n": Choice.of(list(range(0, 600, 10)))})
    for seed in range(3):
        assert best(search(space, lambda n: {"error": (n - 370) ** 2}, 11, seed=seed)) == 0


def test_steers_away_from_failures():
    histories = [search(SQUARE, lambda x, y: bowl(x, y) if x < 0.6 else None, 15, seed=seed) for seed in range(3)]
    assert sum(each.status == "failed" for history in histories for each in history[5:]) <= 5  # at random, 12 of 30
    assert max(map(best, histories)) < 1.01


def test_goes_on_when_every_trial_so_far_has_failed():
    assert len({str(each.point) for each in search(SQUARE, lambda x, y: None, 8)}) == 8


def test_a_blow_up_does_not_flatten_the_rest():
    np.testing.assert_array_equal(
        clip_outliers(np.array([0.05, 0.07, 1e30, 0.06, np.nan])), [0.05, 0.07, 0.07, 0.06, 0.07]
    )
    lone, failed = clip_outliers(np.array([0.05, np.nan]))
    assert failed > lone
    assert best(search(SQUARE, lambda x, y: bowl(x, y) if x < 0.8 else {"error": 1e30}, 15)) < 1.01


def test_learns_from_pruned_trials():
    history = search(SQUARE, bowl, 8)
    pruned = [Observation(each.point, "pruned", each.metrics) for each in history[:7]]
    assert suggest(SQUARE, Study("study", "lcb", 0, 5), pruned, ["error"], {}) == history[7].point


@pytest.mark.parametrize("acquisition", ACQUISITIONS)
def test_a_batch_is_spread_out(acquisition):
    history = search(SQUARE, branin, 6)
    for _ in range(4):
        history.append(Observation(suggest(SQUARE, Study("study", acquisition, 0, 5), history, ["error"], {})))
    places = [list(each.point.values()) for each in history[6:]]
    assert min(math.dist(*pair) for pair in itertools.combinations(places, 2)) > 0.01


def trade_off(x, y):
    """Larger is more accurate, and y = 0.5 is best at any size. The very largest fail."""
    return {"error": 2 - x + (y - 0.5) ** 2, "size": 10 ** (1 + 2 * x)} if x < 0.9 else None


@pytest.mark.parametrize("acquisition", ACQUISITIONS)
def test_a_limit_draws_the_search_to_the_best_point_within_it(acquisition):
    history = search(SQUARE, trade_off, 15, acquisition=acquisition, limits={"size": 100})
    assert best([each for each in history if each.metrics.get("size", math.inf) <= 100]) < 1.55  # 1.5 at x = 0.5
    assert sum(each.point["x"] > 0.6 for each in history[5:]) <= 2


def test_two_objectives_spread_along_the_front():
    history = search(SQUARE, trade_off, 15, objectives=["error", "size"], limits={"size": 500})
    on_front = [each.point["x"] for each in history[5:] if abs(each.point["y"] - 0.5) < 0.2]
    assert len(on_front) >= 5
    assert max(on_front) - min(on_front) > 0.4


def test_a_limit_may_be_zero_and_its_metric_negative():
    def measure(x, y):
        return {"error": 1 - x + (y - 0.5) ** 2, "drift": x - 0.5}

    history = search(SQUARE, measure, 10, limits={"drift": 0})
    assert min(each.metrics["error"] for each in history if each.metrics["drift"] <= 0) < 0.56
