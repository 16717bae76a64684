import pytest
from hypothesis import given
from hypothesis import strategies as st
from optuna.distributions import CategoricalDistribution, IntDistribution

from roadsweep.sweeps.gp.space import Choice, Condition, Interval, Space

LAYERED = Space(
    {"layers": Choice.of([1, 2, 3]), "maps2": Choice.of([4, 8]), "maps3": Choice.of([4, 8])},
    {"maps2": Condition("layers", ">=", 2), "maps3": Condition("layers", ">=", 3)},
)


def test_numbers_are_searched_in_order_of_size_and_other_values_are_not():
    rates = Choice.of([1e-3, 1e-5, 1e-2, 1e-4, 1e-3])
    assert rates.values == [1e-5, 1e-4, 1e-3, 1e-2]
    assert rates.distribution == IntDistribution(0, 3)
    assert Choice.of(["relu", "elu", "relu"]).distribution == CategoricalDistribution([0, 1])
    assert Choice.of([True, False]).distribution == CategoricalDistribution([0, 1])


@pytest.mark.parametrize(
    ("interval", "middle"),
    [(Interval(0.0, 0.5), 0.25), (Interval(1e-5, 1e-1, log=True), 1e-3), (Interval(1, 9), 5)],
)
def test_the_middle_of_an_interval(interval, middle):
    assert interval.quantile(0.5) == middle


@given(st.floats(1e-9, 1e6), st.floats(1.0001, 1e6), st.booleans(), st.floats(0, 1, exclude_max=True))
def test_rounded_values_stay_inside_and_near(low, ratio, log, fraction):
    high = low * ratio
    exact = low * ratio**fraction if log else low + fraction * (high - low)
    value = Interval(low, high, log).quantile(fraction)
    assert low <= value <= high
    assert abs(value - exact) <= (high - low) / 100


def test_widths_of_absent_layers_do_not_set_points_apart():
    one, other = (LAYERED.point({"layers": 1, "maps2": 0, "maps3": maps3}) for maps3 in (0, 1))
    assert one == other == {"layers": 2, "maps2": 4}
    assert len({str(point) for point in LAYERED.lattice()}) == 1 + 2 + 4


def test_a_parameter_is_absent_when_the_one_that_governs_it_is():
    flags = {key: Choice.of([0, 1]) for key in "abc"}
    space = Space(flags, {"c": Condition("b", "==", 1), "b": Condition("a", "==", 1)})
    assert space.point({"a": 0, "b": 1, "c": 1}) == {"a": 0}


def test_extremes_hold_both_ends_and_every_name():
    space = Space({"lr": Interval(0.1, 0.9), "n": Choice.of([2, 4, 8]), "name": Choice.of(["a", "b", "c"])})
    seen = {key: {point[key] for point in space.extremes()} for key in space.dimensions}
    assert seen == {"lr": {0.1, 0.9}, "n": {2, 8}, "name": {"a", "b", "c"}}
