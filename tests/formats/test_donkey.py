import numpy as np
import pytest

from roadsweep.errors import DataError
from roadsweep.formats import read_drives
from tests.formats.recordings import FULL_LOCK, frame_index, some_angles, write_donkey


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


@pytest.mark.parametrize("format", [None, "donkey", "udacity"])
def test_a_version_1_tub_is_named_with_its_converter(tmp_path, format):
    for name in ("meta.json", "record_1.json"):
        (tmp_path / name).write_text("{}")
    with pytest.raises(DataError, match=r"v1 tub.*convert_to_tub_v2\.py"):
        read_drives(tmp_path, format)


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
