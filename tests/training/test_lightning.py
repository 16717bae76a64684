"""What Lightning's users expect: callbacks, `self.log`, other optimisers, and starting from trained weights."""

import shutil

import numpy as np
import pytest
import torch
from pytorch_lightning import Callback

from roadsweep.errors import ConfigError, DataError, FolderError, ShapeError
from roadsweep.inference.model import load_model
from roadsweep.runs.run import RunFolder
from roadsweep.runs.sweep import SweepFolder
from roadsweep.steering import SteeringTask
from roadsweep.steering.module import SteeringModule
from roadsweep.training.run import TrialContext
from tests.training.runs import EVENTFUL, TINY, curves, outcome, run

LOGGING = "task._target_=tests.training.test_lightning.LoggingTask"


class LoggingModule(SteeringModule):
    def loss_terms(self, batch):
        self.log("train/epoch_number", self.current_epoch + 1.0, on_step=False, on_epoch=True)
        return super().loss_terms(batch)

    def validation_step(self, batch):
        self.log("val/own_mae", (self.network(batch["frames"]) - batch["angle_rad"]).abs().mean())
        self.log("peak", 1.0 - abs(self.current_epoch - 1))


class LoggingTask(SteeringTask):
    def module_class(self):
        return LoggingModule


class SchedulingModule(SteeringModule):
    def __init__(self, network, loss, augment, optimizer):
        super().__init__(network, loss, augment, optimizer)
        self.save_hyperparameters()

    def configure_optimizers(self):
        optimizer = super().configure_optimizers()
        return [optimizer], [torch.optim.lr_scheduler.StepLR(optimizer, 1, 0.1)]


class PlateauModule(SteeringModule):
    def configure_optimizers(self):
        optimizer = super().configure_optimizers()
        scheduler = torch.optim.lr_scheduler.ReduceLROnPlateau(optimizer, patience=0, threshold=1)
        return {"optimizer": optimizer, "lr_scheduler": scheduler, "monitor": "val/mse"}


class ModuleWithTestStep(SteeringModule):
    def test_step(self, batch):
        self.log("test/own", 1.0)


class ChosenModuleTask(SteeringTask):
    def __init__(self, module):
        self.module = module

    def module_class(self):
        return globals()[self.module]


class History(Callback):
    def state_dict(self):
        return {"best": np.float64(1)}


def with_module(module):
    return [f"task._target_={__name__}.ChosenModuleTask", f"+task.module={module.__name__}"]


def weights(path):
    return torch.nn.utils.parameters_to_vector(load_model(path).network.parameters()).detach()


@pytest.mark.parametrize(("direction", "best_epoch"), [("maximize", 2), ("minimize", 1)])
def test_a_logged_metric_is_kept_and_can_choose_the_weights(tmp_path, direction, best_epoch):
    result, table = run(tmp_path, *EVENTFUL, LOGGING, "monitor=peak", f"{direction}=peak"), curves(tmp_path)
    assert table["train/epoch_number"].tolist() == [1, 2, 3]
    assert table["val/own_mae"].tolist() == pytest.approx(table["val/mae"].tolist(), rel=1e-5)
    assert (result.best_epoch, result.metrics["peak"]) == (best_epoch, best_epoch - 1)
    assert result.metrics["val/own_mae"] == pytest.approx(result.metrics["val/mae"], rel=1e-5)
    assert result.maximized == ["peak"] * (direction == "maximize")


def test_a_monitor_that_nothing_logs_is_a_mistake(tmp_path):
    with pytest.raises(ConfigError, match=r"gives no val/peak.*val/own_mae, peak"):
        run(tmp_path, *EVENTFUL, LOGGING, "monitor=val/peak", "maximize=val/peak")


def test_callbacks_see_the_tasks_metrics_and_their_stop_is_final(tmp_path):
    stock = "_target_:pytorch_lightning.callbacks"
    stopping = f"+callbacks.stop={{{stock}.EarlyStopping,monitor:val/mse,min_delta:9,patience:1}}"
    saving = f"+callbacks.save={{{stock}.ModelCheckpoint,monitor:val/mae,filename:mine}}"
    settings = [*EVENTFUL, "optimizer=adam", "callbacks=lr_monitor", stopping, saving]
    result, before = run(tmp_path, *settings), outcome(tmp_path)
    assert (result.status, result.epochs) == ("complete", 2)
    assert curves(tmp_path)["lr-Adam"].tolist() == pytest.approx([0.001] * 2)
    assert len(list(tmp_path.rglob("mine.ckpt"))) == 1

    result.status = "interrupted"  # as if it had been killed while it was scored
    RunFolder(tmp_path).write(result)
    run(tmp_path, *settings)
    assert outcome(tmp_path) == before


