"""A fault that is not a trial's own never decides a sweep. These use the default logger, W&B."""

import os
import shutil
import signal
import sys
from contextlib import suppress

import pandas as pd
import psutil
import pytest

from roadsweep.runs.run import RunFolder
from roadsweep.sweeps import jobs
from tests.sweeps.commands import (
    GP,
    ROOT,
    command,
    finish,
    here,
    results,
    start,
    sweep,
    sweep_here,
    trials,
    wait_for,
    workers,
)

pytestmark = [pytest.mark.xdist_group("faults"), pytest.mark.usefixtures("warm_worker")]

SEARCH = [*GP, "logger=wandb", "model.pause=0.02", "hydra.sweeper.n_trials=7", "hydra.sweeper.train_default=false"]


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory, warm_worker):
    folder = tmp_path_factory.mktemp("unbroken")
    sweep_here(folder, *SEARCH, "logger=csv", "model.pause=0")
    return folder


def resume(folder):
    return start([sys.executable, "-m", "roadsweep", "resume", str(folder)])


def saved(folder, count):
    return lambda: len(list(folder.glob("*/checkpoints/last.ckpt"))) >= count


def test_a_search_outlives_faults_and_edits_and_ends_as_an_unbroken_one(unbroken, tmp_path, monkeypatch):
    folder, order = tmp_path / "sweep", tmp_path / "order"
    monkeypatch.setenv("TOY_FAULT", str(order))
    configs = shutil.copytree(ROOT / "tests/sweeps/conf", tmp_path / "my=conf")
    process = start([*command(folder, *SEARCH), "--config-dir", str(configs)])

    wait_for(saved(folder, 1), process)
    (configs / "model/toy.yaml").write_text("units: [half-written")
    for child in psutil.Process(process.pid).children(True):
        if child.name().startswith("wandb-core"):
            child.kill()
    wait_for(saved(folder, 2), process)
    workers(process)[0].kill()
    wait_for(saved(folder, 4), process)
    for each in [psutil.Process(process.pid), *psutil.Process(process.pid).children(True)]:  # as at a shutdown
        with suppress(psutil.NoSuchProcess):
            each.terminate()
    assert "goes on in a new worker: the worker process died (SIGKILL" in finish(process, 128 + signal.SIGTERM)
    assert {result.status for result in results(folder).values()} <= {"complete", "pruned", "interrupted"}

    first, second, third = sorted(folder.glob("start-*"))
    os.truncate(RunFolder(third).curves_file, 0)  # pruning reads it
    os.truncate(RunFolder(first).result_file, 50)
    os.truncate(RunFolder(second).result_file, 0)
    os.truncate(RunFolder(second).last_checkpoint, 50)
    process = resume(folder)
    wait_for(lambda: len(list(folder.glob("*/result.json"))) >= 5, process)
    order.write_text("raise")
    assert "3 trials in a row failed alike: RuntimeError: the toy broke" in finish(process, status=2)

    order.unlink()
    here("resume", folder)
    pd.testing.assert_frame_equal(trials(folder), trials(unbroken), check_exact=True)
    assert "units: 8" in (folder / "best.yaml").read_text()


def test_a_worker_that_cannot_import_stops_the_sweep_before_it_writes(tmp_path, monkeypatch):
    (tmp_path / "torch.py").write_text("raise ImportError('libcudart.so is missing')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    output = sweep(tmp_path / "sweep", "seed=0,1", status=2)
    assert "libcudart.so is missing" in output and "A worker process cannot start" in output
    assert not (tmp_path / "sweep").exists()


def before_jobs(monkeypatch, *actions):
    """Each action happens just before one of the next jobs of a sweep in this process."""
    waiting = list(actions)

    def run_job(cfg):
        if waiting:
            waiting.pop(0)()
        jobs.run_job(cfg)

    monkeypatch.setattr("roadsweep.sweeps.launching.run_job", run_job)


def test_a_cause_that_comes_back_stops_the_sweep_again_and_one_that_stays_is_passed(tmp_path, monkeypatch):
    folder, order = tmp_path / "sweep", tmp_path / "order"
    cells = ["trainer.max_epochs=1", "optimizer.lr=range(0.001,0.0075,0.001)", f"+hydra.job.env_set.TOY_FAULT={order}"]
    order.write_text("raise")
    assert "3 trials in a row failed alike" in sweep_here(folder, *cells, status=2)
    before_jobs(monkeypatch, order.unlink, lambda: None, lambda: None, lambda: order.write_text("raise"))
    assert "3 trials in a row failed alike" in here("resume", folder, status=2)
    here("resume", folder)
    assert trials(folder)["status"].tolist() == ["complete"] * 3 + ["failed"] * 4


def test_a_hung_or_faltering_run_goes_on_in_a_new_worker(tmp_path, monkeypatch):
    folder, order = tmp_path / "sweep", tmp_path / "order"
    before_jobs(monkeypatch, lambda: order.write_text("hang"), lambda: order.write_text("falter"))
    impatient = ["+callbacks.impatient._target_=tests.sweeps.toy.Impatient", "trainer.max_time=00:00:00:02"]
    output = sweep_here(folder, *impatient, f"+hydra.job.env_set.TOY_FAULT={order}", "seed=0,1")
    assert "new worker: the run hung past trainer.max_time" in output
    assert "new worker: OSError: [Errno 5]" in output
    assert trials(folder)["status"].tolist() == ["complete"]


def test_code_that_is_edited_during_a_sweep_is_not_mixed_in(tmp_path, monkeypatch):
    code, folder = shutil.copy(ROOT / "tests/sweeps/toy.py", tmp_path / "own_toy.py"), tmp_path / "sweep"
    monkeypatch.syspath_prepend(tmp_path)
    jobs.stop_worker()  # a worker looks for modules where its parent did when it started

    def edit():
        code.write_text(code.read_text() + "\nHARMLESS = True\n")

    # The warm worker goes on with the old code, and the next one imports the new.
    before_jobs(monkeypatch, lambda: None, edit, jobs.stop_worker)
    output = sweep_here(folder, "model._target_=own_toy.Toy", "trainer.max_epochs=1", "seed=0,1,2", status=2)
    assert "The code of own_toy has changed" in output
    assert [result.status for result in results(folder).values()] == ["complete"] * 2
    assert "accept_code=true" in here("resume", folder, status=2)
    here("resume", folder, "accept_code=true")
    assert len({str(result.code) for result in results(folder).values()}) == 1
    assert trials(folder)["status"].tolist() == ["complete"]
