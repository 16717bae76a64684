import numpy as np
import pytest
from PIL import Image

from roadsweep.formats import read_drives
from roadsweep.formats.synthetic_road import HORIZON, write_synthetic_road


@pytest.fixture(scope="module")
def drive(tmp_path_factory):
    folder = tmp_path_factory.mktemp("road")
    write_synthetic_road(folder, 400, seed=0)
    return read_drives(folder)[0]


def test_is_one_smooth_drive_that_turns_both_ways_in_every_split(drive):
    assert (len(drive), drive.starts.sum(), len(drive.glitches)) == (400, 1, 0)
    assert drive.angles.std() == pytest.approx(0.3, abs=0.03)
    assert np.diff(drive.angles).std() < 0.08
    for split in np.split(drive.angles, [256, 320]):
        assert split.min() < -0.2 and split.max() > 0.2


def test_the_road_bends_right_for_a_positive_angle(drive):
    def road_place(path):
        with Image.open(path) as image:
            row = np.asarray(image, float)[HORIZON + 15]
        return np.flatnonzero(row[:, 1] - row[:, 0] < 30).mean()  # what is not grass

    assert np.corrcoef([road_place(path) for path in drive.frames], drive.angles)[0, 1] > 0.98


def test_the_seed_fixes_the_drive(tmp_path):
    def contents(name, seed):
        write_synthetic_road(tmp_path / name, 3, seed)
        return [path.read_bytes() for path in sorted((tmp_path / name).iterdir())]

    assert contents("a", 1) == contents("b", 1) != contents("c", 2)
