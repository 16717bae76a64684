import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from roadsweep.errors import DataError
from roadsweep.formats import read_drives
from roadsweep.formats.sullychen import find_glitches


def read_labels(folder, lines, **options):
    (folder / "data.txt").write_text("\n".join(lines))
    return read_drives(folder, require_frames=False, **options)[0]


def test_milliseconds_are_a_count_not_a_fraction(tmp_path):
    clocks = ["44:972", "45:11", "45:73", "45:130"]
    drive = read_labels(tmp_path, [f"{n}.jpg 1.5,2018-07-01 17:09:{clock}" for n, clock in enumerate(clocks)])
    np.testing.assert_allclose(drive.times, [0, 0.039, 0.101, 0.158])


def test_a_clock_set_back_breaks_the_drive_and_keeps_its_order(tmp_path):
    clocks = ["17:00:00:0", "17:00:00:50", "16:00:00:100", "16:00:00:150"]
    drive = read_labels(tmp_path, [f"{n}.jpg {n},2018-07-01 {clock}" for n, clock in enumerate(clocks)])
    assert drive.starts.tolist() == [True, False, True, False]
    np.testing.assert_allclose(np.degrees(drive.angles), [0, 1, 2, 3])


@pytest.mark.parametrize("clock", ["", ",2018-07-01 17:09:44:912"])
def test_a_decimal_comma_is_not_ambiguous_here(tmp_path, clock):
    assert read_labels(tmp_path, [f"0.jpg -12,25{clock}"]).angles == pytest.approx([math.radians(-12.25)])


def test_a_last_line_cut_before_its_time_is_a_fault(tmp_path):
    lines = ["0.jpg -12.2,2018-07-01 17:09:44:912", "1.jpg -12.3,2018-07-01 17:09:44:972", "2.jpg -1"]
    assert [fault.line for fault in read_labels(tmp_path, lines, skip_damaged=True).faults] == [3]


def test_another_kind_of_file_is_refused_early(tmp_path):
    with pytest.raises(DataError, match="None of the first 1,000 rows"):
        read_labels(tmp_path, ["cat.jpg is a cat"] * 5000)


@pytest.mark.parametrize(
    ("degrees", "repaired"),
    [
        ([-120, 0, -124], [-120, -122, -124]),
        ([10, 0, 0, 0, 50], [10, 20, 30, 40, 50]),
        ([10, 0, 0, 0, 0, 50], None),
        ([10, 0, -10], None),
        ([4, 0, 10], None),
        ([0, 10, 10, 0], None),
    ],
)
def test_glitches_are_brief_zeros_inside_a_turn(tmp_path, degrees, repaired):
    drive = read_labels(tmp_path, [f"{n}.jpg {angle}" for n, angle in enumerate(degrees)])
    np.testing.assert_allclose(np.degrees(drive.repaired_angles()), repaired or degrees)


@given(st.lists(st.tuples(st.sampled_from([-1.0, 0.0, 0.0, 0.01, 1.0, 1.0]), st.sampled_from([False] * 4 + [True]))))
def test_a_glitch_is_a_zero_that_follows_on_and_is_followed(rows):
    angles, starts = np.array([row[0] for row in rows]), np.array([row[1] for row in rows], bool)
    glitches = find_glitches(angles, starts)
    assert not angles[glitches].any()
    assert not (starts[glitches] | starts[glitches + 1]).any()


def test_real_2018_labels(samples):
    (drive,) = read_drives(samples / "sullychen_labels/data_2018.txt", require_frames=False)
    assert (len(drive), drive.starts.sum(), drive.notes["glitch_zeros"]) == (63_825, 1, 940)
    assert np.diff(drive.times).min() >= 0
    assert np.diff(drive.times).max() == pytest.approx(0.338)
    train, val, test = np.split(drive.angles[:39_000], [24_960, 31_200])
    assert np.mean((val - train.mean()) ** 2) == pytest.approx(0.5518, abs=5e-5)
    assert np.mean((test - np.r_[train, val].mean()) ** 2) == pytest.approx(0.2812, abs=5e-5)


def test_real_2017_labels(samples):
    (drive,) = read_drives(samples / "sullychen_labels/data_2017.txt", require_frames=False)
    assert (len(drive), np.sum(drive.repaired_angles() != drive.angles)) == (45_406, 565)


@pytest.mark.parametrize(("version", "numbers"), [(2017, range(503, 1055)), (2018, range(300))])
def test_real_frames(samples, version, numbers):
    (drive,) = read_drives(samples / f"sullychen_{version}")
    assert [int(path.stem) for path in drive.frames] == list(numbers)
