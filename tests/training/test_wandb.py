"""Real offline runs, read back with W&B's own reader."""

import json
import os
import socket
import subprocess
import sys

import pytest

from roadsweep.training.trial import TrialContext
from tests.training.runs import EVENTFUL, TINY_DEPTH, command, run


def leet(view, path):
    return subprocess.check_output([sys.executable, "-m", "wandb", "leet", view, path], text=True)


def offline_runs(folder):
    return [json.loads(leet("summary", path)) for path in sorted(folder.glob("wandb/offline-run-*"))]


def test_each_trial_is_a_finished_run_with_its_config_curves_and_best_values(tmp_path):
    for name, lr in (("slow", 0.001), ("fast", 0.5)):
        result = run(
            tmp_path / name, *EVENTFUL, "logger=wandb", f"optimizer.lr={lr}", trial=TrialContext(name, "lrs", {})
        )
        (logged,) = offline_runs(tmp_path / name)
        assert (logged["name"], logged["state"]) == (name, "finished")
        assert 'run_group:"lrs"' in leet("inspect", logged["file"]).replace(" ", "")
        assert logged["config"]["optimizer"]["lr"] == lr
        assert logged["history_keys"]["val/mse"]["count"] == 3
        assert logged["summary"]["val/mse"] == pytest.approx(result.metrics["val/mse"])
        assert logged["summary"]["best_epoch"] == result.best_epoch


def test_a_resumed_run_keeps_its_id(tmp_path, monkeypatch):
    monkeypatch.setenv("EVENT", "SIGTERM 15")
    first = run(tmp_path, *EVENTFUL, "logger=wandb")
    second = run(tmp_path, *EVENTFUL, "logger=wandb")
    assert (first.status, second.status) == ("interrupted", "complete")
    logs = [path.name for path in tmp_path.glob("wandb/offline-run-*/*.wandb")]
    assert logs == [f"run-{first.wandb_id}.wandb"] * 2


def test_depth_previews_are_logged(tmp_path):
    run(tmp_path, *TINY_DEPTH, "debug=one_batch", "logger=wandb")
    assert len(list(tmp_path.glob("wandb/offline-run-*/files/media/images/preview_*"))) == 1


def test_going_online_without_a_key_is_an_error_and_not_a_prompt(tmp_path):
    settings = {name: value for name, value in os.environ.items() if name not in ("WANDB_MODE", "WANDB_API_KEY")}
    settings |= {"HOME": str(tmp_path), "NETRC": str(tmp_path / "netrc")}
    with socket.socket() as refusing:  # ours, and not listening, so that nothing could leave even by mistake
        refusing.bind(("127.0.0.1", 0))
        settings["WANDB_BASE_URL"] = f"http://127.0.0.1:{refusing.getsockname()[1]}"
        online = ["logger=wandb", "logger.mode=online", f"hydra.run.dir={tmp_path}/run"]
        done = command("train", *EVENTFUL, *online, env=settings)
    assert (done.returncode, "wandb login" in done.stderr) == (2, True)
