import pytest
from hypothesis import given
from hypothesis import strategies as st

from roadsweep.cli.inspect import recognise
from roadsweep.errors import ConfigError, DataError
from roadsweep.formats.recognition import find_recordings
from roadsweep.formats.stereo_folder import holds_mixed_pairs, read_stereo_folder


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


def test_subfolders_are_clips_in_natural_order(tmp_path):
    names = ["b/10.png", "b/9.png", "a/day/1.JPG", "0.png", "b/._9.png", ".cache/1.png", "b/notes.txt"]
    touch(tmp_path, *(f"{side}/{name}" for side in ("left", "right") for name in names))
    assert [pair.name for pair in read_stereo_folder(tmp_path)] == ["clip/0", "a/day/1", "b/9", "b/10"]


def test_clock_readings_without_trailing_zeros_keep_their_order(tmp_path):
    times = ["7.05", "7.25", "7.5", "7.75", "8.125"]
    touch(tmp_path, *(f"{side}/{time}.png" for side in ("left", "right") for time in times))
    assert [pair.left.stem for pair in read_stereo_folder(tmp_path)] == times


def test_partners_may_differ_in_suffix_and_in_naming_their_side(tmp_path):
    touch(tmp_path, "L/7_leftImg8bit.png", "R/7_rightImg8bit.jpg")
    (pair,) = read_stereo_folder(tmp_path, "L", "R")
    assert (pair.left.name, pair.right.name) == ("7_leftImg8bit.png", "7_rightImg8bit.jpg")


def test_a_lone_image_never_shifts_the_other_pairs(tmp_path):
    touch(tmp_path, "left/1.png", "left/2.png", "right/2.png", "right/3.png")
    found = [(pair.left.stem, pair.right.stem, pair.right.exists()) for pair in read_stereo_folder(tmp_path)]
    assert found == [("1", "1", False), ("2", "2", True), ("3", "3", True)]


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["left/1.png"], "right is not a folder.*data.source.right"),
        (["left/1.png", "right/a.png"], "None of the 1 images"),
        (["left/1.png", "left/1.jpg", "right/1.png"], "same partner"),
    ],
)
def test_folders_that_do_not_pair_up_are_explained(tmp_path, names, message):
    touch(tmp_path, *names)
    with pytest.raises(DataError, match=message):
        read_stereo_folder(tmp_path)


@given(
    st.sampled_from(["cam{}{}", "{}_{}", "roll_{}{}", "REAL{1}{0}"]),
    st.sampled_from(["LR", "lr"]),
    st.sets(st.integers(0, 120), min_size=1, max_size=6),
)
def test_partners_may_differ_by_one_letter(tmp_path_factory, pattern, letters, numbers):
    root = tmp_path_factory.mktemp("letters")
    names = [[f"{pattern.format(letter, number)}.png" for letter in letters] for number in sorted(numbers)]
    for left, right in names:
        touch(root, f"left/{left}", f"right/{right}")
    assert [[pair.left.name, pair.right.name] for pair in read_stereo_folder(root)] == names


def test_other_marks_of_the_side_are_never_guessed(tmp_path):
    touch(tmp_path, "left/cam0/cam0_10.png", "right/cam1/cam1_10.png")
    with pytest.raises(DataError, match=r"like cam0/cam0_10.png and cam1/cam1_10.png.*\+data\.source\.marks="):
        read_stereo_folder(tmp_path)
    (pair,) = read_stereo_folder(tmp_path, marks=["cam0", "cam1"])
    assert pair.right == tmp_path / "right/cam1/cam1_10.png"
    with pytest.raises(ConfigError, match=r"data\.source\.marks"):
        read_stereo_folder(tmp_path, marks="LR")


@pytest.mark.parametrize("place", ["", "training/", "a/b/c/"])
@pytest.mark.parametrize("sides", [("Left", "RIGHT"), ("image_2", "image_3")])
def test_what_is_recognised_is_read(tmp_path, place, sides):
    touch(tmp_path, *(f"{place}{side}/0.png" for side in sides))
    assert [recording.format for recording in find_recordings(tmp_path)] == ["stereo_folder"]
    pairs = read_stereo_folder(tmp_path)
    assert ([pair.right for pair in pairs], pairs.left_out) == ([tmp_path / f"{place}{sides[1]}/0.png"], [])


def test_each_recording_below_the_root_is_a_clip_with_its_own_calibration(tmp_path):
    touch(tmp_path, *(f"day{day}/{side}/0.png" for day in (9, 10) for side in ("left", "right")))
    touch(tmp_path, "calib_cam_to_cam.txt", "day10/calib_cam_to_cam.txt")
    found = [(pair.clip, pair.calibration.parent) for pair in read_stereo_folder(tmp_path)]
    assert found == [("day9", tmp_path), ("day10", tmp_path / "day10")]


def test_images_that_are_left_out_are_named(tmp_path):
    touch(tmp_path, "left/0.png", "right/0.png", "left/1.tif", "more/left/0.png", "more/right/0.png", "notes/a.txt")
    folders, kinds = read_stereo_folder(tmp_path).left_out
    assert f"images in {tmp_path / 'more'} are left out" in folders and "move each clip" in folders
    assert "left/1.tif. Save them as PNG" in kinds


@pytest.mark.parametrize("pattern", ["{side}{n:02}.jpg", "{n}_{side}.png", "run/img{S}{n}.png"])
def test_both_sides_may_share_a_folder(tmp_path, pattern):
    names = [[pattern.format(side=side, S=side[0].upper(), n=n) for side in ("left", "right")] for n in range(7, 13)]
    touch(tmp_path, *(name for pair in names for name in pair), "board.png")
    assert recognise(tmp_path) == "stereo_folder"
    for lost in names[1][0], names[2][1]:  # their pairs stay, to be reported as damage
        (tmp_path / lost).unlink()
    pairs = read_stereo_folder(tmp_path)
    assert [[str(view.relative_to(tmp_path)) for view in (pair.left, pair.right)] for pair in pairs] == names
    assert pairs.left_out[0].endswith(f"left out: {tmp_path / 'board.png'}.")


def test_the_simulators_three_cameras_are_no_stereo_pairs(tmp_path):
    touch(tmp_path, *(f"{camera}_{n}.jpg" for camera in ("left", "right", "center") for n in range(3)))
    assert not holds_mixed_pairs(tmp_path)


@pytest.mark.parametrize("pattern", ["{split}/{side}/0.png", "{side}/{split}/town/0.png", "{split}/run0/{side}0.png"])
def test_the_users_own_splits_are_kept_apart(tmp_path, pattern):
    splits = ("Train", "val", "test")
    touch(tmp_path, *(pattern.format(split=split, side=side) for split in splits for side in ("left", "right")))
    pairs = read_stereo_folder(tmp_path)
    assert [(pair.clip.split("/")[0], pair.held_out) for pair in pairs] == [("Train", False), ("val", True)]
    assert "kept for testing" in pairs.left_out[0]
    assert [pair.held_out for pair in read_stereo_folder(tmp_path, pool=True)] == [False] * 3
