import math

import numpy as np
import pytest

from roadsweep.errors import ConfigError, DataError
from roadsweep.formats import read_drives
from tests.formats.recordings import write_frame

NUMBERED = {"image_column": 1, "angle_column": 2}


@pytest.fixture
def read(tmp_path):
    for name in ("8", "9", "10", "11", "13", "b", "a", "c", "x/0", "x/1", "y/0", "y/1"):
        write_frame(tmp_path / f"{name}.jpg", 0)

    def read(text, **options):
        (tmp_path / "log.csv").write_text(text, encoding="utf-8")
        usual = {"image_column": "image", "angle_column": "angle", "unit": "radians", "positive": "right"}
        return read_drives(tmp_path, "steering_csv", **usual | options)[0]

    return read


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, 0.5),
        ({"positive": "left"}, -0.5),
        ({"unit": "degrees"}, math.radians(0.5)),
        ({"unit": "normalized", "full_lock_degrees": 40}, math.radians(20)),
    ],
)
def test_unit_and_sign(read, options, expected):
    assert read("image,angle\n8.jpg,0.5", **options).angles == pytest.approx([expected])


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("8.jpg,-0.5\n9.jpg,2", NUMBERED),
        ("8.jpg -0,5\n9.jpg   2", NUMBERED),
        ("Lap 2, in the rain, at night\n8.jpg,-0.5\n9.jpg,2", NUMBERED),
        ("file,wheel\n8.jpg,-0.5\n9.jpg,2", NUMBERED),
        ("Steering Angle|Image\n−0,5|8.jpg\n2|9.jpg", {"angle_column": "steering_angle"}),
        ('image,angle\n,rad\n8.jpg,"-0,5"\n# a note\n9.jpg,2,', {}),
        (",image,angle,\n0,8.jpg,-0.5,wet\n1,9.jpg,2,", {}),
    ],
)
def test_ways_to_write_a_table(read, text, options):
    assert read(text, **options).angles.tolist() == [-0.5, 2]


@pytest.mark.parametrize(
    ("text", "options"),
    [("image,angle\n8.jpg,-0,5", {}), ("8.jpg,-0,5\n9.jpg,0,25", NUMBERED), ("image,angle,note\n8.jpg,-0,5,", {})],
)
def test_decimal_commas_between_commas_are_ambiguous(read, text, options):
    with pytest.raises(DataError, match=r"ambiguous.*semicolons"):
        read(text, **options)


@pytest.mark.parametrize(
    ("rows", "order", "starts"),
    [
        ("10 11 13 8 9", "8 9 10 11 13", [0, 4]),
        ("b a c", "b a c", [0]),
        ("b lost a c", "b a c", [0, 1]),
        ("C:/log/b C:/log/lost C:/log/a", "b a", [0, 1]),
        ("y/1 y/0 x/0 x/1", "y/0 y/1 x/0 x/1", [0, 2]),
    ],
)
def test_order_and_breaks_with_no_time(read, tmp_path, rows, order, starts):
    drive = read("".join(f"{name}.jpg,0.1\n" for name in rows.split()), skip_damaged=True, **NUMBERED)
    assert list(drive.frames) == [tmp_path / f"{name}.jpg" for name in order.split()]
    assert np.flatnonzero(drive.starts).tolist() == starts


@pytest.mark.parametrize(
    ("unit", "early", "late"),
    [
        ("s", "1,5", "1,55"),
        ("ms", "0", "5E1"),
        ("ns", "1479424215873184606", "1479424215923184606"),
        ("iso", "2024-05-31 14:07:09.25+02:00", "2024-05-31T12:07:09.300Z"),
    ],
)
def test_time_orders_the_rows(read, unit, early, late):
    drive = read(f"image;angle;t\na.jpg;2;{late}\nb.jpg;1;{early}", time_column="t", time_unit=unit)
    assert (drive.angles.tolist(), drive.times.tolist()) == ([1, 2], [0, 0.05])


