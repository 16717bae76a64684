import errno
import json
from pathlib import Path

import numpy as np
import pytest
import torch
from omegaconf import OmegaConf

from roadsweep.cli.summary import closing_summary
from roadsweep.errors import ConfigError, FolderError, ShapeError
from roadsweep.inference.model import load_model
from roadsweep.runs.files import read_table
from roadsweep.runs.run import RunFolder
from roadsweep.training.run import TrialContext
from tests.formats import recordings
from tests.sweeps.commands import snapshot
from tests.training.runs import EVENTFUL, TINY, TINY_DEPTH, curves, outcome, run


@pytest.mark.parametrize("model", ["pilotnet", "jnet", "st_lstm", "motion_net"])
def test_every_network_learns_the_synthetic_road(tmp_path, model):
    size = ["data.height=32", "data.width=64"] * (model == "motion_net")
    result = run(tmp_path, *TINY, *size, f"model={model}", "data.source.frames=600", "trainer.max_epochs=6")
    assert result.metrics["val/mse"] < 0.5 * result.metrics["val/constant_mse"]


def test_a_run_folder_holds_what_repeats_and_checks_it(tmp_path):
    result, folder = run(tmp_path, *EVENTFUL, "seed=7"), RunFolder(tmp_path)
    stored = json.loads(folder.result_file.read_text())
    assert (stored["format"], stored["status"], stored["seed"]) == (2, "complete", 7)
    assert stored["samples"] == {"train": 160, "val": 40, "test": 50}
    assert stored["versions"]["torch"].startswith(torch.__version__.split("+")[0])
    assert stored["train_samples_per_second"] > 0
    assert OmegaConf.load(folder.config_file) == stored["config"]

    table = read_table(folder.predictions_file("test"))
    assert result.metrics["test/mse"] == pytest.approx(((table.predicted_rad - table.angle_rad) ** 2).mean())
    assert result.metrics["test/constant_mse"] == pytest.approx(((table.constant_rad - table.angle_rad) ** 2).mean())
    assert result.metrics["train/constant_bias2"] == pytest.approx(0)
    assert result.metrics["val/mse"] == pytest.approx(curves(tmp_path)["val/mse"].min())
    assert load_model(tmp_path).card.preprocessing["height"] == 16


def test_the_seed_decides_the_result(tmp_path):
    for name, seed in (("a", 0), ("b", 0), ("c", 1)):
        run(tmp_path / name, *EVENTFUL, f"seed={seed}")
    assert outcome(tmp_path / "a") == outcome(tmp_path / "b") != outcome(tmp_path / "c")


def test_a_flat_model_stops_early_and_says_so(tmp_path, monkeypatch):
    monkeypatch.setenv("EVENT", "flat 0")
    result = run(tmp_path, *EVENTFUL, "trainer.max_epochs=9", "patience=2")
    assert (result.status, result.epochs, result.best_epoch) == ("complete", 3, 1)
    assert "one angle for every val frame" in closing_summary(result, tmp_path)
    assert "does not beat the constant" in closing_summary(result, tmp_path)


@pytest.mark.parametrize(
    ("event", "status", "cause"), [("nan", "diverged", "not finite"), ("exception", "failed", "the network broke")]
)
def test_a_mishap_is_recorded_with_its_cause(tmp_path, monkeypatch, event, status, cause):
    monkeypatch.setenv("EVENT", f"{event} 15")
    run(tmp_path, *EVENTFUL)
    result = RunFolder(tmp_path).read()
    assert (result.status, cause in result.cause) == (status, True)


def test_a_pruned_trial_keeps_its_best_validation_and_is_not_tested(tmp_path):
    result = run(tmp_path, *EVENTFUL, trial=TrialContext("t", "g", {}, lambda index, best: index == 1))
    assert (result.status, result.epochs) == ("pruned", 2)
    assert result.metrics["val/mse"] == curves(tmp_path)["val/mse"].min()
    assert "test/mse" not in result.metrics


def test_retraining_uses_training_and_validation(tmp_path):
    result = run(tmp_path, *EVENTFUL, "retrain=true")
    assert (result.samples, result.best_epoch) == ({"train": 200, "val": 0, "test": 50}, 3)
    assert {name.split("/")[0] for name in result.metrics} == {"model", "train", "test"}


def test_a_step_limit_ends_the_schedule_and_validates(tmp_path):
    run(tmp_path, *EVENTFUL, "trainer.max_steps=15", "schedule=halving", "trainer.check_val_every_n_epoch=9")
    assert curves(tmp_path)[["step", "lr"]].to_numpy().tolist() == [[15, 0.00025]]


def test_a_time_limit_alone_ends_a_run(tmp_path):
    result = run(tmp_path, *EVENTFUL, "trainer.max_epochs=null", "patience=null", "trainer.max_time=00:00:00:01")
    assert result.status == "complete"


@pytest.mark.parametrize(("mode", "steps"), [("one_batch", 1), ("overfit", 200), ("profile", 10)])
def test_debug_modes(tmp_path, mode, steps):
    run(tmp_path, *TINY, f"debug={mode}")
    assert curves(tmp_path)["step"].max() == steps
    assert mode != "overfit" or curves(tmp_path)["train/loss"].iloc[-1] < 1e-3


