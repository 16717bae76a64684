from pathlib import Path

import numpy as np
import pytest

from roadsweep.depth.cameras import Cameras
from roadsweep.depth.protocol import EvaluationScenes, ProtocolSettings
from roadsweep.depth.scenes import MIN_DISPARITY, MatchedScene
from roadsweep.formats.camera import Camera
from roadsweep.stereo.metrics import METRICS
from tests.formats.stereo_files import EIGEN_TEST, write_kitti_raw, write_list


def matched_scene(matched, camera=None):
    return MatchedScene("a/0", "a", Path("0.png"), Path("0.png"), camera, np.array(matched, np.float32))


def test_without_a_camera_only_scale_free_metrics_are_reported():
    predicted = np.full((1, 1), 0.025)
    free, metric = (matched_scene([[0.05]], camera).scores([predicted])[0] for camera in (None, Camera(0.5, 1)))
    assert set(metric) - set(free) == {"sq_rel", "rms"}
    assert (free["abs_rel"], metric["abs_rel"], metric["rms"]) == pytest.approx((1, 1, 10))


def test_disparities_near_zero_cannot_dominate():
    right, zero = matched_scene([[0.04, 0.0001, 0]]).scores([np.full((1, 3), 0.04), np.zeros((1, 3))])
    assert right["abs_rel"] < 1e-6
    assert zero["abs_rel"] == pytest.approx(0.04 / MIN_DISPARITY - 1)


def test_a_scene_without_matches_is_a_fault():
    assert str(matched_scene([[0]]).fault()).startswith("0.png: no pixel matches")


@pytest.mark.parametrize(
    ("case", "cap", "crop"),
    [("garg80", 80, "garg"), ("garg50", 50, "garg"), ("eigen80", 80, "eigen"), ("nocrop80", 80, None)],
)
def test_eigen_scores_from_files_match_the_reference(samples, tmp_path, case, cap, crop):
    scans, golden = (np.load(samples.parent / f"golden/{name}.npz") for name in ("velodyne", "metrics_eigen"))
    day = write_kitti_raw(tmp_path, [EIGEN_TEST], frames=2) / "2011_09_26"
    for name in "calib_cam_to_cam", "calib_velo_to_cam":
        (day / f"{name}.txt").write_text(str(scans[name]))
    for frame in range(2):
        scans[f"c{frame}_points"].tofile(day / EIGEN_TEST / f"velodyne_points/data/{frame:010}.bin")
    listed = write_list(tmp_path / "list.txt", EIGEN_TEST, range(2))
    scenes = EvaluationScenes(ProtocolSettings("eigen", tmp_path, listed, cap, crop), Cameras()).scenes
    scores = [scene.scores([predicted])[0] for scene, predicted in zip(scenes, golden["pred"], strict=True)]
    table = [[row.get(name, 0) for name in METRICS] for row in scores]
    np.testing.assert_allclose(table, golden[f"{case}_per_image"], rtol=1e-4)
