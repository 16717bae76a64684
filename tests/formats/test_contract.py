"""What every steering reader must do."""

import os
import pickle
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from roadsweep.errors import ConfigError, DataError
from roadsweep.formats import read_drives
from roadsweep.formats.label_text import MAX_LABEL_BYTES
from tests.formats import recordings
from tests.formats.recordings import frame_index, some_angles

ANGLES = some_angles(12)
ALL = list(range(12))
LAYOUTS = ["sullychen_2017", "sullychen_2018", "udacity", "udacity_sim", "donkey", "steering_csv"]
tables_only = pytest.mark.parametrize("layout", [name for name in LAYOUTS if name != "donkey"], indirect=True)


@dataclass
class Layout:
    name: str
    folder: Path

    @property
    def format(self):
        return re.sub(r"_\d+", "", self.name)

    def write(self, folder=None, angles=ANGLES, **changes):
        self.labels = getattr(recordings, f"write_{self.name}")(folder or self.folder, angles, **changes)

    def read(self, path=None, **options):
        needed = recordings.CSV_OPTIONS if self.format == "steering_csv" else {}
        return read_drives(path or self.folder, self.format, **needed, **options)

    def edit(self, change):
        self.labels.write_bytes(change(self.labels.read_text(encoding="utf-8")).encode())

    def edit_line(self, frame, change):
        """Change the line that labels a frame, and return its number."""
        name = re.compile(rf"(?<!\d){self.read(skip_damaged=True)[0].frames[frame].name}")
        lines = self.labels.read_text(encoding="utf-8").splitlines()
        row = next(row for row, line in enumerate(lines) if name.search(line))
        self.edit(lambda _: "\n".join([*lines[:row], change(lines[row]), *lines[row + 1 :]]))
        return row + 1

    def set_angle(self, line, text):
        before = r'"user/angle": ' if self.name == "donkey" else r".*\.jpg[, ]+"
        return re.sub(rf"({before})[^,]+", rf"\g<1>{text}", line, count=1)


@pytest.fixture(params=LAYOUTS)
def layout(request, tmp_path):
    layout = Layout(request.param, tmp_path / "drive")
    layout.write()
    return layout


def check(drives, frames=ALL, starts=(0,)):
    (drive,) = drives
    assert [frame_index(path) for path in drive.frames] == frames
    np.testing.assert_allclose(drive.angles, ANGLES[frames], atol=1e-6)
    assert [frames[row] for row in np.flatnonzero(drive.starts)] == list(starts)
    return drive


def without(*lost):
    return [frame for frame in ALL if frame not in lost]


def test_reads_frames_in_order_with_radians_right_positive(layout):
    drive = check(layout.read())
    assert (drive.name, drive.format, list(drive.faults), drive.side_frames) == ("drive", layout.format, [], None)
    if layout.name == "sullychen_2017":
        assert drive.times is None
    else:
        np.testing.assert_allclose(drive.times, 0.05 * np.arange(12), atol=1e-9)
    check(pickle.loads(pickle.dumps([drive])))
    assert drive.frames[2:4] == [drive.frames[2], drive.frames[3]]


def test_speed_and_throttle_are_kept_where_they_are_recorded(layout):
    recorded = {"udacity": (23, None), "udacity_sim": (13.4961376, 1), "donkey": (None, 0.5)}
    layout.read()[0].frames[3].unlink()
    (drive,) = layout.read(skip_damaged=True)
    for values, expected in zip((drive.speed, drive.throttle), recorded.get(layout.name, (None, None)), strict=True):
        assert values is None if expected is None else values == pytest.approx([expected] * 11)


def test_is_recognised_or_asks_how_to_read_it(layout):
    if layout.format == "steering_csv":
        with pytest.raises(DataError, match=r"data=steering_csv data\.source\.image_column="):
            read_drives(layout.folder)
    else:
        assert check(read_drives(str(layout.folder))).format == layout.format


def test_the_wrong_format_names_the_right_one(layout):
    for wrong in {"sullychen", "udacity", "udacity_sim", "donkey", "steering_csv"} - {layout.format}:
        with pytest.raises(DataError, match=rf"data={layout.format}\b"):
            read_drives(layout.folder, wrong)


