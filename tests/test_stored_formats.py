"""Work stored by each released format must open, whole, in every later release. Never regenerate these folders."""

import json
import shutil
from pathlib import Path

import optuna
import pytest
from optuna.storages.journal import JournalFileBackend, JournalStorage

import roadsweep
from roadsweep import networks
from roadsweep.inference.evaluate import evaluate
from roadsweep.inference.export import export
from roadsweep.reports.build import build_report
from roadsweep.runs.files import read_table
from roadsweep.runs.run import RunFolder
from roadsweep.runs.sweep import SweepFolder
from tests.training.runs import curves

pytestmark = [pytest.mark.xdist_group("stored"), pytest.mark.usefixtures("warm_worker")]

STORED = Path(__file__).parent / "stored"


@pytest.fixture(params=sorted(path.name for path in STORED.iterdir()))
def stored(request, tmp_path):
    """A synthetic drive, a finished run, an interrupted copy of it, a search of three trials and a grid of two."""
    return shutil.copytree(STORED / request.param, tmp_path / "stored")


def test_a_checkpoint_gives_its_stored_scores(stored):
    scores = evaluate(stored / "run", [f"data.root={stored / 'drive'}"]).metrics
    assert scores["test/mse"] == pytest.approx(RunFolder(stored / "run").read().metrics["test/mse"], rel=1e-3)


def test_every_network_still_takes_its_stored_weights(stored):
    for name, shapes in json.loads((stored / "weight_shapes.json").read_bytes()).items():
        network = getattr(networks, name)(**({"pretrained": False} if name.startswith("Resnet") else {}))
        current = [(key, list(weights.shape)) for key, weights in network.state_dict().items()]
        assert current == list(shapes.items())  # in order, since the optimiser's state goes by position


def test_runs_and_studies_are_reported(stored):
    assert "The winner among" in build_report([stored / "run", stored / "study"], stored).verdict[0]
    journal = JournalStorage(JournalFileBackend(str(stored / "study/journal.log")))
    assert len(optuna.load_study(study_name=None, storage=journal).trials) == 3


def test_an_interrupted_run_continues(stored):
    before = curves(stored / "interrupted")
    assert roadsweep.resume(stored / "interrupted", [f"data.root={stored / 'drive'}"]).status == "complete"
    assert curves(stored / "interrupted").head(len(before)).equals(before)
    assert len(before) < len(curves(stored / "interrupted")) == len(curves(stored / "run"))


def test_a_study_is_extended(stored):
    before = read_table(stored / "study/trials.csv")
    roadsweep.resume(stored / "study", [f"data.root={stored / 'drive'}", "hydra.sweeper.n_trials=4"])
    after = read_table(stored / "study/trials.csv")
    assert (len(after), after["val/mse"].tolist()[:3]) == (4, before["val/mse"].tolist())
    if json.loads((stored / "run/result.json").read_bytes())["format"] == 1:
        sweep = SweepFolder(stored / "study").read()
        assert (sweep.pruner_warmup, sweep.confirm, sweep.asynchronous) == (2, 0, False)  # as it began


def test_a_grid_grows_and_is_exported_and_its_best_config_trains(stored):
    grid, moved = stored / "grid", f"data.root={stored / 'drive'}"
    before = roadsweep.results(grid)
    best = before.loc[before["val/mse"].idxmin()]
    settings = [moved, "monitor=val/mse", f"hydra.run.dir={stored}/again"]  # format 1 had no monitor
    again = roadsweep.train([f"--config-path={grid}", "--config-name=best", *settings])
    assert again.metrics["val/mse"] == pytest.approx(best["val/mse"], rel=0.02)  # processors round differently
    assert export(grid).path == Path(best["path"], "model.onnx")

    grown = roadsweep.resume(grid, [moved, "optimizer.lr=0.001,0.01,0.0"])
    after = roadsweep.results(grid)
    assert after["val/mse"].tolist()[:2] == before["val/mse"].tolist()
    assert after["status"].tolist() == ["complete"] * 3
    assert grown.best.params == {"optimizer.lr": best["optimizer.lr"]}  # so old and new runs compare
