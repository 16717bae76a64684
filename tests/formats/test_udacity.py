import re

import numpy as np
import pytest

from roadsweep.errors import DataError
from roadsweep.formats import read_drives
from tests.formats.recordings import some_angles, write_udacity


def columns(*kept):
    return lambda text: "\n".join(",".join(line.split(",")[i] for i in kept) for line in text.splitlines())


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.partition("\n")[2],
        lambda text: re.sub(r",\d{19},", ",1.47942E+18,", text),
        columns(1, 4, 5, 6),
        columns(6, 5),
    ],
    ids=["no header", "timestamps rounded by a spreadsheet", "fewer columns", "two columns, swapped"],
)
def test_other_exports(tmp_path, change):
    labels = write_udacity(tmp_path, some_angles(4))
    labels.write_text(change(labels.read_text()))
    (drive,) = read_drives(tmp_path)
    np.testing.assert_allclose(drive.angles, some_angles(4), atol=1e-8)
    assert drive.times.tolist() == [0, 0.05, 0.1, 0.15]


@pytest.mark.parametrize("first_line", [0, 1])
def test_decimal_commas_between_commas_are_ambiguous(tmp_path, first_line):
    labels = write_udacity(tmp_path, some_angles(4))
    labels.write_text("\n".join(re.sub(r"\.(?=\d)", ",", labels.read_text()).splitlines()[first_line:]))
    with pytest.raises(DataError, match="ambiguous"):
        read_drives(tmp_path)


def test_a_missing_angle_column_is_named(tmp_path):
    labels = write_udacity(tmp_path, some_angles(4))
    labels.write_text(labels.read_text().replace("angle", "wheel"))
    with pytest.raises(DataError, match="no column 'angle'"):
        read_drives(tmp_path)


def test_real_drives(samples):
    drives = read_drives(samples / "udacity")
    assert [(drive.name, len(drive), drive.starts.sum()) for drive in drives] == [
        ("HMB_1", 4401, 1),
        ("HMB_4", 1974, 1),
    ]
    assert drives[0].angles[0] == -0.00103893906341
    assert np.median(np.diff(drives[0].times)) == pytest.approx(0.05, abs=1e-3)
