import numpy as np
import pytest

from roadsweep.errors import DataError
from roadsweep.formats.kitti2015 import read_kitti2015, read_map
from tests.formats.stereo_files import SHIFT, save, wall, write_kitti2015


@pytest.mark.parametrize("inner", ["", "training"])
def test_images_meet_their_ground_truth_by_name(tmp_path, inner):
    folder = write_kitti2015(tmp_path / inner)
    save(folder / "image_2/000000_11.png", wall(0)[0])  # the next frame, which has no ground truth
    (folder / "image_2/000001_10.png").rename(folder / "image_2/000001_10.jpg")
    scenes = read_kitti2015(tmp_path)
    assert [scene.left.name for scene in scenes] == ["000000_10.png", "000001_10.jpg"]
    assert np.unique(read_map(scenes[1].truth)) == [SHIFT + 1]


def test_ground_truth_that_lost_its_16_bits_is_refused(tmp_path):
    with pytest.raises(DataError, match="not a 16-bit"):
        read_map(save(tmp_path / "truth.png", np.full((4, 4), 8, np.uint8)))


def test_another_layout_is_explained(tmp_path):
    with pytest.raises(DataError, match=r"data\.protocol=eigen"):
        read_kitti2015(tmp_path)
