"""The Trainer's logger, with a tiny LightningModule and Lightning's own loggers."""

import random
import sys
import threading

import numpy as np
import pandas as pd
import pytest
import torch
from pytorch_lightning import LightningModule, Trainer
from pytorch_lightning.callbacks import LearningRateMonitor
from pytorch_lightning.loggers import CSVLogger

from roadsweep.errors import ConfigError, UserError
from roadsweep.runs import logger_guard
from roadsweep.runs.wandb_run import check_logger
from tests.training.logged import CURVE, ROWS, WANDB, opened, picture

CSV_LOGGER = {"_target_": "pytorch_lightning.loggers.CSVLogger"}
FAULTY = {"_target_": f"{__name__}.Faulty"}


class Tiny(LightningModule):
    """Two epochs of four steps, with a row after each validation."""

    def __init__(self):
        super().__init__()
        self.layer, self.rows = torch.nn.Linear(1, 1), []

    def training_step(self, batch):
        self.log("each_step", float(self.global_step))
        self.log("train/mean", 1.0, on_step=False, on_epoch=True, batch_size=1)
        return self.layer(torch.rand(1)).sum()

    def validation_step(self, batch):
        self.log("val/own", float(self.current_epoch), batch_size=1)

    def on_validation_end(self):
        place = {"epoch": self.current_epoch + 1, "step": self.global_step}
        self.rows.append({**place, "val/own": float(self.current_epoch), "train/mean": 1.0})
        self.logger.log_rows(self.rows)

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.5)


def fit(logger):
    torch.manual_seed(0)
    quiet = {"enable_checkpointing": False, "enable_progress_bar": False, "enable_model_summary": False}
    short = {"max_epochs": 2, "num_sanity_val_steps": 0, "log_every_n_steps": 2, "accelerator": "cpu"}
    module = Tiny()
    Trainer(logger=logger, callbacks=[LearningRateMonitor("epoch")], **quiet, **short).fit(module, range(4), range(1))
    return module.layer.weight.item()


class Faulty(CSVLogger):
    """Draws random numbers in each call, and in the method `where` does as `how` says."""

    released = threading.Event()

    def __init__(self, where=None, how="raise", **kwargs):
        super().__init__(**kwargs)
        self.where, self.how = where, how
        self.misbehave("__init__")

    def misbehave(self, method):
        torch.rand(1), random.random(), np.random.rand()  # noqa: NPY002
        if method == self.where:
            {"raise": lambda: 1 / 0, "exit": sys.exit, "hang": self.released.wait}[self.how]()

    def log_metrics(self, metrics, step=None):
        self.misbehave("log_metrics")
        super().log_metrics(metrics, step)

    def finalize(self, status):
        self.misbehave("finalize")
        super().finalize(status)


