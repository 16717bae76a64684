import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from roadsweep.errors import ConfigError
from roadsweep.steering.windows import assign_splits, windows

SHARES = {"val": 0.16, "test": 0.2}


def test_each_drive_is_cut_in_time_order():
    splits = assign_splits(["a", "b"], [100, 50], SHARES, {})
    assert splits.tolist() == [0] * 64 + [1] * 16 + [2] * 20 + [0] * 32 + [1] * 8 + [2] * 10


def test_a_split_with_whole_drives_takes_nothing_from_the_others():
    splits = assign_splits(["a", "b"], [100, 50], SHARES, {"test": ["b"]})
    assert splits.tolist() == [0] * 84 + [1] * 16 + [2] * 50


@pytest.mark.parametrize(
    ("whole", "message"),
    [
        ({"val": ["c"]}, "the drives are: a, b, z"),
        ({"val": ["a"], "test": ["a"]}, "twice"),
        ({"test": ["z"]}, "max_rows"),
    ],
)
def test_whole_drives_must_be_named_once(whole, message):
    with pytest.raises(ConfigError, match=message):
        assign_splits(["a", "b", "z"], [100, 50, 0], SHARES, whole)


def test_a_window_repeats_the_first_frame_of_its_stretch():
    starts = np.array([True, False, False, True, False])
    assert windows(np.arange(5), starts, 3, 1).tolist() == [[0, 0, 0], [0, 0, 1], [0, 1, 2], [3, 3, 3], [3, 3, 4]]


@given(st.lists(st.booleans(), max_size=60), st.integers(1, 6), st.integers(1, 9))
def test_a_window_ends_at_its_target_and_crosses_no_start(later_starts, frames, step):
    starts = np.array([True, *later_starts])
    targets, stretch = np.arange(len(starts)), np.cumsum(starts)
    rows = windows(targets, starts, frames, step)
    assert (rows[:, -1] == targets).all()
    assert (stretch[rows] == stretch[:, None]).all()
    assert ((np.diff(rows) == step) | starts[rows[:, :-1]]).all()