def test_sessions_that_restart_their_clock_are_not_interleaved(read):
    rows = "8.jpg,1,0.0\n9.jpg,2,0.1\n10.jpg,3,0.0\n11.jpg,4,0.1"
    drive = read(rows, time_column=3, time_unit="s", **NUMBERED)
    assert (drive.angles.tolist(), drive.starts.tolist()) == ([1, 2, 3, 4], [True, False, True, False])


@pytest.mark.parametrize("time", ["#N/A", "NaN", "inf", "1e999999"])
def test_an_unreadable_time_is_a_fault(read, time):
    with pytest.raises(DataError, match=r"line 2: .*time"):
        read(f"0.0,8.jpg,1\n{time},9.jpg,2", time_column=1, time_unit="s", image_column=2, angle_column=3)


def test_images_in_a_folder_that_the_table_does_not_name(read, tmp_path):
    assert list(read("image,angle\n1.jpg,0", image_folder="y").frames) == [tmp_path / "y/1.jpg"]


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"angle_column": "steer"}, DataError, "'steer'. Its header has 'image, angle, v, v'"),
        ({"angle_column": "v"}, DataError, "several columns named 'v'"),
        ({"image_column": 0}, DataError, "columns 1 to 4"),
        ({"unit": "deg"}, ConfigError, "unit must be one of radians, degrees, normalized"),
        ({"positive": True}, ConfigError, "positive must be one of right, left"),
        ({"unit": "normalized"}, ConfigError, "go together"),
        ({"full_lock_degrees": 25}, ConfigError, "go together"),
        ({"time_column": 3}, ConfigError, "time_unit must be one of"),
        ({"time_unit": "s"}, ConfigError, "needs data.source.time_column"),
    ],
)
def test_nothing_is_guessed(read, options, error, message):
    with pytest.raises(error, match=message):
        read("image,angle,v,v\n8.jpg,0.5,1,2", **options)


def table_of(folder, names, angles):
    for name in names:
        (folder / f"{name}.jpg").write_bytes(b"not decoded")
    return "image,angle,t\n" + "".join(f"{name}.jpg,{angles[row]},{row}\n" for row, name in enumerate(names))


@pytest.mark.parametrize("written", ["{:06}", "{}"], ids=["trailing zeros lost", "leading zeros lost"])
def test_clock_readings_as_names_keep_the_order_of_time(read, tmp_path, written):
    fractions = [written.format(5000 + 23_450 * row) for row in range(40)]
    names = [f"at_1700000000{fraction.rstrip('0') if '06' in written else fraction}" for fraction in fractions]
    names[-1] = "at_17000000011"
    drive = read(table_of(tmp_path, names, np.sin(np.arange(40))))
    assert [path.stem for path in drive.frames] == names
    assert drive.notes["numbers_out_of_order"] and "reordered_rows" not in drive.notes


def test_numbers_that_may_be_no_clock_are_never_sorted_by_silently(read, tmp_path):
    names = np.random.default_rng(0).choice(np.arange(100, 9999), 40, replace=False).tolist()
    text = table_of(tmp_path, names, np.sin(np.arange(40) / 5))
    with pytest.raises(DataError, match=r"ambiguous.*\+data\.source\.order=table"):
        read(text)
    for options, expected in (
        ({"order": "table"}, names),
        ({"order": "names"}, sorted(names)),
        ({"time_column": "t", "time_unit": "s"}, names),
    ):
        assert [int(path.stem) for path in read(text, **options).frames] == expected


def test_normalized_labels_must_lie_between_the_locks(read):
    with pytest.raises(DataError, match=r"(?s)leave the range -1 to 1.*line 2.*unit=degrees"):
        read("image,angle\n8.jpg,15\n9.jpg,-7\n10.jpg,0.5", unit="normalized", full_lock_degrees=25, skip_damaged=True)


