import shutil

import cv2
import numpy as np
import pytest
from omegaconf import OmegaConf

from roadsweep.depth.data import StereoData
from roadsweep.errors import ConfigError, DataError
from roadsweep.formats.images import fit_image, read_image
from roadsweep.formats.kitti_raw import read_kitti
from roadsweep.formats.stereo_folder import read_stereo_folder
from roadsweep.runs.targets import build, shipped_configs
from roadsweep.training.composition import composed
from tests.formats import stereo_files as files
from tests.formats.stereo_files import BOTH_PROTOCOLS, DISPARITY, EIGEN_TEST, cut_short, save, wall

DEFAULTS = OmegaConf.to_container(OmegaConf.load(shipped_configs() / "data/base_stereo.yaml"))
del DEFAULTS["_target_"]
CAMERA = {"focal_px": files.FOCAL_PX, "baseline_m": files.BASELINE_M}
TRUE = np.full((32, 64), DISPARITY, np.float32)


def of_pairs(pairs, **settings):
    return StereoData(pairs, **DEFAULTS | {"height": 32, "width": 64} | settings)


def opened(root, **settings):
    return of_pairs(read_stereo_folder(root), **settings)


def score(scene, predicted):
    [scores] = scene.scores([predicted])
    return scores


def from_config(name, *overrides):
    return build(composed(["model=vgg_aspp", f"data={name}", *overrides]), "data")


@pytest.fixture
def root(tmp_path):
    return files.write_stereo_folder(tmp_path / "pairs")


@pytest.fixture
def eval_root(tmp_path):
    return files.write_kitti2015(tmp_path / "evaluation")


def test_samples_hold_the_right_images(root):
    data = from_config("stereo_folder", f"data.root={root}", "data.height=32", "data.width=64")
    train, val = data.samples("train"), data.samples("val")
    assert data.counts() == {"train": 9, "val": 1, "test": 0}
    assert [len(data.samples(split)) for split in ("train+val", "test")] == [10, 0]
    np.testing.assert_array_equal(train.frames[train.rows[3]], [fit_image(view, 32, 64) for view in wall(3)])
    np.testing.assert_array_equal(val.frames[val.rows[0]], [fit_image(wall(9)[0], 32, 64)])
    assert (data.warnings(), data.describe()["validation_clips"]) == ([], ["b"])
    assert "camera" not in data.describe()


def test_matching_gives_the_validation_reference_the_hints_and_the_baseline(root):
    data = opened(root, hints=True)
    hints, (scene,) = data.samples("train").columns["hints"], data.scenes("val")
    assert (hints.shape, hints.dtype) == ((9, 2, 32, 64), np.float16)
    assert np.median(hints) == pytest.approx(DISPARITY, rel=0.01)
    assert (scene.name, data.validation.reference) == ("b/0", "semi-global matching")
    assert score(scene, TRUE / 2)["abs_rel"] == pytest.approx(1, abs=0.02)
    np.testing.assert_allclose(data.row_baseline(), TRUE[:, 0], rtol=0.01)


def test_the_baseline_ignores_validation_pairs(tmp_path):
    root = files.write_stereo_folder(tmp_path, [("", 2)])
    save(root / "right/1.png", wall(1, shift=24)[1])
    np.testing.assert_allclose(opened(root).row_baseline(), TRUE[:, 0], rtol=0.01)


def test_only_some_held_out_pairs_are_scored(tmp_path):
    data = opened(files.write_stereo_folder(tmp_path, [("a", 8), ("b", 4)]), max_val_pairs=2)
    assert [scene.name for scene in data.scenes("val")] == ["b/0", "b/2"]
    assert [len(data.samples(split)) for split in ("train", "train+val")] == [8, 12]


def test_test_scenes_are_scored_with_the_given_camera(root, eval_root):
    first, second = opened(root, eval_root=eval_root, **CAMERA).scenes("test")
    assert score(first, TRUE / 2)["rms"] == pytest.approx(files.WALL_M)
    assert score(second, TRUE)["abs_rel"] == pytest.approx(1 / 8)
    np.testing.assert_allclose(first.reference(32, 64), TRUE)


def test_an_unknown_camera_is_refused_up_front_and_kittis_is_known_by_its_width(root, eval_root, tmp_path):
    with pytest.raises(DataError, match=r"camera of .*000000_10.png is unknown.*data\.focal_px"):
        opened(root, eval_root=eval_root)
    kitti = files.write_kitti2015(tmp_path / "kitti", 1, width=1242)
    assert opened(root, eval_root=kitti).evaluation.scenes[0].camera.focal_baseline(1242) == pytest.approx(
        721.5377 * 0.54
    )
    assert "stands for both" in opened(root, eval_root=kitti, **CAMERA).warnings()[0]


def test_kitti_validates_against_laser_scans_and_tests_by_eigen(tmp_path):
    files.write_kitti_raw(tmp_path, [BOTH_PROTOCOLS, EIGEN_TEST])
    files.write_list(tmp_path / "eigen_test_files.txt", EIGEN_TEST, [0, 2])
    data = from_config("kitti", f"data.root={tmp_path}", f"data.eval_root={tmp_path}", "data.protocol=eigen")
    assert data.counts() == {"train": 2, "val": 1, "test": 2}
    assert data.describe()["validation_reference"] == "laser scans"
    assert data.describe()["camera"] == pytest.approx({"focal": 0.625, "baseline_m": 0.8})
    for scene in data.scenes("val") + data.scenes("test"):
        assert score(scene, TRUE / 2)["rms"] == pytest.approx(files.WALL_M)
        assert np.unique(scene.reference(8, 16)) == pytest.approx([0, DISPARITY])


