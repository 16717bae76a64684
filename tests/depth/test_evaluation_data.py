import shutil
from pathlib import Path

import pytest

from roadsweep.errors import DataError
from roadsweep.inference.evaluate import RECORD, evaluate
from roadsweep.runs.files import read_record
from roadsweep.runs.run import RunFolder
from roadsweep.training.command import quoted
from tests.formats import stereo_files as files
from tests.inference.models import copy_run


def scores(*arguments, **options):
    return read_record(evaluate(*arguments, pictures=False, **options).path / RECORD)


def stored(run, prefix):
    return {name: value for name, value in RunFolder(run).read().metrics.items() if name.startswith(prefix)}


def training_root(run):
    return Path(RunFolder(run).read().config["data"]["root"])


@pytest.fixture(params=["pairs and signature", "signature", "pairs"])
def run(request, depth_run, tmp_path):
    """The run with what is left of its training images. Format 1 kept no signature."""
    root = None if "pairs" in request.param else tmp_path / "gone"
    folder = RunFolder(copy_run(depth_run, tmp_path / "run", root=root))
    folder.signature_file.unlink(missing_ok=True)
    if "signature" in request.param:
        shutil.copy(RunFolder(depth_run).signature_file, folder.signature_file)
    return folder.path


def test_depth_scores_are_those_of_training(depth_run):
    assert scores(depth_run, [])["metrics"] == pytest.approx(stored(depth_run, "test/"))


def test_median_scaling_is_scored_beside_the_rest_and_the_page_has_pictures(depth_run):
    found = evaluate(depth_run, [], median_scaling=True)
    assert found.path.name == "test-median_scaling"
    assert found.metrics["test/abs_rel"] == pytest.approx(stored(depth_run, "test/")["test/abs_rel"])
    assert found.metrics["test/median_scaled/abs_rel"] < found.metrics["test/abs_rel"] / 2  # the scenes are walls
    assert 'id="worst_scenes"' in found.page.read_text()


def test_other_scenes_need_no_training_pairs(depth_run, scenes, tmp_path):
    run = copy_run(depth_run, tmp_path / "run", root=tmp_path / "gone")
    RunFolder(run).signature_file.unlink(missing_ok=True)
    record = scores(run, [f"data.eval_root={quoted(scenes)}"])
    assert record["metrics"] == pytest.approx(stored(depth_run, "test/"))
    assert "overlap with them was not checked" in record["warnings"][0]


def test_damaged_scenes_stop_the_scoring_unless_skipped(depth_run, tmp_path):
    files.cut_short(files.calibrate_kitti2015(files.write_kitti2015(tmp_path, scenes=3)) / "image_2/000001_10.png")
    overrides = [f"data.eval_root={quoted(tmp_path)}"]
    with pytest.raises(DataError, match="000001_10"):
        evaluate(depth_run, overrides)
    record = scores(depth_run, [*overrides, "data.skip_damaged=true"])
    assert (record["samples"], record["data"]["skipped"]) == (2, 1)
    assert "Only 2 of the 3 test scenes" in record["warnings"][0]


def test_other_scenes_never_get_the_runs_camera(depth_run, tmp_path):
    overrides = [f"data.eval_root={quoted(files.write_kitti2015(tmp_path))}"]
    with pytest.raises(DataError, match=r"is unknown.*given for other images.* with data\.focal_px"):
        evaluate(depth_run, overrides)

    for path in (files.calibrate_kitti2015(tmp_path) / "calib_cam_to_cam").iterdir():
        path.write_text(path.read_text().replace("-75.0", "-35.0"))  # half the baseline
    trained = stored(depth_run, "test/")["test/constant_rms"]
    # The ground truth now puts the wall at half the distance, and the converted prediction stays where it was.
    error = scores(depth_run, overrides)["metrics"]["test/constant_rms"]
    assert error == pytest.approx(files.WALL_M / 2, abs=trained)
    given = ["data.focal_px=100", "data.baseline_m=0.2"]
    pairs = ["data=stereo_folder", f"data.root={quoted(training_root(depth_run))}"]
    for more in given, pairs + given:
        error = scores(depth_run, overrides + more)["metrics"]["test/constant_rms"]
        assert error == pytest.approx(files.WALL_M * 3 / 4, abs=trained)


def test_an_eigen_run_is_told_how_to_score_kitti_2015_scenes(depth_run, scenes, tmp_path):
    raw = files.write_kitti_raw(tmp_path / "raw", [files.EIGEN_TEST], frames=1)
    listed = files.write_list(tmp_path / "list.txt", files.EIGEN_TEST, [0])
    run = RunFolder(copy_run(depth_run, tmp_path / "run"))
    result = run.read()
    result.config["data"] |= {"protocol": "eigen", "eval_root": str(raw), "eval_list": str(listed)}
    run.write(result)
    overrides = [f"data.eval_root={quoted(scenes)}"]
    with pytest.raises(DataError, match=r"set data\.protocol=kitti2015"):
        evaluate(run.path, overrides)
    record = scores(run.path, [*overrides, "data.protocol=kitti2015", "data.focal_px=100", "data.baseline_m=0.8"])
    assert record["metrics"] == pytest.approx(stored(depth_run, "test/"))


def test_resized_training_images_are_scored_as_scenes_only_on_purpose(run, depth_run, tmp_path):
    scenes = files.calibrate_kitti2015(files.write_kitti2015(tmp_path / "scenes"))
    overrides = [f"data.eval_root={quoted(scenes)}"]
    assert "overlap" not in str(scores(run, overrides)["warnings"])
    copies = files.enlarged_copy(training_root(depth_run), tmp_path / "copies")
    (scenes / "image_2/000001_10.png").unlink()
    shutil.copy(copies / "right/a/1.jpg", scenes / "image_2/000001_10.jpg")
    with pytest.raises(DataError, match=r"(?s)overlap.* is .*000001_10.jpg.*--split all"):
        evaluate(run, overrides)
    assert "was trained on: 1 cop" in scores(run, overrides, "all")["warnings"][0]


@pytest.mark.parametrize("run", ["signature"], indirect=True)
def test_resized_training_pairs_are_scored_only_on_purpose(run, depth_run, tmp_path):
    copies = files.enlarged_copy(training_root(depth_run), tmp_path / "copies")
    overrides = ["data=stereo_folder", f"data.root={quoted(copies)}"]
    with pytest.raises(DataError, match=r"(?s)overlap this data in 2 image.*--split all"):
        evaluate(run, overrides)
    record = scores(run, overrides, "all")
    assert record["samples"] == 3 and "was trained on: 2 cop" in record["warnings"][0]
    assert scores(run, overrides, "val")["samples"] == 1


def test_a_clip_taken_out_of_the_pairs_after_training_is_still_known(depth_run, tmp_path):
    other = files.write_stereo_folder(tmp_path / "other", [("c", 2)])  # the same two walls as in the run's clip a
    changed = shutil.copytree(training_root(depth_run), tmp_path / "changed")
    for side in "left", "right":
        shutil.rmtree(changed / side / "a")
        shutil.copytree(changed / side / "b", changed / side / "a")
    run = RunFolder(copy_run(depth_run, tmp_path / "run", root=changed))
    shutil.copy(RunFolder(depth_run).signature_file, run.signature_file)
    with pytest.raises(DataError, match="a training image is"):
        evaluate(run.path, ["data=stereo_folder", f"data.root={quoted(other)}"])


def test_the_runs_own_pairs_are_scored_whole_with_a_label(depth_run):
    record = scores(depth_run, [], "all")
    assert record["samples"] == 3 and "trained on" in record["warnings"][0]
