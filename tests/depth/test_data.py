import shutil

import numpy as np
import pytest

from roadsweep.depth import DepthTask
from roadsweep.errors import ConfigError, DataError
from roadsweep.formats.images import fit_image
from roadsweep.formats.kitti_raw import read_kitti
from roadsweep.formats.stereo_folder import read_stereo_folder
from roadsweep.migration import migrated_result
from tests.depth.opening import CAMERA, DEFAULTS, TRUE, from_config, of_pairs, opened, score
from tests.formats import stereo_files as files
from tests.formats.stereo_files import BOTH_PROTOCOLS, DISPARITY, EIGEN_TEST, cut_short, save, wall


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
    with pytest.raises(DataError, match=r"(?s)right/a/1.png: .*missing.*no partner.*a/2.png: .*100×64.* 160×64"):
        opened(root)
    data = opened(root, skip_damaged=True)
    assert data.counts()["train"] == 7 and "2 of the 10 pairs are left out" in data.warnings()[0]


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


def test_validation_with_nothing_to_match_is_not_told_to_skip_damage(root):
    for side in "left", "right":
        save(root / side / "b/0.png", np.zeros((64, 160, 3), np.uint8))
    with pytest.raises(DataError, match=r"(?s)None of the validation pairs.*b/0.png: no pixel matches.*val_fraction"):
        opened(root).counts()


def test_one_swapped_clip_is_refused_unless_the_check_is_off(root):
    (root / "left/b").rename(root / "b")
    (root / "right/b").rename(root / "left/b")
    (root / "b").rename(root / "right/b")
    with pytest.raises(DataError, match=r"(?s)^In b, left and right are swapped.*check_geometry=false"):
        opened(root)
    assert "swapped" in opened(root, check_geometry=False).warnings()[0]


def test_the_identity_survives_copying_but_not_a_change(root, tmp_path):
    copy = shutil.copytree(root, tmp_path / "copy")
    assert opened(copy).identity() == opened(root).identity()
    save(copy / "left/a/0.png", wall(0)[0] // 16 * 16)
    assert opened(copy).identity()["fingerprint"] != opened(root).identity()["fingerprint"]


@pytest.mark.parametrize("name", ["*_02/data/*0.png", "velodyne_points/data/*2.bin", "../../*/image_2/*0_10.png"])
def test_the_content_shows_a_file_replaced_by_another_of_its_size(tmp_path, name):
    drive = files.write_kitti_raw(tmp_path) / "2011_09_26" / BOTH_PROTOCOLS
    settings = {"eval_root": files.write_kitti2015(tmp_path / "scenes"), **CAMERA}
    before = of_pairs(read_kitti(tmp_path), **settings).identity()
    (path,) = drive.glob(name)
    path.write_bytes(path.read_bytes()[:-1] + b"x")
    after = of_pairs(read_kitti(tmp_path), **settings).identity()
    assert after["fingerprint"] == before["fingerprint"] and after["content"] != before["content"]


def test_what_is_left_out_reaches_the_warnings_and_a_plain_list_will_do(tmp_path, eval_root):
    pairs = read_kitti(files.write_kitti_raw(tmp_path / "raw", [BOTH_PROTOCOLS, files.KITTI2015_TEST]))
    for name in "000000_11.png", "000007_10.png":
        save(eval_root / "image_2" / name, wall(7)[0])
    drives, images = of_pairs(pairs, eval_root=eval_root, **CAMERA).warnings()
    assert files.KITTI2015_TEST in drives and "left out: 000007_10.png. " in images
    assert of_pairs(list(pairs)).warnings() == []


def test_the_comparability_key_is_that_of_format_1_until_the_scenes_get_a_camera():
    settings, description = DEFAULTS | CAMERA, {"validation_reference": "laser scans"}
    record = {"config": {"data": settings}, "task": "depth", "data": description, "metrics": {}}
    stored = migrated_result(record, 1)["comparability"]
    assert DepthTask().comparability_key(settings, description) == stored
    assert DepthTask().comparability_key(settings | {"eval_focal_px": 9}, description) != stored


@pytest.mark.parametrize(
    "settings",
    [
        {"focal_px": 700},
        {"focal_px": 700, "baseline_m": -1},
        {"eval_focal_px": 700},
        {"eval_focal_px": 700, "eval_baseline_m": 1},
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
    assert (data.pair_warnings(), len(data.evaluation.scenes)) == ([], 22)
    assert [len(data.train_indices), len(data.validation.indices)] == [436, 51]
    assert data.counts()["test"] == 22
    (warning,) = data.warnings()  # KITTI's road benchmark took two of its frames from the held-out drive
    assert "2 of the 51 held-out images" in warning
    with pytest.raises(DataError, match=r"In flow, .*, road_train, left and right are swapped"):
        of_pairs(read_stereo_folder(samples / "stereo_pairs", left="right", right="left"))
