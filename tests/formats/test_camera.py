import pytest

from roadsweep.errors import DataError
from roadsweep.formats.camera import MAX_CALIBRATION_BYTES, Calibration
from tests.formats.stereo_files import CAMERAS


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
