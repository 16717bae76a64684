import os
import random
import signal
import subprocess
import sys
import time

import pytest

from roadsweep.runs.run import RunFolder
from roadsweep.training.checkpoint import read_checkpoint
from tests.sweeps.commands import here
from tests.training.runs import CHECKOUT, EVENTFUL, command, outcome, run


@pytest.mark.parametrize(
    "settings",
    [
        ["schedule=cosine", "trainer.max_steps=27"],
        ["retrain=true"],
        ["+trainer.val_check_interval=5", "patience=1", "optimizer.lr=0.3"],
        ["+trainer.accumulate_grad_batches=3", "trainer.check_val_every_n_epoch=2"],
    ],
    ids=" ".join,
)
def test_a_run_stopped_again_and_again_ends_as_one_that_was_not(tmp_path, monkeypatch, settings):
    run(tmp_path / "whole", *EVENTFUL, *settings)
    statuses = []
    for step, name in ((1, "SIGINT"), (5, "SIGTERM"), (9, "SIGINT"), (10, "SIGTERM"), (13, "SIGTERM"), (27, "SIGINT")):
        monkeypatch.setenv("EVENT", f"{name} {step}")
        statuses.append(run(tmp_path / "stopped", *EVENTFUL, *settings).status)
    monkeypatch.delenv("EVENT")
    run(tmp_path / "stopped", *EVENTFUL, *settings)
    assert statuses.count("interrupted") >= 3
    assert outcome(tmp_path / "stopped") == outcome(tmp_path / "whole")


def test_the_clock_writes_checkpoints_inside_an_epoch(tmp_path, monkeypatch):
    monkeypatch.setenv("EVENT", "exception 15")
    run(tmp_path, *EVENTFUL, "checkpoint.every_seconds=0")
    assert read_checkpoint(RunFolder(tmp_path).last_checkpoint)["global_step"] == 14


@pytest.mark.parametrize("name", ["checkpoints/last.ckpt", "checkpoints/best.ckpt", "result.json", "metrics.csv"])
def test_a_cut_file_does_not_block_a_run(tmp_path, monkeypatch, name):
    run(tmp_path / "whole", *EVENTFUL)
    with monkeypatch.context() as patch:
        patch.setenv("EVENT", "SIGTERM 25")
        run(tmp_path / "cut", *EVENTFUL)
    os.truncate(tmp_path / "cut" / name, 100)
    assert RunFolder(tmp_path / "cut").read().status == "interrupted"
    run(tmp_path / "cut", *EVENTFUL)
    assert outcome(tmp_path / "cut") == outcome(tmp_path / "whole")


@pytest.mark.parametrize("name", ["checkpoints/best.ckpt", "result.json", "metrics.csv"])
def test_a_finished_runs_cut_file_is_made_again(tmp_path, name):
    run(tmp_path, *EVENTFUL)
    before, file = outcome(tmp_path), tmp_path / name
    os.truncate(file, file.stat().st_size - 20)
    run(tmp_path, *EVENTFUL)
    assert outcome(tmp_path) == before
    assert read_checkpoint(RunFolder(tmp_path).best_checkpoint)["epoch"] + 1 == before[2]


def test_a_real_process_killed_at_a_random_moment(tmp_path, monkeypatch):
    settings, folder = [*EVENTFUL, "trainer.max_epochs=15", "patience=null"], RunFolder(tmp_path / "killed")
    run(tmp_path / "whole", *settings)
    line = [sys.executable, "train.py", *settings, "checkpoint.every_seconds=0", f"hydra.run.dir={folder.path}"]
    with subprocess.Popen(line, cwd=CHECKOUT, stdout=subprocess.PIPE, text=True) as process:
        next(text for text in process.stdout if text.startswith("epoch"))
        time.sleep(random.Random(0).uniform(0, 0.3))
        process.kill()
        process.communicate()
    assert (process.returncode, folder.read().status) == (-signal.SIGKILL, "interrupted")
    monkeypatch.chdir(tmp_path)
    here("resume", folder.path)
    assert outcome(folder.path) == outcome(tmp_path / "whole")


def test_two_processes_share_a_run_and_score_each_sample_once(tmp_path):
    arguments = ["train", *EVENTFUL, "trainer.devices=2", f"hydra.run.dir={tmp_path}"]
    stopped = command(*arguments, env={**os.environ, "EVENT": "SIGTERM 7"})
    assert stopped.returncode == 130, stopped.stderr
    finished = command(*arguments)
    assert finished.returncode == 0, finished.stderr
    assert finished.stdout.count("Run folder") == 1
    _, metrics, best_epoch, curves = outcome(tmp_path)
    assert curves["step"] == [5, 10, 15]
    # The curves come from two processes, with three batches between them; the final scores from one.
    for name in ("val/mse", "val/std_ae", "val/constant_mse"):
        assert curves[name][best_epoch - 1] == metrics[name]
