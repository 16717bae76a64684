import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from roadsweep.errors import ConfigError, DataError
from roadsweep.formats import read_drives
from tests.formats.recordings import FULL_LOCK, some_angles, write_udacity_sim


def steering(folder, numbers):
    """Of a one-frame log whose images are followed by this text."""
    labels = write_udacity_sim(folder, [0])
    images = labels.read_text(encoding="utf-8").rpartition(".jpg")[0]
    labels.write_text(f"{images}.jpg,{numbers}\n", encoding="utf-8")
    return read_drives(folder)[0].angles[0] / FULL_LOCK


@pytest.mark.parametrize(
    ("numbers", "expected"),
    [
        ("7.9E-05,1,0,30.19", 7.9e-5),
        ("0.25,1,0,30.19,lap 2", 0.25),
        ("-0,15,1,0,30,19", -0.15),
        ("0,1,0,30,19", 0),
        ("0,0,0,7,9E-05", 0),
        ("7,9E-05,0,5,0,30,19", 7.9e-5),
        (" 0,1, 0, 0, 5", 0.1),
    ],
)
def test_numbers_as_the_simulator_writes_them(tmp_path, numbers, expected):
    assert steering(tmp_path, numbers) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("numbers", "throttle", "mph"),
    [
        ("0.1,0,0.75,10", -0.75, 10),
        ("-0,15,0,5,0,30,19", 0.5, 30.19),
        ("0.1,,0,20", None, 20),
        ("-1,1,0,1,5", None, None),
    ],
    ids=["braking", "decimal commas", "blank", "two readings"],
)
def test_throttle_and_speed_are_never_guessed(tmp_path, numbers, throttle, mph):
    steering(tmp_path, numbers)
    (drive,) = read_drives(tmp_path)
    assert drive.throttle is None if throttle is None else drive.throttle == pytest.approx([throttle])
    assert drive.speed is None if mph is None else drive.speed == pytest.approx([mph * 1609.344 / 3600])


def test_decimal_commas_with_two_readings_are_refused(tmp_path):
    with pytest.raises(DataError, match=r"line 1: .* ambiguous: steering may be 0 or 0\.1"):
        steering(tmp_path, "0,1,0,0,5")


@given(st.tuples(st.integers(-20, 20), st.integers(0, 20), st.integers(0, 20), st.integers(0, 600)))
def test_decimal_commas_are_never_misread(tmp_path_factory, twentieths):
    numbers = ",".join(f"{value / 20:g}" for value in twentieths).replace(".", ",")
    try:
        assert steering(tmp_path_factory.mktemp("log"), numbers) == pytest.approx(twentieths[0] / 20)
    except DataError as error:
        assert "ambiguous" in str(error)


@pytest.mark.parametrize(
    "change",
    [
        lambda text: ("Center, Left, Right, Steering, Throttle, Brake, Speed\n" + text).encode(),
        lambda text: text.encode("cp1252"),
        lambda text: text.replace("My Data", "Smith, J").encode(),
    ],
    ids=["header", "Windows code page", "comma in a folder's name"],
)
def test_other_logs(tmp_path, change):
    labels = write_udacity_sim(tmp_path, some_angles(3))
    labels.write_bytes(change(labels.read_text(encoding="utf-8")))
    np.testing.assert_allclose(read_drives(tmp_path)[0].angles, some_angles(3), atol=1e-6)


def test_side_frames_are_needed_only_on_request(tmp_path):
    write_udacity_sim(tmp_path, some_angles(4))
    sorted((tmp_path / "IMG").glob("right*"))[1].unlink()
    assert len(read_drives(tmp_path)[0]) == 4
    (drive,) = read_drives(tmp_path, side_cameras=True, skip_damaged=True)
    assert drive.starts.tolist() == [True, True, False]
    for camera, frames in zip(("left", "right"), drive.side_frames, strict=True):
        assert [path.name for path in frames] == [path.name.replace("center", camera) for path in drive.frames]


def test_full_lock_scales_the_angles_and_is_noted(tmp_path):
    write_udacity_sim(tmp_path, [-FULL_LOCK])
    (drive,) = read_drives(tmp_path, full_lock_degrees=30)
    assert (drive.angles[0], drive.notes) == (math.radians(-30), {"full_lock_degrees": 30})
    for wrong in (0, -25, math.nan, "wide"):
        with pytest.raises(ConfigError, match="full_lock_degrees must be a positive number"):
            read_drives(tmp_path, full_lock_degrees=wrong)


@pytest.mark.parametrize("blank", [[1], [2], [1, 2], [4], [5], [6], [1, 2, 4, 5, 6]])
def test_cells_that_are_not_read_may_be_blank(tmp_path, blank):
    labels = write_udacity_sim(tmp_path, [0.25 * FULL_LOCK])
    cells = labels.read_text(encoding="utf-8").strip().split(", ")
    labels.write_text(",".join("" if place in blank else cell for place, cell in enumerate(cells)), encoding="utf-8")
    assert read_drives(tmp_path)[0].angles == pytest.approx([0.25 * FULL_LOCK])


def test_the_throttle_never_stands_in_for_blank_steering(tmp_path):
    with pytest.raises(DataError, match="the angle '' is not"):
        steering(tmp_path, ",0.5,0,30.19,7")
