import shutil

import cv2
import numpy as np
import onnxruntime
import pytest

import roadsweep
from benchmarks.distorted_pairs import write_storage
from roadsweep.cli.inspect import inspect_data
from roadsweep.errors import ConfigError, DataError
from roadsweep.formats.images import read_image
from roadsweep.formats.stereo_video import read_stereo_video
from roadsweep.inference.export import export
from roadsweep.inference.predict import predict
from roadsweep.migration import migrated_config
from roadsweep.runs.settings import differences
from roadsweep.training.composition import composed
from tests.depth.opening import CAMERA, TRUE, from_config, of_pairs, opened, score
from tests.formats import rigs
from tests.formats import stereo_files as files
from tests.formats.rigs import RIG, write_calibration
from tests.inference.conftest import QUICK

SCENE_CAMERA = {f"eval_{key}": value for key, value in CAMERA.items()}


@pytest.fixture(scope="module")
def raw(tmp_path_factory):
    return rigs.write_raw_folder(tmp_path_factory.mktemp("rig"))[0]


def calibrated(raw, **settings):
    return opened(raw, **{"calibration": raw / "stereo.yml"} | settings)


def metres(data, disparity):
    camera = data.describe()["camera"]
    return camera["focal"] * camera["baseline_m"] / np.median(disparity[disparity > 0].astype(float))


