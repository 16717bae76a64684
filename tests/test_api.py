import importlib
import json
import logging
import shutil
import signal
import subprocess
import sys
import types
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from omegaconf import OmegaConf

import roadsweep
from roadsweep.errors import ConfigError, DataError, FolderError, UserError
from roadsweep.formats.images import read_image
from roadsweep.runs.files import read_table
from roadsweep.runs.run import RunFolder
from tests.formats import recordings
from tests.training.runs import EVENTFUL, ON_CPU, TINY, outcome

OWN_NETWORK = """
from torch import nn
from own_scale import SCALE

class Net(nn.Module):
    def __init__(self, **_):
        super().__init__()
        self.layer = nn.Linear(3, 1)

    def forward(self, frames):
        return SCALE * self.layer(frames[:, -1].mean((2, 3)))[:, 0]
"""


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    for module in ("own_network", "own_scale"):
        sys.modules.pop(module, None)


def global_state():
    root, ours = logging.getLogger(), logging.getLogger("roadsweep")
    handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
    return [*root.handlers], root.level, [*ours.handlers], ours.level, handlers, [*sys.argv], Path.cwd()


def test_importing_changes_nothing_and_loads_no_heavy_library():
    program = """
import logging, os, sys, warnings
state = lambda: (dict(os.environ), [*sys.path], [*logging.getLogger().handlers])
before = state()
import roadsweep
assert "hydra" not in sys.modules
roadsweep.train, roadsweep.results
assert state() == before and not {"torch", "pandas", "matplotlib"} & set(sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


def test_a_run_off_the_main_thread_is_loaded_evaluated_and_reported():
    before = global_state()
    with ThreadPoolExecutor() as pool:
        run = pool.submit(roadsweep.train, [*TINY, "model=st_lstm", "model.layers=1", "trainer.max_epochs=1"]).result()
    assert (run.status, global_state()) == ("complete", before)

    scored = read_table(RunFolder(run.path).predictions_file("test"))
    frames = np.stack([read_image(Path(path)) for path in scored["frame"]])
    for source in (run, str(run.path), RunFolder(run.path).best_checkpoint):
        predicted = roadsweep.load(source).predict(frames)
        np.testing.assert_allclose(predicted["angle_rad"], scored["predicted_rad"], atol=1e-5)
    with pytest.raises(DataError, match=r"image\[None\]"):
        roadsweep.load(run).predict(frames[0])

    assert roadsweep.evaluate(run.path).metrics["test/mse"] == pytest.approx(run.metrics["test/mse"])
    assert roadsweep.results(run.path)["val/mse"].tolist() == [run.metrics["val/mse"]]
    assert roadsweep.results([run]).equals(roadsweep.results(run.path))
    assert roadsweep.report(run.path).path.is_file()


def test_a_sweep_off_the_main_thread_names_its_runs_readably():
    before = global_state()
    grid = [*TINY, "trainer.max_epochs=1", "optimizer=sgd,rmsprop", "loss=huber,l1", "monitor=val/mae"]
    grid.append("optimizer.momentum=0.5")  # which both have, and the default optimiser lacks
    with ThreadPoolExecutor() as pool:
        sweep = pool.submit(roadsweep.sweep, grid).result()
    assert global_state() == before
    table = roadsweep.results(sweep)
    assert table["name"][0] == "000-optimizer_sgd-loss_huber-seed0"
    assert table["val/mae"].nunique() == 4
    winner = table.loc[table["val/mae"].idxmin()]
    assert sweep.best.params == {"optimizer": winner["optimizer"], "loss": winner["loss"]}
    assert roadsweep.load(sweep.path).checkpoint == RunFolder(sweep.best.path).best_checkpoint


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["model=pilot"], "The choices are"),
        (["seed=0,1"], "several values"),
        (["-m"], "roadsweep.sweep"),
        (["--fast"], "no option --fast"),
        ("model=jnet", "as a list"),
        (["seed=soon"], "seed has the wrong type"),
        (["monitor=test/mse"], "cannot choose"),
        (["monitor=val/msee"], "none of this task's metrics: val/mse"),
        (["maximize=val/mse"], "A lower val/mse is better"),
        (["logger=null"], "logger=null: .* logger=csv"),
        (["callbacks=null"], "callbacks=null: .* callbacks=none"),
        (["~logger"], "give logger=csv"),
        (["~callbacks"], "give callbacks=none"),
    ],
)
def test_a_mistake_is_raised(overrides, message):
    with pytest.raises(ConfigError, match=message):
        roadsweep.train(overrides)


def test_ctrl_c_is_raised_and_the_run_resumes_with_the_configs_that_it_began_with(tmp_path, monkeypatch):
    own = tmp_path / "my=conf/optimizer/adamw.yaml"  # in place of the shipped one
    own.parent.mkdir(parents=True)
    own.write_text("_target_: torch.optim.Adam\nlr: 0.02\n")
    (own.parent / "private.yaml").write_text("password: none of a run's business\n")
    whole = roadsweep.train(EVENTFUL, config_dir="my=conf")
    assert whole.result.config["optimizer"]["lr"] == 0.02

    monkeypatch.setenv("EVENT", "SIGINT 15")
    with pytest.raises(KeyboardInterrupt) as stop:
        roadsweep.train(EVENTFUL, config_dir="my=conf")
    monkeypatch.delenv("EVENT")
    own.write_text("not: [even, yaml")
    assert outcome(roadsweep.resume(stop.value.folder).path) == outcome(whole.path)
    assert not list(whole.path.rglob("private.yaml"))


def test_dollar_braces_in_a_folders_name_stay_text(tmp_path, monkeypatch):
    home = tmp_path / "a=${seed}"
    recordings.write_udacity(home / "${oc.env:HOME}", recordings.some_angles(25))
    monkeypatch.chdir(home)
    small = [*ON_CPU, "data=udacity", "data.height=16", "data.width=48", "trainer.max_epochs=1"]
    run = roadsweep.train([*small, "data.root=${oc.env:HOME}", "hydra.run.dir=run"])
    assert (run.path, run.result.config["data"]["root"]) == (home / "run", str(home / "${oc.env:HOME}"))
    assert OmegaConf.load(run.path / "config.yaml").data.source.path == str(home / "${oc.env:HOME}")
    assert roadsweep.evaluate(run).metrics["test/mse"] == pytest.approx(run.metrics["test/mse"])

    again = roadsweep.train([f"--config-path={run.path}", "hydra.run.dir=again"])
    assert roadsweep.resume(again.path).metrics == again.metrics == run.metrics


def test_edited_code_is_refused_until_it_is_accepted(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "own_network.py").write_text(OWN_NETWORK)
    (tmp_path / "own_scale.py").write_text("SCALE = 1\n")
    run = roadsweep.train([*TINY, "model._target_=own_network.Net", "trainer.max_epochs=1"])
    assert list(run.result.code) == ["own_network", "own_scale"]

    (tmp_path / "own_scale.py").write_text("SCALE  =  1  # a comment is no edit\n")
    assert roadsweep.resume(run.path).metrics == run.metrics
    (tmp_path / "own_scale.py").write_text("SCALE = 2 - 1\n")
    for use in (roadsweep.resume, roadsweep.evaluate, roadsweep.load):
        with pytest.raises(FolderError, match="The code of own_scale has changed"):
            use(run.path)
    assert roadsweep.evaluate(run.path, accept_code=True).metrics["test/mse"] == pytest.approx(run.metrics["test/mse"])
    roadsweep.resume(run.path, ["accept_code=true"])
    importlib.reload(sys.modules["own_scale"])
    assert roadsweep.load(run.path).epoch == 1


def test_code_that_was_edited_after_its_import_is_refused_until_it_is_reloaded(tmp_path, monkeypatch):
    network, scale = tmp_path / "own_network.py", tmp_path / "own_scale.py"
    network.write_text(OWN_NETWORK)
    scale.write_text("SCALE = 1\n")
    monkeypatch.syspath_prepend(tmp_path)
    module = importlib.import_module("own_network")  # by the user, before roadsweep has seen it
    settings = [*TINY, "model._target_=own_network.Net", "debug=one_batch"]

    network.write_text(OWN_NETWORK.replace("SCALE *", "10 * SCALE *"))
    with pytest.raises(ConfigError, match="own_network has changed since this Python process imported it"):
        roadsweep.train(settings)
    importlib.reload(module)
    assert roadsweep.train(settings).status == "complete"
    scale.write_text("SCALE = 20\n")
    with pytest.raises(ConfigError, match="own_scale has changed since this Python process imported it"):
        roadsweep.train(settings)


def test_a_notebooks_network_may_be_defined_again_but_not_differently(tmp_path, monkeypatch):
    notebook = types.ModuleType("__main__")
    monkeypatch.setitem(sys.modules, "__main__", notebook)
    cell = OWN_NETWORK.replace("from own_scale import SCALE", "SCALE = 1")
    exec(cell, vars(notebook))
    run = roadsweep.train([*TINY, "model._target_=__main__.Net", "debug=one_batch"])
    exec(f"# the same, further down\n{cell}", vars(notebook))
    assert roadsweep.load(run).epoch == 1
    for edited in (cell.replace("SCALE = 1", "SCALE = 2"), cell.replace(".mean(", ".amax(")):
        exec(edited, vars(notebook))
        with pytest.raises(FolderError, match=r"The code of __main__\.Net has changed"):
            roadsweep.load(run)


def test_a_strangers_run_runs_no_code_of_their_choosing(tmp_path, monkeypatch):
    run, marker = roadsweep.train([*TINY, "debug=one_batch"]), tmp_path / "marker"
    (tmp_path / "theirs.py").write_text(f"open({str(marker)!r}, 'w')\n")
    OmegaConf.register_new_resolver("touch", lambda: marker.touch(), replace=True)
    calls = [
        {"_target_": "os.makedirs", "name": str(marker)},
        {"_target_": "roadsweep.runs.files.os.makedirs", "name": str(marker)},
        {"_target_": "roadsweep.formats.read_drives", "path": {"_target_": "os.makedirs", "name": str(marker)}},
        {"_target_": "theirs.anything"},
    ]
    sound = RunFolder(run.path).result_file.read_text()

    def changed(section, key, value):
        record = json.loads(sound)
        record["config"][section][key] = value
        RunFolder(run.path).result_file.write_text(json.dumps(record))

    for call in calls:
        for section, key, value in (("data", "source", call), ("task", "_target_", call["_target_"])):
            changed(section, key, value)
            with pytest.raises(UserError, match=r"roadsweep does not ship|must name a subclass"):
                roadsweep.evaluate(run.path, split="val")
    assert roadsweep.report(run.path).path.is_file()
    changed("data", "name", "${touch:}")
    roadsweep.evaluate(run.path, split="val")
    assert not marker.exists()


def test_a_module_of_the_same_name_elsewhere_is_not_trusted(tmp_path, monkeypatch):
    for folder in ("mine", "download"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "own_network.py").write_text(OWN_NETWORK)
        (tmp_path / folder / "own_scale.py").write_text("SCALE = 1\n")
    monkeypatch.chdir("mine")
    run = roadsweep.train([*TINY, "model._target_=own_network.Net", "debug=one_batch"])
    copy = shutil.copytree(run.path, tmp_path / "download/run")
    del sys.modules["own_network"]
    monkeypatch.chdir(tmp_path / "download")
    with pytest.raises(FolderError, match="--accept-code"):
        roadsweep.load(copy)
    assert "own_network" not in sys.modules
    assert roadsweep.load(copy, accept_code=True).epoch == roadsweep.load(copy).epoch == 1
