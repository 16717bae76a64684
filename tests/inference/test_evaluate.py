import shutil
from dataclasses import replace

import numpy as np
import pytest

from roadsweep.errors import ConfigError, DataError, FolderError
from roadsweep.inference.evaluate import RECORD, evaluate
from roadsweep.runs.files import read_record, read_table
from roadsweep.runs.run import RunFolder
from roadsweep.runs.sweep import Sweep, SweepFolder, Trial
from roadsweep.training.checkpoint import chosen_checkpoint
from roadsweep.training.command import quoted
from tests.formats import recordings
from tests.inference.models import copy_run, run_command


def scores(*arguments, **options):
    return read_record(evaluate(*arguments, **options).path / RECORD)


def stored(run, prefix):
    return {name: value for name, value in RunFolder(run).read().metrics.items() if name.startswith(prefix)}


def test_validation_scores_are_those_of_training(steering_run):
    assert scores(steering_run, [], "val")["metrics"] == pytest.approx(stored(steering_run, "val/"))


def test_an_untested_run_is_tested_from_the_command_line_and_stays_as_it_was(steering_run):
    before = RunFolder(steering_run).result_file.read_bytes()
    done = run_command("evaluate", steering_run)
    assert (done.returncode, done.stderr) == (0, "")

    out = steering_run / "evaluations/test"
    rows = read_table(out / "predictions/test.csv")
    np.testing.assert_allclose(rows["angle_rad"], recordings.some_angles(60)[48:], atol=1e-6)
    mse = np.mean((rows["predicted_rad"] - rows["angle_rad"]) ** 2)
    assert read_record(out / RECORD)["metrics"]["test/mse"] == pytest.approx(mse)
    assert f"{mse:.4g}" in done.stdout and "test, constant" in done.stdout
    assert RunFolder(steering_run).result_file.read_bytes() == before
    assert not RunFolder(steering_run).predictions_file("test").exists()


def test_moved_data_is_found_where_the_user_points(steering_run, drive, tmp_path):
    run = copy_run(steering_run, tmp_path / "run", root=tmp_path / "gone")
    with pytest.raises(DataError, match=r"If it has moved, add data\.root=DIR"):
        evaluate(run, [])
    moved = shutil.copytree(drive, tmp_path / "moved, here")
    assert scores(run, [f"data.root={quoted(moved)}"], "val")["metrics"] == pytest.approx(stored(run, "val/"))


def test_changed_data_is_refused(steering_run, drive, tmp_path):
    labels = shutil.copytree(drive, tmp_path / "copy") / "data.txt"
    labels.write_text("".join(labels.read_text().splitlines(keepends=True)[:-1]))
    with pytest.raises(DataError, match=r"have changed.*data=sullychen data\.root=DIR"):
        evaluate(copy_run(steering_run, tmp_path / "run", root=labels.parent), [])


def test_other_recordings_are_scored_whole_against_the_checkpoints_constant(steering_run, tmp_path):
    recordings.write_udacity(tmp_path / "other", np.full(20, 0.3))
    overrides = ["data=udacity", f"data.root={quoted(tmp_path / 'other')}"]
    record = scores(steering_run, overrides, out=tmp_path / "out")
    constant = recordings.some_angles(60)[:38].mean()
    assert record["samples"] == 20
    assert record["metrics"]["test/constant_mae"] == pytest.approx(0.3 - constant, abs=1e-6)
    assert [record["settings"][key] for key in ("height", "width", "frames", "frame_step")] == [16, 48, 3, 2]
    assert scores(steering_run, overrides, "test")["samples"] == 4


def test_scoring_training_frames_is_said(steering_run, drive):
    for overrides in ([], ["data=sullychen", f"data.root={quoted(drive)}"]):
        record = scores(steering_run, overrides, "all")
        assert record["samples"] == 60 and "trained on" in record["warnings"][0]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["data.height=32"], "cannot change"),
        (["optimizer.lr=1"], "cannot change"),
        (["data.split.test=0.9"], "needs data=NAME"),
        (["data.batch_size=0"], "whole number"),
        (["data.root=a,b"], "several values"),
        (["data=kitti", "data.root=x"], "is for depth"),
        (["data=udacity"], "needs its folder"),
        (["data=udacity", "data.root=x", "data.split.test=0.5"], "no effect"),
    ],
)
def test_settings_that_cannot_apply_are_refused(steering_run, overrides, message):
    with pytest.raises(ConfigError, match=message):
        evaluate(steering_run, overrides)


def test_a_runs_folder_is_no_place_for_the_results(steering_run):
    with pytest.raises(FolderError, match="another --out"):
        evaluate(steering_run, [], out=steering_run)


def test_a_sweep_stands_for_its_winner_retrained_if_it_was(steering_run, tmp_path):
    result, folder = RunFolder(steering_run).read(), SweepFolder(tmp_path)
    trials = [Trial(number, {"model.dense": number}, [f"run{number}"]) for number in range(2)]
    retrained = replace(trials[1], runs=["retrained"], role="retrained")
    folder.write(Sweep("search", "gp", [], [0], ["val/mse"], trials=[*trials, retrained]))
    with pytest.raises(FolderError, match="no winner"):
        chosen_checkpoint(tmp_path)
    for name, mse in (("run0", 0.2), ("run1", 0.1)):
        RunFolder(tmp_path / name).write(replace(result, metrics={"val/mse": mse}))
    assert chosen_checkpoint(tmp_path) == RunFolder(tmp_path / "run1").best_checkpoint
    copy_run(steering_run, tmp_path / "retrained")
    assert evaluate(tmp_path, []).path == tmp_path / "retrained/evaluations/test"
