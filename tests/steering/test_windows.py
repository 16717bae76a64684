import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from roadsweep.errors import ConfigError
from roadsweep.steering.windows import Interpolator, WindowTiming, assign_splits, windows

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


@given(st.lists(st.booleans(), max_size=40), st.integers(1, 5), st.integers(1, 4))
def test_windows_by_time_are_those_by_count_at_the_training_rate(later_starts, frames, step):
    starts = np.array([True, *later_starts])
    targets = np.arange(len(starts))
    positions = WindowTiming(frames, step, 20).positions(targets, starts, targets + 7.0)
    assert positions.tolist() == windows(targets, starts, frames, step).tolist()


@pytest.mark.parametrize(("ticks_a_frame", "expected"), [(0.5, [12, 16, 20]), (2, [18, 19, 20]), (4, [19, 19.5, 20])])
def test_a_window_spans_the_same_time_at_any_rate(ticks_a_frame, expected):
    [positions] = WindowTiming(3, 2, 20).positions(np.array([20]), np.zeros(21, bool), ticks_a_frame * np.arange(21))
    assert positions.tolist() == expected


@pytest.mark.parametrize(
    ("timing", "rate", "said"),
    [
        (WindowTiming(1, 1, 20), 5, ""),
        (WindowTiming(3, 1, 20), 19, ""),
        (WindowTiming(3, 1, None), None, ""),
        (WindowTiming(3, 2, 20), 10, "training had 20."),
        (WindowTiming(3, 1, 20), 10, "are interpolated, which may cost accuracy."),
        (WindowTiming(3, 1, None), 10, "this footage's 10 a second."),
        (WindowTiming(3, 1, 20), None, "the training rate, 20 a second."),
    ],
)
def test_the_rate_is_mentioned_only_where_it_matters(timing, rate, said):
    remark = timing.remark(rate)
    assert remark.endswith(said) if said else remark is None


def test_a_picture_between_two_frames_shows_things_halfway():
    scene = cv2.resize(np.random.default_rng(0).integers(0, 256, (12, 24, 3), np.uint8), (120, 66))
    first, middle, last = (scene[:, shift : shift + 100] for shift in (0, 3, 6))
    window = Interpolator(np.stack([first, last]), 3).window(np.array([0, 0.5, 1]))
    assert (window[0] == first).all() and (window[2] == last).all()
    error, faded = (np.abs(picture - middle.astype(float)).mean() for picture in (window[1], first / 2 + last / 2))
    assert error < faded / 5


@pytest.mark.parametrize("size", [(1, 1), (4, 4), (16, 48), (8, 400), (400, 8), (66, 200)])
def test_frames_of_any_size_can_be_interpolated(size):
    frames = np.stack([np.full((*size, 3), grey, np.uint8) for grey in (0, 100)])
    assert (Interpolator(frames, 1).window(np.array([0.25])) == 25).all()
