import pytest

from roadsweep.errors import DataError
from roadsweep.inference.evaluate import RECORD, evaluate
from roadsweep.runs.files import read_record
from roadsweep.runs.run import RunFolder
from roadsweep.training.composition import quoted
from tests.formats import stereo_files as files
from tests.inference.models import copy_run


def scores(*arguments, **options):
    return read_record(evaluate(*arguments, **options).path / RECORD)


def stored(run, prefix):
    return {name: value for name, value in RunFolder(run).read().metrics.items() if name.startswith(prefix)}


def test_depth_scores_are_those_of_training(depth_run):
    assert scores(depth_run, [])["metrics"] == pytest.approx(stored(depth_run, "test/"))


def test_other_scenes_need_no_training_pairs(depth_run, scenes, tmp_path):
    run = copy_run(depth_run, tmp_path / "run", root=tmp_path / "gone")
    record = scores(run, [f"data.eval_root={quoted(scenes)}"])
    assert record["metrics"] == pytest.approx(stored(depth_run, "test/"))
    assert "overlap with them was not checked" in record["warnings"][0]


def test_damaged_scenes_stop_the_scoring_unless_skipped(depth_run, tmp_path):
    files.cut_short(files.write_kitti2015(tmp_path, scenes=3) / "image_2/000001_10.png")
    overrides = [f"data.eval_root={quoted(tmp_path)}"]
    with pytest.raises(DataError, match="000001_10"):
        evaluate(depth_run, overrides)
    record = scores(depth_run, [*overrides, "data.skip_damaged=true"])
    assert (record["samples"], record["data"]["skipped"]) == (2, 1)
    assert "Only 2 of the 3 test scenes" in record["warnings"][0]
    assert "scored with the run's camera, data.focal_px=100" in record["warnings"][1]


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
    record = scores(run.path, [*overrides, "data.protocol=kitti2015"])
    assert record["metrics"] == pytest.approx(stored(depth_run, "test/"))


def test_scenes_that_were_trained_on_are_refused(depth_run, tmp_path):
    files.save(files.write_kitti2015(tmp_path) / "image_2/000000_10.png", files.wall(0)[0])
    with pytest.raises(DataError, match="overlap"):
        evaluate(depth_run, [f"data.eval_root={quoted(tmp_path)}"])