def test_kitti_without_scans_falls_back_on_matching_in_metres(tmp_path):
    data = of_pairs(read_kitti(files.write_kitti_raw(tmp_path, scans=False)))
    assert data.validation.reference == "semi-global matching"
    assert score(data.scenes("val")[0], TRUE / 2)["rms"] == pytest.approx(files.WALL_M, rel=0.02)


def test_listed_test_frames_that_are_missing_need_skip_damaged(root, tmp_path):
    raw = files.write_kitti_raw(tmp_path / "raw", [EIGEN_TEST])
    next(raw.rglob("0000000001.bin")).unlink()
    eigen = {"protocol": "eigen", "eval_root": raw, "eval_list": files.write_list(raw / "l", EIGEN_TEST, [0, 1, 7])}
    with pytest.raises(DataError, match=r"(?s)2 faults.*01\.bin.*07\.png.*skip_damaged"):
        opened(root, **eigen)
    data = opened(root, skip_damaged=True, **eigen)
    assert data.counts()["test"] == 1
    assert "Only 1 of the 3 test scenes" in " ".join(data.warnings())


def test_missing_and_mismatched_partners_are_listed_together(root):
    (root / "right/a/1.png").unlink()
    save(root / "right/a/2.png", wall(2)[1][:, :100])
    with pytest.raises(DataError, match=r"(?s)right/a/1.png: .*missing.*a/2.png: its size is 100×64.* is 160×64"):
        opened(root)
    assert opened(root, skip_damaged=True).counts()["train"] == 7


def test_damage_that_only_decoding_shows_stops_training_or_is_skipped(root, eval_root):
    files.write_kitti2015(eval_root, scenes=3)
    for path in root / "right/a/4.png", eval_root / "image_2/000000_10.png", eval_root / "disp_noc_0/000001_10.png":
        cut_short(path)
    strict = opened(root, eval_root=eval_root, **CAMERA)
    for _ in range(2):  # the trials of a sweep share it
        with pytest.raises(DataError, match="3 faults"):
            strict.samples("train")
    assert "Only 1 of the 3" in opened(root, eval_root=eval_root, skip_damaged=True, **CAMERA).warnings()[0]
    data = opened(root, eval_root=eval_root, skip_damaged=True, hints=True, **CAMERA)
    train, test = data.samples("train"), data.samples("test")
    assert (data.describe()["skipped"], len(train), len(train.columns["hints"])) == (3, 8, 8)
    assert [scene.name for scene in data.scenes("test")] == ["000002_10"]
    np.testing.assert_array_equal(test.frames[test.rows[0, 0]], fit_image(wall(1002)[0], 32, 64))


def test_one_swapped_clip_is_refused_unless_the_check_is_off(root):
    (root / "left/b").rename(root / "b")
    (root / "right/b").rename(root / "left/b")
    (root / "b").rename(root / "right/b")
    with pytest.raises(DataError, match=r"(?s)^In b, left and right are swapped.*check_geometry=false"):
        opened(root)
    assert "swapped" in opened(root, check_geometry=False).warnings()[0]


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


def test_the_fingerprint_survives_copying_but_not_a_change(root, tmp_path):
    copy = shutil.copytree(root, tmp_path / "copy")
    assert opened(copy).fingerprint == opened(root).fingerprint
    save(copy / "left/a/0.png", wall(0)[0] // 16 * 16)
    assert opened(copy).fingerprint != opened(root).fingerprint


@pytest.mark.parametrize(
    "settings",
    [
        {"focal_px": 700},
        {"focal_px": 700, "baseline_m": -1},
        {"eval_list": "list.txt"},
        {"eval_root": "x", "protocol": None},
        {"protocol": "garg"},
        {"laser_crop": "all"},
        {"val_fraction": 0},
        {"max_val_pairs": 0},
    ],
)
def test_settings_that_make_no_sense_are_refused(settings):
    with pytest.raises(ConfigError, match=rf"data\.{next(iter(settings))}"):
        of_pairs([], **settings)


def test_the_synthetic_data_brings_its_camera_and_test_scenes():
    data = from_config("synthetic_stereo", "data.source.pairs=4")
    assert (data.counts(), data.warnings()) == ({"train": 3, "val": 1, "test": 12}, [])
    assert data.describe()["synthetic"] and data.describe()["camera"] == {"focal": 0.6, "baseline_m": 1}
    scene = data.scenes("test")[0]
    assert score(scene, scene.reference(128, 384))["abs_rel"] < 1e-6


def test_real_pairs_pass_and_are_caught_when_swapped(samples):
    data = opened(samples / "stereo_pairs", eval_root=samples / "kitti2015")
    assert (data.camera_warnings(), len(data.evaluation.scenes)) == ([], 22)
    assert [len(data.train_indices), len(data.validation.indices)] == [436, 51]
    with pytest.raises(DataError, match=r"In flow, .*, road_train, left and right are swapped"):
        of_pairs(read_stereo_folder(samples / "stereo_pairs", left="right", right="left"))