def test_reads_from_the_label_file(layout):
    check(layout.read(layout.folder / "manifest.json" if layout.name == "donkey" else layout.labels))


def test_reads_a_folder_of_drives_in_natural_order_and_each_once(layout, tmp_path):
    for name, count in {"day/run10": 3, "day/run9": 2}.items():
        layout.write(tmp_path / name, ANGLES[:count])
    (tmp_path / "latest").symlink_to(layout.folder)
    drives = layout.read(tmp_path)
    assert [(drive.name, len(drive)) for drive in drives] == [("day/run9", 2), ("day/run10", 3), ("drive", 12)]


def test_a_pause_starts_a_new_stretch(layout):
    shutil.rmtree(layout.folder)
    layout.write(gaps=(4, 9))
    check(layout.read(), starts=(0, 4, 9))


@pytest.mark.parametrize(
    "change",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: "\n" + text.replace("\n", "\n \n,,\n"),
        lambda text: text.rstrip(),
        lambda text: text + text,
    ],
    ids=["byte-order mark", "CRLF", "empty rows", "no last newline", "written twice"],
)
def test_ordinary_text(layout, change):
    layout.edit(change)
    check(layout.read())


@tables_only
@pytest.mark.parametrize(
    "change",
    [
        lambda text: "Tuesday's drive, lap 2\n\n" + text,
        lambda text: re.sub(r"^[a-z,_]+\n", lambda header: header[0].upper(), text),
        lambda text: text.replace(",", " , ").replace("\n", " \n "),
        lambda text: text.replace(",", "\t"),
        lambda text: re.sub(r"(\d)\.(\d)", r"\1,\2", text.replace(",", ";")),
        lambda text: re.sub(r"[^,\n]+", lambda field: f'"{field[0].strip()}"', text),
        lambda text: re.sub(r"-?\d+\.\d{5,}(?=[,\n])", lambda number: f"{float(number[0]):.8E}", text),
        lambda text: re.sub(r"(?m)(^|,)([a-z]*/?\d+\.jpg)", r"\1/home/someone/drive/\2", text),
        lambda text: re.sub(r"(?m)(^|,)([a-z]*)/?(\d+\.jpg)", r"\1D:\\Übung\\\2\\\3", text),
    ],
    ids=["title", "upper case", "spaces", "tabs", "semicolons", "quotes", "E-notation", "POSIX paths", "Windows paths"],
)
def test_ordinary_tables(layout, change):
    layout.edit(change)
    check(layout.read())


@tables_only
def test_shuffled_rows_are_put_in_order(layout):
    def shuffle(text):
        lines = text.splitlines()
        header = 0 if ".jpg" in lines[0] else 1
        return "\n".join([*lines[:header], *np.random.default_rng(0).permutation(lines[header:])])

    layout.edit(shuffle)
    assert "the rows were sorted" in check(layout.read()).warnings[0]


def test_ordinary_folders(layout):
    frames = list(layout.read()[0].frames)
    frames[1].rename(frames[1].with_suffix(".JPG"))
    Image.new("L", (32, 24), 8).save(frames[2])
    Image.new("RGBA", (32, 24), (12, 12, 12, 255)).save(frames[3], "PNG")
    recordings.write_frame(frames[0].with_name("999.jpg"), 50)
    for path in (frames[0], layout.labels):
        path.with_name(f"._{path.name}").write_bytes(b"\0\5\x16\7")
    check(layout.read())


def test_all_damage_is_listed_once_or_left_out(layout):
    frames = list(layout.read()[0].frames)
    spliced = layout.edit_line(9, lambda line: line[:-4] + line)
    nuls = layout.edit_line(7, lambda line: "\0" * len(line))
    frames[2].unlink()
    frames[4].write_bytes(b"")

    with pytest.raises(DataError, match=r"(?s)Found 4 faults.*data\.skip_damaged=true$") as error:
        layout.read()
    for expected in (f"{layout.labels}, line {spliced}:", f"line {nuls}:", f"{frames[2].name}' is missing", "is empty"):
        assert expected in str(error.value)
    assert len(check(layout.read(skip_damaged=True), without(2, 4, 7, 9), starts=(0, 3, 5, 8, 10)).faults) == 4


