"""Work stored by each released format must open, whole, in every later release. Never regenerate these folders."""

import json
import shutil
from pathlib import Path

import optuna
import pytest
from optuna.storages.journal import JournalFileBackend, JournalStorage

from roadsweep import networks
from roadsweep.inference.evaluate import evaluate
from roadsweep.reports.build import build_report
from roadsweep.runs.files import read_table
from roadsweep.runs.run import RunFolder
from tests.training.runs import command, curves

STORED = Path(__file__).parent / "stored"


@pytest.fixture(params=sorted(path.name for path in STORED.iterdir()))
def stored(request, tmp_path):
    """A synthetic drive, a finished run, an interrupted copy of it, and a search of three trials."""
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
    done = command("resume", stored / "interrupted", f"data.root={stored / 'drive'}")
    assert done.returncode == 0, done.stderr
    assert curves(stored / "interrupted").head(len(before)).equals(before)
    assert len(before) < len(curves(stored / "interrupted")) == len(curves(stored / "run"))


def test_a_study_is_extended(stored):
    before = read_table(stored / "study/trials.csv")
    done = command("resume", stored / "study", f"data.root={stored / 'drive'}", "hydra.sweeper.n_trials=4")
    assert done.returncode == 0, done.stderr
    after = read_table(stored / "study/trials.csv")
    assert (len(after), after["val/mse"].tolist()[:3]) == (4, before["val/mse"].tolist())
