import numpy as np
import pytest

from roadsweep.errors import DataError
from roadsweep.formats.camera import MAX_CALIBRATION_BYTES, Calibration, depth_map, laser_projection, read_scan
from tests.formats.stereo_files import CAMERAS, LASER


def camera_of(tmp_path, text, stored=(64, 160)):
    (tmp_path / "calib.txt").write_bytes(text.encode())
    return Calibration(tmp_path / "calib.txt").camera(stored)


@pytest.mark.parametrize(
    "text",
    [
        CAMERAS,
        CAMERAS.replace("\n", "\r\n\r\n"),
        CAMERAS.replace(" ", "\t "),
        "\ufeff" + CAMERAS[CAMERAS.index("P_") :],
    ],
)
def test_focal_length_and_baseline_come_from_the_projections(tmp_path, text):
    camera = camera_of(tmp_path, text)
    assert (camera.focal, camera.baseline_m) == pytest.approx((100 / 160, 0.8))
    assert camera.focal_baseline(320) == pytest.approx(160)


def test_shrunken_images_keep_the_camera_of_the_calibrated_size(tmp_path):
    assert camera_of(tmp_path, CAMERAS, stored=(32, 80)).focal == pytest.approx(100 / 160)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CAMERAS.replace("P_rect_03", "P_rect_01"), "no line 'P_rect_03"),
        (CAMERAS.replace("100.0", "100,0"), "line 4: P_rect_02 must be 12 numbers"),
        (CAMERAS.replace("100.0", "nan"), "line 4"),
        (CAMERAS[:-4], "line 5"),
        (CAMERAS.replace("-75.0", "85"), "not positive"),
        (CAMERAS.replace("1.6e+02", "0"), "width and height"),
        (CAMERAS + " " * MAX_CALIBRATION_BYTES, "over 1 MB"),
    ],
    ids=range(7),
)
def test_a_bad_calibration_is_named(tmp_path, text, message):
    with pytest.raises(DataError, match=message):
        camera_of(tmp_path, text)


def calibrate(folder, cameras, laser):
    (folder / "calib_cam_to_cam.txt").write_text(str(cameras))
    (folder / "calib_velo_to_cam.txt").write_text(str(laser))
    return Calibration(folder / "calib_cam_to_cam.txt")


def test_the_nearest_point_wins_and_points_out_of_view_are_dropped(tmp_path):
    projection = laser_projection(calibrate(tmp_path, CAMERAS, LASER))
    points = np.array([[40, 0, 0], [20, 0, 0], [30, 0, 0], [-5, 0, 0], [5, 90, 0], [0, 0, 0], [np.nan, 0, 0]], "f4")
    depth = depth_map(points, projection, 64, 160)
    assert np.argwhere(depth).tolist() == [[31, 79]]
    assert depth[31, 79] == 20


def test_a_scan_that_was_cut_short_is_refused(tmp_path):
    (tmp_path / "0.bin").write_bytes(bytes(20))
    with pytest.raises(DataError, match="not a whole laser scan"):
        read_scan(tmp_path / "0.bin")


@pytest.mark.parametrize("case", ["c0", "c1"])
def test_real_scans_give_the_reference_depth(samples, tmp_path, case):
    golden = np.load(samples.parent / "golden/velodyne.npz")
    calibration = calibrate(tmp_path, golden["calib_cam_to_cam"], golden["calib_velo_to_cam"])
    golden[f"{case}_points"].tofile(tmp_path / "scan.bin")
    depth = depth_map(read_scan(tmp_path / "scan.bin"), laser_projection(calibration), 375, 1242)
    np.testing.assert_array_equal(depth > 0, golden[f"{case}_depth"] > 0)
    np.testing.assert_allclose(depth, golden[f"{case}_depth"], atol=1e-5, rtol=0)
    camera = calibration.camera((375, 1242))
    assert (camera.focal * 1242, camera.baseline_m) == pytest.approx(golden["focal_baseline"], rel=1e-9)
