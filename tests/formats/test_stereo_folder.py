import pytest

from roadsweep.errors import DataError
from roadsweep.formats.stereo_folder import read_stereo_folder


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


def test_subfolders_are_clips_in_natural_order(tmp_path):
    names = ["b/10.png", "b/9.png", "a/day/1.JPG", "0.png", "b/._9.png", ".cache/1.png", "b/notes.txt"]
    touch(tmp_path, *(f"{side}/{name}" for side in ("left", "right") for name in names))
    assert [pair.name for pair in read_stereo_folder(tmp_path)] == ["clip/0", "a/day/1", "b/9", "b/10"]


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
