from pathlib import Path

import pytest

from roadsweep.depth.cameras import Cameras, GivenCamera
from roadsweep.errors import DataError
from roadsweep.formats.camera import Camera
from roadsweep.formats.stereo import StereoPair
from tests.depth.opening import CAMERA, TRUE, opened, score
from tests.formats import stereo_files as files

KITTI = Camera(707.0493 / 1224, 0.54)
KITTI_SCENE = Path("training/image_2/000000_10.png")


@pytest.mark.parametrize(
    ("left", "size", "camera"),
    [
        ("drive/image_02/data/0.png", (370, 1224), KITTI),
        ("image_2/0.png", (370, 1224), KITTI),
        ("image_2/0.png", (1024, 1224), None),
        ("left/0.png", (370, 1224), None),
    ],
)
def test_kittis_camera_is_for_kittis_images(left, size, camera):
    assert Cameras().of_pair(StereoPair(Path(left), Path("right.png"), "clip"), size) == camera


def test_kittis_scenes_keep_their_camera_beside_another_rig():
    rig = GivenCamera(1400, 0.12)
    assert Cameras(rig, pair_width=2208).of_scene(KITTI_SCENE, None, (370, 1224)) == KITTI
    with pytest.raises(DataError, match=r"in doubt.*707.0493.*\+data\.eval_focal_px"):
        Cameras(rig, pair_width=1224).of_scene(KITTI_SCENE, None, (370, 1224))
    assert Cameras(rig, rig, 1224).of_scene(KITTI_SCENE, None, (370, 1224)) == Camera(1400 / 1224, 0.12)


def test_the_scenes_calibration_wins_over_the_pairs_camera(root, eval_root):
    files.calibrate_kitti2015(eval_root)
    data = opened(root, eval_root=eval_root, focal_px=300, baseline_m=0.1)
    assert data.describe()["camera"] == {"focal": 300 / 160, "baseline_m": 0.1}
    twice_as_far = TRUE / 2 / 8  # the pairs' baseline is an eighth of the scenes'
    assert score(data.scenes("test")[0], twice_as_far)["rms"] == pytest.approx(files.WALL_M)


def test_scenes_of_another_width_need_a_camera_of_their_own(root, tmp_path):
    wide = files.write_kitti2015(tmp_path / "wide", 1, width=1242)
    for given, cause in ({}, "not one of KITTI's"), (CAMERA, "given for other images, 160 wide"):
        with pytest.raises(DataError, match=rf"000000_10.png is unknown.*{cause}.*\+data\.eval_focal_px"):
            opened(root, eval_root=wide, **given)
    data = opened(root, eval_root=wide, eval_focal_px=621, eval_baseline_m=2, **CAMERA)
    assert (data.evaluation.scenes[0].camera, data.validation.camera) == (Camera(0.5, 2), Camera(0.625, 0.8))