@pytest.mark.parametrize("row", ["{angle}\t{images}", "{images}\t{angle}", '{angle},"{images}"', "{angle},{images}"])
def test_the_first_of_a_cells_images_is_read_from_the_one_folder_that_has_it(read, tmp_path, row):
    for name in ("front 0", "rear 0", "front 1", "rear 1"):
        write_frame(tmp_path / f"images/{name}.png", 0)
    rows = [row.format(angle=0.5 - number, images=f"front {number}.png;rear {number}.png") for number in range(2)]
    drive = read("\n".join([row.format(angle="angle", images="image"), *rows]))
    assert list(drive.frames) == [tmp_path / f"images/front {number}.png" for number in range(2)]
    assert drive.angles.tolist() == [0.5, -0.5]
    assert "found in images/" in drive.warnings[0] and "only the first image" in drive.warnings[1]
    assert len(drive.warnings) == 2


@pytest.mark.parametrize(("image", "message"), [("1.jpg", "any of x, y"), ("lost.jpg", "none of its images")])
def test_images_that_are_not_found_get_the_setting_that_finds_them(read, image, message):
    with pytest.raises(DataError, match=rf"{message}.*data\.source\.image_folder"):
        read(f"image,angle\n{image},0")


def test_a_quote_left_open_swallows_no_row(read):
    drive = read(
        'image,angle,note\n8.jpg,1,"we\n9.jpg,2,\n10.jpg,3,5"\n11.jpg,4,"two\nlines"\n13.jpg,?,', skip_damaged=True
    )
    assert (drive.angles.tolist(), [fault.line for fault in drive.faults]) == ([1, 2, 3, 4], [7])


PLAIN = {"image_column": 1, "angle_column": 2, "unit": "radians", "positive": "right"}


def test_several_tables_in_a_folder_are_a_drive_each_and_may_share_its_images(tmp_path):
    for index in range(7):
        write_frame(tmp_path / "IMG" / f"{index}.jpg", index)
    (tmp_path / "log_9.csv").write_text("".join(f"/car/IMG/{index}.jpg,0.1\n" for index in range(4)))
    (tmp_path / "log_10.csv").write_text("".join(f"/car/IMG/{index}.jpg,0.2\n" for index in (4, 5)))
    first, second = read_drives(tmp_path, "steering_csv", **PLAIN)
    assert [(drive.name, len(drive)) for drive in (first, second)] == [("log_9.csv", 4), ("log_10.csv", 2)]
    assert (first.notes["unlabelled_images"], second.warnings) == (1, [])


@pytest.mark.parametrize("row", ["{},0.25", "{}.0;0,25", "{:04} 0.25"])
def test_frames_may_be_named_by_number(tmp_path, row):
    for index in range(7, 12):
        write_frame(tmp_path / "frames" / f"cam2_{index:08}.png", index)
    (tmp_path / "log.csv").write_text("\n".join(["Lap 2, dry", *map(row.format, (7, 8, 9, 11))]))
    (drive,) = read_drives(tmp_path, "steering_csv", **PLAIN)
    assert [path.name for path in drive.frames] == [f"cam2_{index:08}.png" for index in (7, 8, 9, 11)]
    assert (drive.angles.tolist(), drive.starts.tolist()) == ([0.25] * 4, [True, False, False, True])

    write_frame(tmp_path / "frames" / "cam3_9.png", 0)
    with pytest.raises(DataError, match=r"Frame 9 may be cam2_00000009\.png or cam3_9\.png"):
        read_drives(tmp_path, "steering_csv", **PLAIN)


def test_speed_and_throttle_come_from_their_columns(tmp_path):
    write_frame(tmp_path / "0.jpg", 0)
    (tmp_path / "log.csv").write_text("image,angle,v,gas\n0.jpg,0.1,36,-0.5\n")
    (drive,) = read_drives(tmp_path, "steering_csv", **PLAIN, speed_column="v", speed_unit="km/h", throttle_column=4)
    assert (drive.speed[0], drive.throttle[0]) == (pytest.approx(10), -0.5)
    with pytest.raises(ConfigError, match="speed_unit must be one of m/s, km/h, mph"):
        read_drives(tmp_path, "steering_csv", **PLAIN, speed_column="v")
