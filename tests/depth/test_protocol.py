"""KITTI's annotated depth maps, on synthetic files in their layouts."""

import numpy as np
import pytest

from roadsweep.depth.cameras import Cameras
from roadsweep.depth.leaks import refuse_shared_files
from roadsweep.depth.protocol import EvaluationScenes, ProtocolSettings
from roadsweep.errors import DataError
from roadsweep.formats.kitti_depth import frame_name
from roadsweep.formats.kitti_raw import read_kitti
from tests.formats import stereo_files as files

DRIVE = files.EIGEN_TEST


def scenes_in(root, cap=80, crop="garg"):
    return EvaluationScenes(ProtocolSettings("annotated", str(root), None, cap, crop), Cameras())


def depth_map(metres):
    """Every other row is unknown, and the top, which Garg's crop leaves out, is twice as far."""
    steps = np.full((files.HEIGHT, files.WIDTH), 256 * metres, np.uint16)
    steps[:16] *= 2
    steps[::2] = 0
    return steps


@pytest.fixture
def raw(tmp_path):
    root = files.write_kitti_raw(tmp_path / "raw", [DRIVE], scans=False)
    files.write_list(root / "eigen_test_files.txt", DRIVE, range(3))
    return root


@pytest.mark.parametrize(
    "place", ["raw/2011_09_26", "raw/val", "raw/data_depth_annotated/train", "data_depth_annotated/val"]
)
def test_annotated_maps_are_found_wherever_they_were_unpacked(raw, place):
    for frame in (1, 2):
        files.save(raw.parent / place / DRIVE / f"proj_depth/groundtruth/image_02/{frame:010}.png", depth_map(8))
    found = scenes_in(raw)
    assert [scene.name for scene in found.scenes] == [f"{DRIVE}/{frame:010}" for frame in (1, 2)]
    assert found.warnings(scored=2)[0].startswith("1 of the 3 listed frames have no annotated depth map")
    wall = np.full((4, 4), files.DISPARITY)  # 10 m away
    [cropped], [whole] = (each.scenes[0].scores([wall]) for each in (found, scenes_in(raw, crop=None)))
    assert (cropped["abs_rel"], cropped["rms"]) == pytest.approx((0.25, 2))
    assert whole["abs_rel"] == pytest.approx(0.75 * 0.25 + 0.25 * 6 / 16)
    with pytest.raises(DataError, match=f"both come from {DRIVE}"):
        refuse_shared_files(read_kitti(raw, None), found.scenes)


def test_without_the_maps_the_message_says_where_they_go(raw):
    with pytest.raises(DataError, match="Put or link data_depth_annotated in"):
        scenes_in(raw)
    with pytest.raises(DataError, match="annotated trains on none"):
        read_kitti(raw, "annotated")


def test_the_cropped_set_has_both_cameras_and_its_own_intrinsics(tmp_path):
    folder = tmp_path / "depth_selection/val_selection_cropped"
    for camera in ("image_02", "image_03"):
        files.save(folder / f"image/{DRIVE}_image_0000000005_{camera}.png", files.wall(0)[0])
        files.save(folder / f"groundtruth_depth/{DRIVE}_groundtruth_depth_0000000005_{camera}.png", depth_map(9))
    with pytest.raises(DataError, match=r"image_02\.txt is missing"):
        scenes_in(tmp_path)
    (folder / "intrinsics").mkdir()
    for image in (folder / "image").iterdir():
        (folder / f"intrinsics/{image.stem}.txt").write_text("200 0 80 0 200 32 0 0 1 \n")
    scenes = scenes_in(tmp_path).scenes
    assert [scene.name for scene in scenes] == [f"{DRIVE}/0000000005", f"{DRIVE}/0000000005/image_03"]
    assert scenes[0].scores([np.full((1, 1), 200 * 0.54 / 9 / files.WIDTH)])[0]["abs_rel"] < 1e-6


@pytest.mark.parametrize("between", ["/image_02/data/", "_", "/", "_image_"])
def test_a_frame_is_known_however_its_path_is_spelled(between):
    assert frame_name(f"2011_09_26/{DRIVE}{between}0000000069_disp.npy") == f"{DRIVE}/0000000069"
