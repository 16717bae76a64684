import shutil

import cv2
import numpy as np
import pytest

from roadsweep.depth import DepthTask
from roadsweep.depth.leaks import SIGNATURE_IMAGES, TrainingImages
from roadsweep.errors import DataError
from roadsweep.formats.images import read_image
from roadsweep.formats.kitti_raw import read_kitti
from roadsweep.training.command import quoted
from roadsweep.training.composition import composed
from tests.depth.opening import CAMERA, of_pairs, opened
from tests.formats import stereo_files as files
from tests.formats.stereo_files import BOTH_PROTOCOLS, save, wall

SIDES = "left", "right"


def test_copies_of_evaluation_images_are_refused(root, eval_root):
    shutil.copy(root / "left/a/5.png", eval_root / "image_2/000001_10.png")
    with pytest.raises(DataError, match=r"a/5.png is .*000001_10.png"):
        opened(root, eval_root=eval_root, **CAMERA)
    (eval_root / "image_2/000001_10.png").unlink()
    save(eval_root / "image_2/000001_10.jpg", cv2.resize(read_image(root / "left/a/5.png"), None, fx=2, fy=2))
    with pytest.raises(DataError, match=r"a/5.png is .*000001_10.jpg"):
        opened(root, eval_root=eval_root, **CAMERA).samples("train")


def test_a_test_list_from_a_training_drive_is_refused(tmp_path):
    pairs = read_kitti(files.write_kitti_raw(tmp_path), "eigen")
    listed = files.write_list(tmp_path / "list.txt", BOTH_PROTOCOLS, [2])
    with pytest.raises(DataError, match=f"both come from {BOTH_PROTOCOLS}"):
        of_pairs(pairs[:2], protocol="eigen", eval_root=tmp_path, eval_list=listed)


@pytest.mark.parametrize("copy", [shutil.copytree, files.enlarged_copy])
@pytest.mark.parametrize("length", [1, 16])
def test_a_validation_clip_that_copies_a_training_clip_is_refused(tmp_path, copy, length):
    root = files.write_stereo_folder(tmp_path, [("a", length), ("b", length + 1)])
    for side in SIDES:
        copy(root / side / "a", root / side / "again")
    with pytest.raises(DataError, match=rf"(?s)overlap the validation pairs in {length} image.*again/0\."):
        opened(root, check_geometry=False).counts()


def test_inspect_refuses_the_copy_too(root):
    for side in SIDES:
        shutil.copy(root / side / "a/3.png", root / side / "b/0.png")
    config = composed(["model=vgg_aspp", "data=stereo_folder", f"data.root={quoted(root)}"])
    (refusal,) = DepthTask().inspect(config["data"]).refusals
    assert f"{root}/left/a/3.png is {root}/left/b/0.png" in str(refusal)


def test_one_frame_in_two_clips_is_only_pointed_out(tmp_path):
    root = files.write_stereo_folder(tmp_path, [("a", 8), ("b", 4)])
    for side in SIDES:
        shutil.copy(root / side / "a/7.png", root / side / "b/0.png")
    data = opened(root)
    assert data.counts()["val"] == 4 and "1 of the 4 held-out images look the same" in data.warnings()[0]


@pytest.mark.parametrize(("clips", "warnings"), [([""] * 20, 0), (["a"] * 32 + ["b"] * 16, 1)])
def test_a_car_that_stands_is_not_refused(tmp_path, clips, warnings):
    rng = np.random.default_rng(0)
    for index, clip in enumerate(clips):
        for side, view in zip(SIDES, wall(0), strict=True):
            save(tmp_path / side / clip / f"{index}.png", view ^ rng.integers(0, 2, view.shape, np.uint8))
    data = opened(tmp_path, max_val_pairs=1)
    assert data.counts()["val"] == 1 and len(data.warnings()) == warnings


def test_the_signature_of_much_data_is_bounded_and_still_knows_a_copied_clip():
    sketches = np.random.default_rng(0).integers(0, 256, (10_000, 24, 32), np.uint8)
    signature = TrainingImages(sketches).signature()
    assert len(signature) == SIGNATURE_IMAGES
    assert len(TrainingImages(signature).copies_among(sketches[4000:4010], range(10))) == 4