@pytest.mark.parametrize("angle", ["NaN", "-Infinity", "1e999", "null", ""])
def test_an_angle_must_be_finite(layout, angle):
    line = layout.edit_line(5, lambda line: layout.set_angle(line, angle))
    drive = check(layout.read(skip_damaged=True), without(5), starts=(0, 6))
    assert [fault.line for fault in drive.faults] == [line]


def test_a_second_angle_for_a_frame_is_a_fault(layout):
    layout.edit_line(11, lambda line: f"{line}\n{layout.set_angle(line, 0.5)}")
    (fault,) = check(layout.read(skip_damaged=True)).faults
    assert "already has another angle" in fault.problem


def test_only_sullychen_zeros_are_repaired(layout):
    layout.write(angles=[0.2, 0, 0.4, 0.1])
    (drive,) = layout.read()
    assert drive.repaired_angles()[1] == pytest.approx(0.3 if layout.format == "sullychen" else 0, abs=1e-6)
    assert drive.angles[1] == 0


def test_an_empty_drive_is_an_error_alone_and_a_fault_among_others(layout, tmp_path):
    layout.write(tmp_path / "empty", [])
    with pytest.raises(DataError, match="labels no frames"):
        layout.read(layout.labels if layout.name == "steering_csv" else tmp_path / "empty")
    if layout.name != "steering_csv":  # a table that names no images is not taken for a drive
        assert len(check(layout.read(tmp_path, skip_damaged=True)).faults) == 1


def test_a_huge_label_file_is_refused_unread(layout):
    os.truncate(layout.labels, MAX_LABEL_BYTES + 1)
    with pytest.raises(DataError, match="limit for a label file is 512 MiB"):
        layout.read()


def test_an_option_of_another_format_is_refused(layout):
    with pytest.raises(ConfigError, match="wheelbase"):
        layout.read(wheelbase=2)


def test_nothing_is_written_to_the_recording(layout):
    before = {path: path.stat().st_mtime_ns for path in layout.folder.rglob("*")}
    layout.read()
    assert before == {path: path.stat().st_mtime_ns for path in layout.folder.rglob("*")}


def test_only_a_drive_that_differs_from_its_files_has_warnings(layout):
    (drive,) = layout.read()
    assert (drive.warnings, drive.rate) == ([], None if drive.times is None else pytest.approx(20))
    recordings.write_frame(drive.frames[0].with_name("999.jpg"), 50)
    layout.edit(lambda text: text + text)
    (drive,) = layout.read()
    assert (drive.notes["unlabelled_images"], drive.notes["repeated_rows"]) == (1, 12)
    assert "999.jpg" in drive.warnings[0] and "repeat" in drive.warnings[1]


@pytest.mark.parametrize("layout", ["udacity_sim", "donkey"], indirect=True)
def test_labels_beyond_full_lock_are_damage_alone_and_the_wrong_unit_together(layout):
    layout.edit_line(5, lambda line: layout.set_angle(line, 15))
    (fault,) = check(layout.read(skip_damaged=True), without(5), starts=(0, 6)).faults
    assert "15 leaves the range -1 to 1" in fault.problem
    layout.write(angles=15 * ANGLES)
    with pytest.raises(DataError, match="labels leave the range -1 to 1"):
        layout.read(skip_damaged=True)


@pytest.mark.parametrize("layout", ["udacity", "udacity_sim", "steering_csv"], indirect=True)
@pytest.mark.parametrize("note", ["", '"wet\nroad"', '"a ""b""\r\n\nc, d\n"', "wet; dark", '5" of snow'])
def test_a_column_that_is_not_read_may_hold_anything(layout, note):
    layout.edit(lambda text: "".join(f"{line},{note if '.jpg' in line else 'note'}\n" for line in text.splitlines()))
    check(layout.read())