@pytest.mark.parametrize("precision", ["32", "bf16-mixed"])
def test_clipping_bounds_the_step_of_a_fused_optimiser(tmp_path, precision):
    step = [*TINY, "debug=one_batch", "optimizer=sgd", f"trainer.precision={precision}"]
    run(tmp_path / "still", *step, "optimizer.lr=0")
    run(tmp_path / "clipped", *step, "optimizer.lr=1", "+trainer.gradient_clip_val=0.001")
    assert (weights(tmp_path / "clipped") - weights(tmp_path / "still")).norm() == pytest.approx(0.001, rel=0.02)


def test_a_run_starts_from_anothers_weights_and_then_stands_alone(tmp_path, monkeypatch):
    run(tmp_path / "first", *EVENTFUL)
    first, settings = weights(tmp_path / "first"), [*EVENTFUL, f"init_from={tmp_path / 'first'}", "optimizer.lr=0"]
    with pytest.raises(ShapeError, match=r"do not fit this network.*Eventful"):
        run(tmp_path / "other", *TINY, f"init_from={tmp_path / 'first'}")
    assert "split another way" in run(tmp_path / "split", *settings, "data.split.test=0.5").warnings[0]

    # Batch norm's count of steps goes on from the first run's.
    monkeypatch.setenv("EVENT", f"SIGTERM {10 * load_model(tmp_path / 'first').epoch + 5}")
    assert run(tmp_path / "second", *settings).status == "interrupted"
    shutil.rmtree(tmp_path / "first")
    assert run(tmp_path / "second", *settings).status == "complete"
    assert torch.equal(weights(tmp_path / "second"), first)


def test_weights_that_have_seen_the_validation_split_are_refused(tmp_path):
    run(tmp_path / "first", *TINY, "debug=one_batch", "retrain=true")
    with pytest.raises(DataError, match="validation split"):
        run(tmp_path / "second", *TINY, f"init_from={tmp_path / 'first'}")


def test_a_sweeps_trials_start_from_the_same_weights_whatever_becomes_of_their_source(tmp_path):
    source, trial = tmp_path / "source", TrialContext("t", "g", {}, sweep=SweepFolder(tmp_path))
    brief = [*EVENTFUL, "trainer.max_epochs=1"]
    started = [*brief, f"init_from={source}", "optimizer.lr=0"]
    run(source, *brief)
    first = weights(source)
    run(tmp_path / "0", *started, trial=trial)
    shutil.rmtree(source)
    run(source, *brief, "seed=1")
    assert "split another way" in run(tmp_path / "1", *started, "data.split.test=0.5", trial=trial).warnings[0]
    assert [torch.equal(weights(tmp_path / name), first) for name in ("0", "1", "source")] == [True, True, False]


def test_averaged_weights_are_kept_as_they_were_validated(tmp_path):
    averaging = "+callbacks.ema={_target_:pytorch_lightning.callbacks.EMAWeightAveraging,decay:0.9}"
    result = run(tmp_path, *EVENTFUL, "optimizer.lr=0.03", averaging)
    assert result.metrics["val/mse"] == pytest.approx(curves(tmp_path)["val/mse"].min(), rel=1e-5)


@pytest.mark.parametrize("module", [SchedulingModule, PlateauModule])
def test_a_modules_own_scheduler_sets_the_rate_across_restarts(tmp_path, monkeypatch, module):
    for step, status in ((5, "interrupted"), (10, "interrupted"), (25, "interrupted"), (0, "complete")):
        monkeypatch.setenv("EVENT", f"SIGTERM {step}")
        assert run(tmp_path, *EVENTFUL, *with_module(module), "trainer.max_epochs=4").status == status
    assert curves(tmp_path)["lr"].tolist() == pytest.approx([1e-3, 1e-4, 1e-5, 1e-6])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ([*with_module(SchedulingModule), "schedule=cosine"], "Add schedule=constant"),
        (with_module(ModuleWithTestStep), "test_step would never run"),
        (["+callbacks.x={_target_:pytorch_lightning.callbacks.StochasticWeightAveraging,swa_lrs:0.1}"], "Use .*EMA"),
        (["+callbacks.x._target_=lightning.pytorch.callbacks.Timer"], "give pytorch_lightning.callbacks.Timer"),
        ([f"+callbacks.x._target_={__name__}.History"], "holds a numpy"),
    ],
)
def test_what_could_not_be_honoured_is_refused(tmp_path, settings, message):
    with pytest.raises(ConfigError, match=message):
        run(tmp_path, *EVENTFUL, *settings)
    assert not RunFolder(tmp_path).exists()


def test_an_intact_checkpoint_that_is_unsafe_to_open_is_not_taken_for_damaged(tmp_path, monkeypatch):
    monkeypatch.setenv("EVENT", "SIGTERM 5")
    run(tmp_path, *EVENTFUL)
    last = RunFolder(tmp_path).last_checkpoint
    torch.save(torch.load(last, weights_only=True) | {"best": np.float64(1)}, last)
    with pytest.raises(FolderError, match="is intact, but holds a numpy"):
        run(tmp_path, *EVENTFUL)
    assert last.exists()