def test_hints_validation_and_frames_are_of_the_rectified_and_cropped_views(raw):
    data = calibrated(raw, hints=True, crop_bottom=0.5)
    train, (scene,) = data.samples("train"), data.scenes("val")
    for disparity in train.columns["hints"], scene.truth(), data.row_baseline():
        assert metres(data, disparity) == pytest.approx(rigs.WALL_M, rel=0.03)
    assert scene.truth().shape[0] / scene.truth().shape[1] == pytest.approx(0.2, abs=0.01)
    for frame, ideal in zip(train.frames[train.rows[1]], files.wall(1), strict=True):
        expected = cv2.resize(ideal[: files.HEIGHT // 2], (64, 32), interpolation=cv2.INTER_AREA)
        assert np.corrcoef(frame.ravel(), expected.ravel())[0, 1] > 0.8
    assert data.warnings() == []


def test_each_rig_has_its_own_identity_and_cache_entries(raw, tmp_path):
    other = write_calibration(tmp_path / "other.yml", D1=np.zeros((1, 5)))
    settings = [{}, {"crop_top": 0.2}, {"crop_bottom": 0.2}, {"calibration": other}, {"calibration": None}]
    opened_ones = [calibrated(raw, hints=True, check_geometry=False, **each) for each in settings]
    assert len({data.identity()["fingerprint"] for data in opened_ones}) == len(settings)
    assert len({data.samples("train").frames.tobytes() for data in opened_ones}) == len(settings)
    assert len({data.samples("train").columns["hints"].tobytes() for data in opened_ones}) == len(settings)
    assert calibrated(raw, calibration=write_calibration(tmp_path / "same.xml")).identity() == opened_ones[0].identity()


def test_a_run_without_a_rig_stores_nothing_of_one(root):
    config = composed(["model=vgg_aspp", "data=stereo_folder", f"data.root={root}"])
    assert not config["data"].keys() & {"calibration", "crop_top", "crop_bottom"}
    assert opened(root).preprocessing() == {"height": 32, "width": 64} and "rig" not in opened(root).describe()
    format_1 = migrated_config(config | {"task_name": "depth"})
    assert format_1["data"]["source"]["pool"] and not differences(format_1, config)
    for override in "data.crop_top=1", "data.crop_bottom=-0.1", "data.crop_top=null", "data.baseline_m=0":
        with pytest.raises(ConfigError, match=override.partition("=")[0]):
            from_config("stereo_folder", f"data.root={root}", override)


def test_unrectified_pairs_are_pointed_to_the_setting_and_other_shapes_refused(raw, tmp_path):
    with pytest.raises(DataError, match=r"not rectified.*data\.calibration"):
        opened(files.write_stereo_folder(tmp_path / "bent", rise=4))
    mixed = files.write_stereo_folder(shutil.copytree(raw, tmp_path / "mixed"), [("c", 1)])
    with pytest.raises(DataError, match="cannot fit both"):
        calibrated(mixed)


@pytest.mark.parametrize("unit_m", [0.001, 0.01, 0.025])
def test_a_baseline_in_another_unit_never_passes_for_metres(raw, tmp_path, eval_root, unit_m):
    file = write_calibration(tmp_path / "a.yml", T=RIG.calibration()["T"] / unit_m)
    data = calibrated(raw, calibration=file)
    assert "camera" not in data.describe() and "add data.baseline_m" in data.warnings()[0]
    with pytest.raises(DataError, match="baseline is unknown"):
        calibrated(raw, calibration=file, eval_root=eval_root, **SCENE_CAMERA)
    data = calibrated(raw, calibration=file, baseline_m=RIG.baseline_m)
    assert metres(data, data.row_baseline()) == pytest.approx(rigs.WALL_M, rel=0.03)
    with pytest.raises(ConfigError, match=r"Leave out data\.focal_px"):
        calibrated(raw, calibration=file, **CAMERA)


def test_maps_without_q_take_the_camera_of_their_whole_images(raw, tmp_path):
    maps, matrices = rigs.opencv_rectification()
    file = write_storage(tmp_path / "maps.xml", dict(zip(("map1x", "map1y", "map2x", "map2y"), maps, strict=True)))
    assert "without Q" in calibrated(raw, calibration=file).warnings()[0]
    data = calibrated(raw, calibration=file, focal_px=float(matrices["P1"][0, 0]), baseline_m=RIG.baseline_m)
    assert metres(data, data.row_baseline()) == pytest.approx(rigs.WALL_M, rel=0.03)


def test_another_cameras_scenes_are_whole_and_predictions_are_converted_to_its_baseline(raw, root, eval_root):
    other_lens = SCENE_CAMERA | {"eval_focal_px": 150}
    data = calibrated(raw, eval_root=eval_root, crop_bottom=0.25, **other_lens)
    rectified = opened(root, eval_root=eval_root, focal_px=100, baseline_m=RIG.baseline_m, **other_lens)
    np.testing.assert_array_equal(data.samples("test").frames, rectified.samples("test").frames)
    for each in data, rectified:
        assert score(each.scenes("test")[0], TRUE / 2)["abs_rel"] == pytest.approx(0, abs=1e-6)  # half the baseline
        assert "multiplied by 2" in each.warnings()[0]
    same_rig = opened(root, eval_root=eval_root, focal_px=100, baseline_m=1.97 * RIG.baseline_m, **other_lens)
    assert score(same_rig.scenes("test")[0], TRUE)["abs_rel"] == pytest.approx(0, abs=1e-6)


def test_the_same_cameras_scenes_are_seen_cropped_and_scored_whole(root, eval_root):
    slope = np.linspace(4, 20, files.HEIGHT, dtype=np.float32)[:, None].repeat(files.WIDTH, 1)
    slope[:16] = 0  # no ground truth in the sky
    files.save(eval_root / "disp_noc_0/000000_10.png", (256 * slope).astype(np.uint16))
    data = opened(root, eval_root=eval_root, crop_top=0.25, **CAMERA)
    samples, scene = data.samples("test"), data.scenes("test")[0]
    expected = cv2.resize(files.wall(1000)[0][16:], (64, 32), interpolation=cv2.INTER_AREA)
    np.testing.assert_array_equal(samples.frames[samples.rows[0, 0]], expected)
    assert score(scene, slope[16:] / files.WIDTH)["abs_rel"] < 1e-3 and "same crop" in data.warnings()[0]


def test_a_val_folder_is_the_validation_split_and_a_test_folder_is_never_trained_on(tmp_path):
    root = files.write_stereo_folder(tmp_path, [("train", 2), ("val", 3), ("test", 1)])
    data = opened(root)
    assert [len(data.samples(split)) for split in ("train", "val", "train+val")] == [2, 3, 5]
    with pytest.raises(ConfigError, match="pool=true"):
        opened(root, folds=2)


def test_a_video_gives_what_its_frames_give_as_files(tmp_path, eval_root):
    video = rigs.write_video(tmp_path / "zed.avi", [np.hstack(files.wall(seed)) for seed in range(4)])
    settings = {"hints": True, "eval_root": eval_root, **CAMERA}
    filmed = of_pairs(read_stereo_video(video), **settings)
    stored = opened(files.write_stereo_folder(tmp_path / "pairs", [("a", 4)]), **settings)
    np.testing.assert_array_equal(filmed.samples("train").frames, stored.samples("train").frames)
    np.testing.assert_array_equal(filmed.samples("train").columns["hints"], stored.samples("train").columns["hints"])
    assert len(np.unique(filmed.images.digests(), axis=0)) == 8


def test_inspect_shows_the_rectified_views(raw, tmp_path, capsys):
    inspect_data(raw, [f"data.calibration={raw / 'stereo.yml'}", "data.crop_top=0.25"], tmp_path)
    printed = capsys.readouterr().out
    assert all(words in printed for words in ("rectified, without their empty borders", "cropped to", "0.400 m"))


@pytest.fixture(scope="module")
def filmed_run(tmp_path_factory, scenes):
    """Trained on a side-by-side video of raw frames. Its calibration file has been moved."""
    folder = tmp_path_factory.mktemp("filmed")
    video = rigs.write_video(folder / "zed.mkv", [np.hstack(rigs.raw_wall(seed)) for seed in range(3)])
    file = write_calibration(folder / "stereo.yml")
    rig = ["data=stereo_video", f"data.root={video}", f"data.calibration={file}", "data.crop_bottom=0.2"]
    test = [f"data.eval_root={scenes}", *(f"+data.{key}={value}" for key, value in SCENE_CAMERA.items())]
    model = ["model=vgg_aspp", "data.height=32", "data.width=64", "trainer.max_epochs=1"]
    run = roadsweep.train([*QUICK, *rig, *test, *model, f"hydra.run.dir={folder / 'run'}"])
    assert run.status == "complete", run.result.cause
    file.rename(folder / "moved.yml")
    return run


def test_every_way_to_predict_sees_what_training_saw(filmed_run, tmp_path):
    folder, model = filmed_run.path.parent, roadsweep.load(filmed_run)
    data = of_pairs(read_stereo_video(folder / "zed.mkv"), calibration=folder / "moved.yml", crop_bottom=0.2)
    expected = model.predictor().run(np.array(data.samples("train").frames[::2]))["disparity"]
    lefts = np.stack([read_image(pair.left) for pair in data.images.pairs])
    np.testing.assert_array_equal(model.predict(lefts)["disparity"], expected)

    out = predict(filmed_run.path, folder / "zed.mkv", tmp_path / "out").path
    np.testing.assert_allclose(np.load(out / "disparity/000002.npy"), expected[2], atol=1e-6)
    np.testing.assert_array_equal(read_image(out / "views/000002.png"), data.rig.views(data.images.pairs[2])[0])

    session = onnxruntime.InferenceSession(export(filmed_run.path, tmp_path / "model.onnx").path)
    np.testing.assert_allclose(session.run(None, {"frames": lefts})[0], expected, atol=1e-4)

    other = files.wall(0)[0][None, :40]
    with pytest.raises(DataError, match=r"160×40.*--rectified"):
        model.predict(other)
    assert model.predict(other, rectified=True, crop=(0, 0))["disparity"].shape == (1, 32, 64)


def test_evaluate_scores_a_calibrated_run_as_training_did(filmed_run, scenes, root):
    with pytest.raises(DataError, match=r"add data\.calibration="):
        roadsweep.evaluate(filmed_run)
    own_scenes = [f"data.eval_root={scenes}"]
    other_pairs = ["data=stereo_folder", f"data.root={root}", *(f"data.{key}={value}" for key, value in CAMERA.items())]
    other_pairs += own_scenes
    files.write_stereo_folder(root, shift=4)
    for overrides in [f"data.calibration={filmed_run.path.parent / 'moved.yml'}"], other_pairs:
        scored = roadsweep.evaluate(filmed_run, overrides, pictures=False).metrics["test/abs_rel"]
        assert scored == pytest.approx(filmed_run.metrics["test/abs_rel"])
    own_scenes.append(f"data.baseline_m={RIG.baseline_m}")  # alone, it is the rig's
    told = roadsweep.evaluate(filmed_run, own_scenes, pictures=False)
    assert told.metrics["test/abs_rel"] == pytest.approx(filmed_run.metrics["test/abs_rel"])
    assert any("multiplied by 2" in warning for warning in told.warnings)