@pytest.fixture(scope="module")
def plain_weight(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plain")
    with opened({"name": "csv"}, folder) as logger:
        weight = fit(logger)
        logger.experiment.add_image("ignored")
    assert (list(folder.iterdir()), logger.warnings) == ([], [])
    return weight


@pytest.mark.parametrize("shipped", [WANDB, {**WANDB, "mode": None, "upload_winner": False}, {}])
def test_a_lightning_logger_gets_each_point_once_in_the_runs_folder(tmp_path, shipped):
    with opened({**shipped, **CSV_LOGGER}, tmp_path) as logger:
        fit(logger)
        assert logger.experiment.log_dir == str(tmp_path / "lightning_logs/version_0")
        logger.log_summary({"val/own": 0.0, "status": "complete"})
    table = pd.read_csv(tmp_path / "lightning_logs/version_0/metrics.csv", index_col="step")
    assert {name: list(table[name].dropna().items()) for name in table} == {
        "epoch": [(4, 1), (8, 2)],
        "val/own": [(4, 0), (8, 1)],
        "train/mean": [(4, 1), (8, 1)],
        "each_step": [(1, 1), (3, 3), (5, 5), (7, 7)],
        "lr-SGD": [(0, 0.5), (4, 0.5)],
        "result/val/own": [(8, 0)],
    }
    assert logger.warnings == []


def test_a_loggers_own_folder_and_name_are_kept(tmp_path):
    with opened({**CSV_LOGGER, "save_dir": str(tmp_path / "mine"), "name": "csv"}, tmp_path / "run") as logger:
        logger.log_rows(ROWS)
    assert (tmp_path / "mine/csv/version_0/metrics.csv").exists()


@pytest.mark.parametrize("how", ["raise", "exit"])
@pytest.mark.parametrize("where", [None, "__init__", "log_metrics", "finalize"])
def test_a_faulty_logger_changes_nothing_but_the_warnings(tmp_path, plain_weight, where, how):
    with opened({**FAULTY, "where": where, "how": how}, tmp_path) as logger:
        assert fit(logger) == plain_weight
    assert [warning.startswith("Faulty failed") for warning in logger.warnings] == ([True] if where else [])


def test_a_logger_draws_none_of_the_runs_random_numbers(tmp_path):
    def states():
        return torch.get_rng_state().tolist(), random.getstate(), np.random.get_state()[1].tolist()  # noqa: NPY002

    before = states()
    with opened(FAULTY, tmp_path) as logger:
        logger.log_rows(ROWS)
    assert states() == before


def test_a_logger_that_hangs_is_left_out_and_not_waited_for_again(tmp_path, monkeypatch):
    monkeypatch.setattr(logger_guard.Backend, "patience", 0.5)
    monkeypatch.setattr(logger_guard, "LONG_SECONDS", 0.5)
    monkeypatch.setattr(logger_guard, "_paused_until", {})
    monkeypatch.setattr(Faulty, "released", threading.Event())
    for words in ("no answer in 0.5 s", "kept an earlier run waiting"):
        with opened({**FAULTY, "where": "log_metrics", "how": "hang"}, tmp_path) as logger:
            logger.log_rows(ROWS)
        assert words in logger.warnings[0]
    Faulty.released.set()


@pytest.mark.parametrize("interrupt", [KeyboardInterrupt, SystemExit])
def test_a_fault_while_finishing_does_not_replace_an_interrupt(tmp_path, interrupt):
    with pytest.raises(interrupt), opened({**FAULTY, "where": "finalize"}, tmp_path):
        raise interrupt


def test_tensorboard_has_one_curve_for_a_continued_run_with_previews_and_hyperparameters(tmp_path):
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    with pytest.raises(KeyboardInterrupt), opened({"name": "tensorboard"}, tmp_path) as logger:
        logger.log_rows(ROWS[:3], picture(tmp_path))
        raise KeyboardInterrupt
    with opened({"name": "tensorboard"}, tmp_path) as logger:
        for count in (2, 3, 4):  # its checkpoint was an epoch behind
            logger.log_rows(ROWS[:count], picture(tmp_path) if count > 2 else None)
        logger.log_summary({"val/mse": 0.25, "status": "complete"})
    read = events.EventAccumulator(str(tmp_path / "tensorboard")).Reload()
    assert [(point.step, point.value) for point in read.Scalars("val/mse")] == CURVE
    assert [(image.step, image.width) for image in read.Images("preview")] == [(30, 8), (40, 8)]
    assert [point.value for point in read.Scalars("result/val/mse")] == [0.25]
    assert b"optimizer/lr" in read.PluginTagToContent("hparams")["_hparams_/session_start_info"]
    assert logger.warnings == []


def test_tensorboard_names_its_extra_when_it_is_missing(monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorboard", None)
    with pytest.raises(UserError, match=r"\[tensorboard\]"):
        check_logger({"name": "tensorboard"})


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({**WANDB, "name": "tensorboard"}, "logger=tensorboard"),
        ({**WANDB, "name": "mlflow"}, "logger._target_"),
        ({**WANDB, "projcet": "x"}, "logger.projcet"),
        ({**WANDB, "mode": False}, "logger.mode must be"),
        ({**WANDB, "project": "a/b"}, "logger.project"),
        ({**WANDB, "upload_winner": "please"}, "true or false"),
        ({"name": "csv", "flush": 1}, "logger.flush"),
        ({"_target_": "no.such.Logger"}, "no.such.Logger"),
        ({"_target_": "torch.nn.Identity"}, "not a Lightning logger"),
        ({**CSV_LOGGER, "flush": 1}, "flush"),
    ],
)
def test_settings_that_cannot_work_are_refused(tmp_path, settings, words):
    with pytest.raises(ConfigError, match=words), opened(settings, tmp_path):
        pass
