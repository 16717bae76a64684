import json

import numpy as np
import pytest

from roadsweep.errors import DataError
from roadsweep.formats import read_drives
from tests.formats.recordings import FULL_LOCK, frame_index, some_angles, write_donkey, write_frame


def test_deleted_and_empty_records_are_breaks_not_faults(tmp_path):
    catalog = write_donkey(tmp_path, some_angles(7), deleted=[1, 2])
    (tmp_path / "images/1_cam_image_array_.jpg").unlink()
    lines = catalog.read_text().splitlines()
    lines[5] = '{"__empty__": true}'
    catalog.write_text("\n".join(lines))
    (drive,) = read_drives(tmp_path)
    assert [frame_index(path) for path in drive.frames] == [0, 3, 4, 6]
    assert drive.starts.tolist() == [True, True, False, True]
    assert drive.notes == {"full_lock_degrees": 25, "deleted_records": 2, "unlabelled_images": 1}


def test_catalogs_follow_on_and_a_missing_one_is_a_fault(tmp_path):
    catalog = write_donkey(tmp_path, some_angles(4))
    lines = catalog.read_text().splitlines()
    catalog.write_text("\n".join(lines[:2]))
    (tmp_path / "catalog_1.catalog").write_text("\n".join(lines[2:]))
    manifest = tmp_path / "manifest.json"
    manifest.write_text(
        manifest.read_text().replace('.catalog"', '.catalog", "catalog_1.catalog", "catalog_2.catalog"')
    )
    (drive,) = read_drives(tmp_path, skip_damaged=True)
    assert drive.starts.tolist() == [True, False, False, False]
    assert [fault.path.name for fault in drive.faults] == ["catalog_2.catalog"]


@pytest.mark.parametrize("line", ["[]", "7", '{"_index": [1]}', '{"_index": 2}'])
def test_json_that_is_no_record_is_a_fault(tmp_path, line):
    catalog = write_donkey(tmp_path, some_angles(2))
    catalog.write_text(catalog.read_text() + line)
    assert [fault.line for fault in read_drives(tmp_path, skip_damaged=True)[0].faults] == [3]


@pytest.mark.parametrize("kept", [0, -20])
def test_a_damaged_manifest_says_what_it_needs(tmp_path, kept):
    write_donkey(tmp_path, some_angles(2))
    manifest = tmp_path / "manifest.json"
    manifest.write_text(manifest.read_text()[:kept])
    with pytest.raises(DataError, match=r"manifest\.json is damaged.*deleted_indexes"):
        read_drives(tmp_path)


def write_version_1(folder, angles, clock):
    for index, angle in enumerate(angles):
        name, milliseconds = f"{index + 8}_cam-image_array_.jpg", 50 * index + 9000 * (index >= 4)
        write_frame(folder / name, index)
        times = {"milliseconds": milliseconds, "timestamp": f"2018-06-09 10:10:{milliseconds / 1000:09.6f}"}
        record = {"cam/image_array": name, "user/angle": angle / FULL_LOCK, "user/throttle": 0.3, "timestamp": None}
        record |= {clock: times[clock]} if clock else {}
        (folder / f"record_{index + 8}.json").write_text(json.dumps(record, indent=index % 2 or None))
    (folder / "meta.json").write_text('{"inputs": [], "types": []}')


@pytest.mark.parametrize("clock", ["milliseconds", "timestamp", None])
def test_a_version_1_tub_is_read_in_place_with_its_times(tmp_path, clock):
    write_version_1(tmp_path / "tub", some_angles(6), clock)
    (drive,) = read_drives(tmp_path)
    assert (drive.name, drive.format, drive.warnings) == ("tub", "donkey", [])
    assert [frame_index(path) for path in drive.frames] == [0, 1, 2, 3, 4, 5]
    np.testing.assert_allclose([drive.angles, drive.throttle], [some_angles(6), [0.3] * 6])
    assert np.flatnonzero(drive.starts).tolist() == ([0, 4] if clock else [0])
    assert drive.rate == (pytest.approx(20) if clock else None)


def test_a_version_1_tubs_empty_records_are_faults_and_its_excluded_ones_are_not(tmp_path):
    write_version_1(tmp_path, some_angles(4), "milliseconds")
    (tmp_path / "record_8.json").write_text("")
    (tmp_path / "exclude.json").write_text("[10]")
    (drive,) = read_drives(tmp_path / "meta.json", "donkey", skip_damaged=True)
    assert [frame_index(path) for path in drive.frames] == [1, 3]
    assert (drive.starts.all(), drive.times.tolist(), drive.notes["deleted_records"]) == (True, [0, 0.1], 1)
    assert [fault.path.name for fault in drive.faults] == ["record_8.json"]


def test_real_tub(samples):
    (drive,) = read_drives(samples / "donkey_tub")
    assert (len(drive), np.flatnonzero(drive.starts).tolist()) == (1000, [0])
    assert drive.angles[0] == pytest.approx(0.2986039775 * FULL_LOCK)


def test_records_that_the_autopilot_steered_are_left_out_and_counted(tmp_path):
    catalog = write_donkey(tmp_path, some_angles(6))
    lines = catalog.read_text().splitlines()
    for row, mode in ((2, "local"), (3, "local_angle")):
        lines[row] = lines[row].replace('"user"', f'"{mode}"')
    catalog.write_text("\n".join(lines))
    (drive,) = read_drives(tmp_path)
    assert [frame_index(path) for path in drive.frames] == [0, 1, 4, 5]
    assert drive.starts.tolist() == [True, False, True, False]
    assert drive.notes["autopilot_records"] == 2
    [warning] = drive.warnings
    assert "autopilot steered are left out (2)" in warning


def test_a_tub_of_the_autopilot_alone_is_refused_as_such(tmp_path):
    catalog = write_donkey(tmp_path, some_angles(3))
    catalog.write_text(catalog.read_text().replace('"user"', '"local"'))
    with pytest.raises(DataError, match=r"(?s)no usable frames.*autopilot"):
        read_drives(tmp_path)


def test_a_catalog_that_the_manifest_forgot_is_announced(tmp_path):
    write_donkey(tmp_path, some_angles(3))
    (tmp_path / "catalog_1.catalog").touch()
    assert "catalog_1.catalog" in read_drives(tmp_path)[0].warnings[0]
