import pytest

from roadsweep.errors import DataError
from roadsweep.formats import read_drives
from tests.formats import recordings
from tests.formats.recordings import some_angles


@pytest.mark.parametrize(
    ("folders", "format"),
    [
        (["left/clip", "right/clip"], "stereo_folder"),
        (["day/day_drive_0001_sync/image_02", "day/day_drive_0001_sync/image_03"], "kitti"),
        (["day/drive/image_02", "day/drive/image_03"], "stereo_folder"),  # data=kitti would find no drive here
    ],
)
def test_stereo_pairs_are_named(tmp_path, folders, format):
    for folder in folders:
        recordings.write_frame(tmp_path / folder / "0.png", 0)
    with pytest.raises(DataError, match=f"data={format}"):
        read_drives(tmp_path, "udacity")


def test_a_missing_or_empty_folder_is_named(tmp_path):
    with pytest.raises(DataError, match="absent does not exist"):
        read_drives(tmp_path / "absent")
    with pytest.raises(DataError, match=f"Found no recording in {tmp_path}"):
        read_drives(tmp_path)


@pytest.mark.parametrize("format", ["udacity", "udacity_sim"])
def test_a_renamed_label_file_is_known_by_its_rows(tmp_path, format):
    getattr(recordings, f"write_{format}")(tmp_path, some_angles(3)).rename(tmp_path / "lap (1).csv")
    (tmp_path / "notes.txt").write_text("Dry, little traffic.\nTwo laps.")
    assert read_drives(tmp_path)[0].format == format


def test_drives_of_several_formats_are_not_dropped_silently(tmp_path):
    recordings.write_donkey(tmp_path / "a", some_angles(3))
    recordings.write_udacity(tmp_path / "b", some_angles(3))
    assert [drive.format for drive in read_drives(tmp_path)] == ["donkey", "udacity"]
    with pytest.raises(DataError, match="data=udacity"):
        read_drives(tmp_path, "donkey")


def test_one_of_several_tables_must_be_chosen(tmp_path):
    labels = recordings.write_steering_csv(tmp_path, some_angles(3))
    (tmp_path / "old.csv").write_text(labels.read_text())
    with pytest.raises(DataError, match=r"several label files: labels\.csv, old\.csv"):
        read_drives(tmp_path, "steering_csv", **recordings.CSV_OPTIONS)


def test_utf_16_gets_the_way_to_save_it(tmp_path):
    labels = recordings.write_udacity(tmp_path, some_angles(3))
    labels.write_text(labels.read_text(), encoding="utf-16")
    with pytest.raises(DataError, match="CSV UTF-8"):
        read_drives(tmp_path)


def test_label_files_that_are_not_read_are_announced(tmp_path):
    labels = recordings.write_udacity_sim(tmp_path / "a", some_angles(3))
    labels.with_name("second lap.csv").write_bytes(labels.read_bytes())
    recordings.write_donkey(tmp_path / "a/inner", some_angles(3))
    recordings.write_steering_csv(tmp_path / "b", some_angles(3))
    recordings.write_udacity_sim(tmp_path / "c/d/e/f", some_angles(3))
    (drive,) = read_drives(tmp_path)
    assert "left out (4, such as" in drive.warnings[0] and "second lap.csv" in drive.warnings[0]


def test_a_refusal_names_why_nothing_was_found(tmp_path):
    (tmp_path / "log.csv").write_text("frame,steer\n0,0.1\n1,0.2\n")
    with pytest.raises(DataError, match=r"log\.csv names no image file.*data=steering_csv"):
        read_drives(tmp_path)
    recordings.write_udacity(tmp_path / "a/b/c/d", some_angles(3))
    with pytest.raises(DataError, match=r"interpolated\.csv lies deeper"):
        read_drives(tmp_path)
