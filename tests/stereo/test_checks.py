import numpy as np
import pytest

from roadsweep.stereo.checks import Geometry
from tests.formats.stereo_files import DISPARITY, wall


def test_sound_pairs_pass():
    geometry = Geometry.of([wall(0), wall(1)])
    assert (geometry.defect(), geometry.doubt()) == (None, None)
    assert np.median(geometry.disparities) == pytest.approx(DISPARITY)


@pytest.mark.parametrize(
    ("pair", "finding"),
    [(wall(0)[::-1], "swapped"), (wall(0, rise=4), "not rectified"), (wall(0, shift=0), "same view")],
)
def test_defects_are_told_apart(pair, finding):
    assert finding in Geometry.of([pair]).defect()


@pytest.mark.parametrize(
    ("pair", "finding"),
    [
        (wall(0, shift=56), "beyond 0.3"),
        (np.zeros((2, 64, 160, 3), np.uint8), "too few points"),
        ([view[:8, :8] for view in wall(0)], "too few points"),
    ],
)
def test_doubts_do_not_stop_training(pair, finding):
    geometry = Geometry.of([pair])
    assert geometry.defect() is None
    assert finding in geometry.doubt()
