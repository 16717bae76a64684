import os
import uuid

import numpy as np
import pytest

from roadsweep.errors import ConfigError, DataError
from roadsweep.formats import read_drives
from roadsweep.runs.targets import build
from roadsweep.training.composition import composed
from tests.formats.recordings import FULL_LOCK, frame_index, write_frame

SERVO = {"pattern": "CLIP_FRAME_ANGLE", "unit": "degrees", "zero": 90, "positive": "right"}
JETRACER = {"pattern": "X_Y_UUID.jpg", "unit": "normalized", "full_lock_degrees": 25, "positive": "right"}


def read(folder, names, **options):
    for index, name in enumerate(names):
        write_frame(folder / name, index)
    return read_drives(folder, "labelled_names", **options)


def write_jetracer(folder, columns, seconds):
    """The images are 32 pixels wide."""
    for index, (column, time) in enumerate(zip(columns, seconds, strict=True)):
        write_frame(path := folder / f"{column}_12_{uuid.UUID(int=index)}.jpg", index)
        os.utime(path, (time, time))


def test_clips_and_missing_frames_are_stretches(tmp_path):
    names = [
        "my_lap9_8_085.png",
        "my_lap9_9_090.png",
        "my_lap9_10_100.png",
        "my_lap9_12_090.png",
        "my_lap10_13_080.png",
    ]
    (drive,) = read(tmp_path, [*names, "preview.png"], **SERVO)
    assert [frame_index(path) for path in drive.frames] == [0, 1, 2, 3, 4]
    assert np.degrees(drive.angles) == pytest.approx([-5, 0, 10, 0, -10])
    assert (drive.starts.tolist(), drive.in_order) == ([True, False, False, True, True], True)
    assert "'preview.png'" in drive.warnings[0]


def test_times_signed_labels_and_the_throttle(tmp_path):
    names = ["a/t950_s-0.5_0.25.jpg", "a/t1000_s1e-1_0.3.JPG", "b/t0_s0_0.jpg"]
    options = {"pattern": "t*_sANGLE_THROTTLE", "unit": "radians", "positive": "left"}
    with pytest.raises(ConfigError, match="must hold ANGLE or X"):  # a field stands apart from other capitals
        read(tmp_path, names, **options | {"pattern": "TRIANGLE_FRAME"})
    one, other = read(tmp_path, names, **options | {"pattern": "tTIME_sANGLE_THROTTLE", "time_unit": "ms"})
    assert (one.name, other.name) == ("a", "b")
    assert [one.angles.tolist(), one.times.tolist(), one.throttle.tolist()] == [[0.5, -0.1], [0, 0.05], [0.25, 0.3]]


def test_target_points_are_single_frames_in_the_order_of_their_files(tmp_path):
    write_jetracer(tmp_path, [24, 0, 16, 32], [1000, 1002, 1005, 1009])
    (drive,) = read_drives(tmp_path, "labelled_names", **JETRACER)
    assert drive.angles / FULL_LOCK == pytest.approx([0.5, -1, 0, 1])
    assert (drive.in_order, drive.starts.all(), drive.times) == (False, True, None)

    overrides = ["data=labelled_names", f"data.root={tmp_path}", *(f"data.source.{k}={v}" for k, v in JETRACER.items())]
    with pytest.raises(ConfigError, match=r"sees 3 frames, but the order .* is unknown"):
        build(composed([*overrides, "model=st_lstm"]), "data")


@pytest.mark.parametrize("seconds", [[1000] * 20, range(20)], ids=["all at once", "by name"])
def test_a_copys_times_do_not_sort_the_frames_by_their_labels(tmp_path, seconds):
    write_jetracer(tmp_path, range(10, 30), seconds)
    (drive,) = read_drives(tmp_path, "labelled_names", **JETRACER)
    assert abs(np.corrcoef(drive.angles, np.arange(20))[0, 1]) < 0.5
    assert "split at random" in drive.warnings[0]


def test_a_pattern_that_fits_no_name_shows_one(tmp_path):
    with pytest.raises(DataError, match=r"named like CLIP_FRAME_ANGLE: one is 7\.png"):
        read(tmp_path, ["7.png"], **SERVO)
