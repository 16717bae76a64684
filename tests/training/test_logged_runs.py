"""Whole runs with each logger, through their faults."""

import os
import signal

import pandas as pd
import psutil
import pytest
from pytorch_lightning import Callback

from roadsweep.runs.run import RunFolder
from roadsweep.runs.wandb_files import sync
from roadsweep.training.run import TrialContext
from tests.training.runs import EVENTFUL, TINY_DEPTH, command, curves, outcome, run
from tests.wandb_server import serving

server = pytest.fixture(serving, name="server")

OWN_VALUES = [
    f"+callbacks.own._target_={__name__}.OwnValues",
    "+callbacks.lr._target_=pytorch_lightning.callbacks.LearningRateMonitor",
    "+callbacks.lr.logging_interval=step",
    "++trainer.log_every_n_steps=1",
]


class OwnValues(Callback):
    def on_validation_epoch_end(self, trainer, module):
        module.log("val/own", float(trainer.global_step))


class KillsCore(Callback):
    """In the second epoch. With `shutdown`, it sends SIGTERM to wandb-core and then to this process."""

    def __init__(self, shutdown=False):
        self.shutdown = shutdown

    def on_train_batch_end(self, trainer, *_):
        if trainer.global_step == 15:
            (core,) = [child for child in psutil.Process().children() if child.name() == "wandb-core"]
            core.send_signal(signal.SIGTERM if self.shutdown else signal.SIGKILL)
            core.wait()
            if self.shutdown:
                os.kill(os.getpid(), signal.SIGTERM)


def assert_uploaded_whole(server, folder):
    result, table = RunFolder(folder).read(), curves(folder)
    logged = server.runs[result.wandb_id]
    steps, scores = zip(*logged.curve("val/mse"), strict=True)
    assert (list(steps), list(scores)) == (list(table["step"]), pytest.approx(list(table["val/mse"])))
    assert [row["_step"] for row in logged.history] == list(range(len(logged.history)))
    assert (logged.summary["val/mse"], logged.summary["best_epoch"]) == (result.metrics["val/mse"], result.best_epoch)
    assert logged.exit_code == 0
    return logged


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    run(folder, *EVENTFUL)
    return outcome(folder)


def test_a_trial_that_loses_wandb_core_has_the_same_numbers_and_uploads_whole(server, tmp_path, unbroken):
    killer = f"+callbacks.kill._target_={__name__}.KillsCore"
    result = run(tmp_path, *EVENTFUL, "logger=wandb", killer, trial=TrialContext("slow", "lrs", {}))
    assert outcome(tmp_path) == unbroken
    assert any("wandb-core has died" in warning for warning in result.warnings)
    sync(tmp_path)
    fields = assert_uploaded_whole(server, tmp_path).fields
    assert (fields["displayName"], fields["groupName"], '"optimizer"' in fields["config"]) == ("slow", "lrs", True)


def test_a_shutdown_interrupts_a_run_and_it_continues_as_one(server, tmp_path, unbroken):
    killer = [f"+callbacks.kill._target_={__name__}.KillsCore", "+callbacks.kill.shutdown=true"]
    statuses = [run(tmp_path, *EVENTFUL, "logger=wandb", *killer).status for _ in range(2)]
    assert (statuses, outcome(tmp_path)) == (["interrupted", "complete"], unbroken)
    sync(tmp_path)
    assert_uploaded_whole(server, tmp_path)


def test_a_run_that_was_killed_uploads_with_its_earlier_epochs(server, tmp_path):
    settings = [*EVENTFUL, "logger=wandb", "checkpoint.every_seconds=0"]
    killed = command("train", *settings, f"hydra.run.dir={tmp_path}", env={**os.environ, "EVENT": "SIGKILL 25"})
    assert killed.returncode == -signal.SIGKILL
    run(tmp_path, *settings)
    sync(tmp_path)
    assert len(assert_uploaded_whole(server, tmp_path).curve("val/mse")) == 3


def test_depth_previews_are_uploaded(server, tmp_path):
    result = run(tmp_path, *TINY_DEPTH, "debug=one_batch", "logger=wandb", "logger.mode=online")
    ((_, preview),) = server.runs[result.wandb_id].curve("preview")
    assert preview["path"] in server.files


def test_own_values_are_charted_once_when_validations_fall_inside_an_epoch(tmp_path):
    folder = tmp_path / "${run}"
    logger = ["logger=wandb", "+logger._target_=pytorch_lightning.loggers.CSVLogger"]
    run(folder, *EVENTFUL, *logger, *OWN_VALUES, "trainer.max_epochs=1", "++trainer.val_check_interval=5")
    table = pd.read_csv(folder / "lightning_logs/version_0/metrics.csv", index_col="step")
    assert list(table["val/own"].dropna().items()) == [(5, 5), (10, 10)]
    assert list(table["val/mse"].dropna().index) == [5, 10]
    rates = table["lr-AdamW"].dropna().index
    assert list(rates) == [0, 1, 2, 3, 5, 6, 7, 8, 10]  # a row stands for the step before it too


def test_tensorboard_changes_no_number(tmp_path, unbroken):
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    result = run(tmp_path, *EVENTFUL, "logger=tensorboard")
    assert outcome(tmp_path) == unbroken
    read = events.EventAccumulator(str(tmp_path / "tensorboard")).Reload()
    assert [point.value for point in read.Scalars("val/mse")] == pytest.approx(list(curves(tmp_path)["val/mse"]))
    assert read.Scalars("result/val/mse")[0].value == pytest.approx(result.metrics["val/mse"])
