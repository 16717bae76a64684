import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from roadsweep.depth.validation import split_clips
from roadsweep.errors import DataError


def clips_of(*sizes):
    return [f"clip{index}" for index, size in enumerate(sizes) for _ in range(size)]


@given(st.lists(st.integers(2, 300), min_size=1, max_size=12))
def test_validation_is_whole_clips_or_the_end_of_one_and_never_a_large_share(sizes):
    clips = np.array(clips_of(*sizes))
    train, held = split_clips(clips.tolist(), 0.1)
    assert len(train) and 0 < len(held) <= max(1, len(clips) / 3)
    assert not set(train) & set(held)
    for clip in set(clips[train]) & set(clips[held]):
        assert set(clips[held]) == {clip}
        assert train[clips[train] == clip].max() < held.min()


def test_equal_clips_give_exactly_the_fraction():
    train, held = split_clips(clips_of(*[10] * 20), 0.1)
    assert (len(train), len(held), held[0] % 10) == (180, 20, 0)


def test_a_gap_lies_before_the_end_of_a_lone_clip():
    train, held = split_clips(clips_of(400), 0.1)
    assert (train[-1], held[0], held[-1]) == (349, 360, 399)


def test_one_pair_cannot_be_split():
    with pytest.raises(DataError, match="at least 2"):
        split_clips(clips_of(1), 0.1)
