import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from roadsweep.data.folds import held_out_stretches
from roadsweep.depth.validation import GAP, split_fold
from roadsweep.errors import ConfigError
from roadsweep.steering.windows import assign_fold
from roadsweep.training.composition import composed


@given(st.lists(st.integers(20, 200), min_size=1, max_size=8), st.integers(2, 5))
def test_each_frame_is_held_out_once_and_drives_stay_whole_if_there_are_enough(lengths, folds):
    splits = np.stack([assign_fold(lengths, {"val": 0.16, "test": 0.2}, folds, fold) for fold in range(folds)])
    assert ((splits > 0).sum(axis=0) == 1).all()
    assert all(set(fold) == {0, 1, 2} for fold in splits)
    drives = np.split(splits > 0, np.cumsum(lengths)[:-1], axis=1)
    assert all((drive == drive[:, :1]).all() for drive in drives) == (len(lengths) >= folds)


def test_folds_of_whole_recordings_are_balanced():
    assert [sum(map(len, held_out_stretches([10, 60, 20, 30], 2, fold))) for fold in (0, 1)] == [60, 60]


def test_a_block_of_a_lone_clip_has_a_gap_on_each_side_and_whole_clips_need_none():
    train, held_out = split_fold(["a"] * 90, 3, 1)
    assert (held_out.tolist(), train.tolist()) == ([*range(30, 60)], [*range(30 - GAP), *range(60 + GAP, 90)])
    train, held_out = split_fold(["a"] * 30 + ["b"] * 20, 2, 1)
    assert (held_out.tolist(), train.tolist()) == ([*range(30, 50)], [*range(30)])


@pytest.mark.parametrize(
    ("overrides", "named"),
    [(["fold=1"], "Add data.folds"), (["data.folds=1"], "from 2"), (["data.folds=2", "fold=2"], "from 0 to 1")],
)
def test_a_bad_fold_is_named(overrides, named):
    with pytest.raises(ConfigError, match=named):
        composed(overrides)
