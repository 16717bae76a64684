import pytest

from roadsweep.errors import ConfigError, DataError
from roadsweep.formats.kitti_raw import EVALUATION_DRIVES, TRAINING_DRIVES, read_kitti, read_pair_list
from tests.formats.stereo_files import (
    BOTH_PROTOCOLS,
    EIGEN_TEST,
    KITTI2015_TEST,
    list_line,
    write_kitti_raw,
    write_list,
)


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return write_kitti_raw(tmp_path_factory.mktemp("raw"), (BOTH_PROTOCOLS, EIGEN_TEST, KITTI2015_TEST))


@pytest.mark.parametrize(
    ("protocol", "others"),
    [("kitti2015", {EIGEN_TEST}), ("eigen", {KITTI2015_TEST}), (None, {EIGEN_TEST, KITTI2015_TEST})],
)
def test_discovery_takes_only_the_drives_that_the_protocol_allows(root, protocol, others):
    pairs = read_kitti(root, protocol)
    assert {pair.clip for pair in pairs} == {BOTH_PROTOCOLS, *others}
    assert all(path.is_file() for pair in pairs for path in (pair.left, pair.right, pair.calibration, pair.scan))


@pytest.mark.parametrize("suffix", [".png", ".jpg"])
def test_a_list_of_jpegs_finds_either_kind_of_file(tmp_path, suffix):
    write_kitti_raw(tmp_path, suffix=suffix, scans=False)
    pairs = read_kitti(tmp_path, pair_list=write_list(tmp_path / "list.txt", BOTH_PROTOCOLS, [2, 0, 2]))
    assert [(pair.right.name, pair.scan) for pair in pairs] == [(f"{n:010}{suffix}", None) for n in (0, 2)]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff# mine\r\n\r\n  " + list_line(BOTH_PROTOCOLS, 1).replace(" ", "\t") + " \r\n",
        list_line(BOTH_PROTOCOLS, 1).replace("2011_09_26/", "D:/my data/2011_09_26/").replace("/", "\\"),
        f"2011_09_26/{BOTH_PROTOCOLS} 1 l\n2011_09_26/{BOTH_PROTOCOLS} 0000000001 r\n",
    ],
)
def test_lists_as_people_have_them(root, tmp_path, text):
    (tmp_path / "list.txt").write_bytes(text.encode())
    assert read_pair_list(root, tmp_path / "list.txt") == [read_kitti(root)[1]]


@pytest.mark.parametrize(
    "line",
    [
        " ".join(reversed(list_line(BOTH_PROTOCOLS, 1).split())),
        list_line(BOTH_PROTOCOLS, 1).replace("01.jpg", "02.jpg", 1),
        list_line(BOTH_PROTOCOLS, 1)[:90],
        list_line(BOTH_PROTOCOLS, 1) + list_line(BOTH_PROTOCOLS, 2),
        list_line(BOTH_PROTOCOLS, 1) + " " + list_line(BOTH_PROTOCOLS, 2),
    ],
    ids=["swapped", "two moments", "cut short", "spliced", "two on a line"],
)
def test_a_line_that_is_no_pair_is_named(root, tmp_path, line):
    (tmp_path / "list.txt").write_text(f"{list_line(BOTH_PROTOCOLS, 0)}\n{line}\n")
    with pytest.raises(DataError, match=r"list\.txt, line 2"):
        read_pair_list(root, tmp_path / "list.txt")


@pytest.mark.parametrize(("protocol", "drive"), [("eigen", EIGEN_TEST), ("kitti2015", KITTI2015_TEST)])
def test_a_list_that_overlaps_the_evaluation_scenes_is_refused(root, tmp_path, protocol, drive):
    with pytest.raises(DataError, match=f"overlaps.*{drive}"):
        read_kitti(root, protocol, write_list(tmp_path / "list.txt", drive, [0]))


def test_wrong_folders_and_protocols_are_explained(tmp_path):
    with pytest.raises(DataError, match="data=stereo_folder"):
        read_kitti(tmp_path)
    with pytest.raises(DataError, match="trains on none of the 1 drives"):
        read_kitti(write_kitti_raw(tmp_path, [EIGEN_TEST], frames=1), "eigen")
    with pytest.raises(ConfigError, match="kitti2015, eigen"):
        read_kitti(tmp_path, "garg")


def test_the_drive_names_agree_with_the_published_lists(samples):
    raw = samples / "kitti_raw"
    for protocol in ("kitti2015", "eigen"):
        assert TRAINING_DRIVES[protocol] == set((raw / f"{protocol}_training_drives.txt").read_text().split())
        assert len(TRAINING_DRIVES[protocol]) + len(EVALUATION_DRIVES[protocol]) == 61
    test = read_pair_list(raw, raw / "eigen_test_files.txt")
    assert (len(test), {pair.clip for pair in test}) == (697, EVALUATION_DRIVES["eigen"])
    with pytest.raises(DataError, match="overlaps"):
        read_kitti(raw, "eigen", raw / "kitti_train_files.txt")


def test_drives_that_are_left_out_are_named_with_how_to_keep_them(root, tmp_path):
    (sentence,) = read_kitti(root).left_out
    assert f": {KITTI2015_TEST}. To keep them, set data.protocol=null" in sentence
    assert read_kitti(root, None).left_out == []
    (sentence,) = read_kitti(root, pair_list=write_list(tmp_path / "list.txt", EIGEN_TEST, [0])).left_out
    assert f"does not name them: {BOTH_PROTOCOLS}, {KITTI2015_TEST}." in sentence


def test_renamed_drives_and_scans_without_calibration_are_named(tmp_path):
    day = write_kitti_raw(tmp_path, [BOTH_PROTOCOLS, EIGEN_TEST], frames=1) / "2011_09_26"
    (day / EIGEN_TEST).rename(day / "second")
    (day / "calib_cam_to_cam.txt").unlink()
    renamed, scans = read_kitti(tmp_path).left_out
    assert f"left out: {day / 'second'}." in renamed and f"scans of {BOTH_PROTOCOLS} are not used" in scans


@pytest.mark.parametrize("given", [".", "download/2011_09_26", f"download/2011_09_26/{BOTH_PROTOCOLS}"])
def test_a_day_a_drive_or_a_folder_further_up_gives_the_same_pairs(tmp_path, given):
    root = write_kitti_raw(tmp_path / "download", frames=2)
    pairs = read_kitti(tmp_path / given)
    assert (pairs, pairs.left_out) == (read_kitti(root), [])