def test_a_finished_run_is_not_trained_again_and_other_work_is_refused(tmp_path):
    result, before = run(tmp_path, *EVENTFUL), snapshot(tmp_path)
    assert run(tmp_path, *EVENTFUL) == result
    with pytest.raises(FolderError, match=r"optimizer\.lr: 0\.001 → 0\.5"):
        run(tmp_path, *EVENTFUL, "optimizer.lr=0.5")
    assert snapshot(tmp_path) == before


def test_moved_data_is_the_same_work_and_changed_data_is_not(tmp_path):
    def train(name, sign):
        recordings.write_udacity(tmp_path / name, sign * recordings.some_angles(25))
        settings = [setting for setting in EVENTFUL if "source" not in setting]
        return run(tmp_path / "run", *settings, "data=udacity", f"data.root={tmp_path / name}")

    assert train("here", 1) == train("there", 1)
    with pytest.raises(FolderError, match="files or labels have changed"):
        train("other", -1)


@pytest.mark.parametrize(
    ("mistake", "error"),
    [
        ("+trainer.epochs=1", ConfigError),
        ("+model.depth=1", ConfigError),
        ("+optimizer.speed=1", ConfigError),
        ("trainer.max_time=soon", ConfigError),
        ("model._target_=tests.training.networks.Column", ConfigError),
        ("+callbacks.stop._target_=torch.nn.ReLU", ConfigError),
        ("data.height=1", ShapeError),
    ],
)
def test_a_mistake_leaves_the_folder_free_for_the_mended_command(tmp_path, mistake, error):
    with pytest.raises(error):
        run(tmp_path, *TINY, "model=jnet", mistake)
    assert run(tmp_path, *TINY, "model=jnet", "debug=one_batch").status == "complete"


def test_an_impossible_size_costs_one_trial_only_if_other_trials_may_differ(tmp_path):
    settings = [*TINY, "model=jnet", "data.height=1"]
    with pytest.raises(ShapeError):
        run(tmp_path, *settings, trial=TrialContext("t", "g", {"optimizer.lr": 0.001}))
    assert run(tmp_path, *settings, trial=TrialContext("t", "g", {"data.height": 1})).status == "failed"


def test_a_full_disk_loses_nothing(tmp_path, monkeypatch):
    run(tmp_path / "whole", *EVENTFUL)
    write_bytes = Path.write_bytes

    def filling(path, content):
        if (path.parent / "last.ckpt").exists():
            write_bytes(path, content[:99])
            raise OSError(errno.ENOSPC, "No space left on device")
        return write_bytes(path, content)

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(Path, "write_bytes", filling)
        run(tmp_path / "run", *EVENTFUL)
    assert RunFolder(tmp_path / "run").read().status == "interrupted"
    run(tmp_path / "run", *EVENTFUL)
    assert outcome(tmp_path / "run") == outcome(tmp_path / "whole")


def test_depth_logs_each_term_and_scores_each_post_processing(tmp_path):
    result, folder = run(tmp_path, *TINY_DEPTH, "trainer.max_steps=3"), RunFolder(tmp_path)
    (row,) = curves(tmp_path).to_dict("records")
    assert row["train/loss"] == pytest.approx(
        row["train/appearance"] + row["train/smoothness"] / 2 + row["train/consistency"]
    )
    means = read_table(folder.predictions_file("test")).groupby("post_processing")["abs_rel"].mean()
    names = ["test/constant_abs_rel", "test/edge_guided/abs_rel", "test/flip/abs_rel", "test/abs_rel"]
    assert [result.metrics[name] for name in names] == pytest.approx(means.tolist())
    assert np.load(folder.examples_file("test"))["edge_guided"].shape == (4, 32, 64)
    assert folder.preview_file(3).exists()


def test_a_depth_run_that_blows_up_is_diverged(tmp_path):
    assert run(tmp_path, *TINY_DEPTH, "trainer.max_steps=4", "optimizer.lr=1e30").status == "diverged"


def test_collapsed_disparity_is_reported(tmp_path):
    untrained = ["experiment=depth_resnet", "model=resnet_depth", "model.pretrained=false", "optimizer.lr=0"]
    result = run(tmp_path, *TINY_DEPTH, *untrained, "debug=one_batch")
    assert "collapsed to a constant" in closing_summary(result, tmp_path)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
@pytest.mark.parametrize("settings", [[*TINY, "model=st_lstm", "model.dropout=0"], [*TINY_DEPTH, "augment=none"]])
def test_a_cuda_graph_trains_as_plain_steps_do(tmp_path, settings):
    for graph in ("true", "false"):
        run(tmp_path / graph, *settings, "trainer.accelerator=cuda", "trainer.max_steps=8", f"cuda_graph={graph}")
    np.testing.assert_allclose(curves(tmp_path / "true"), curves(tmp_path / "false"), rtol=0.05, atol=1e-3)
