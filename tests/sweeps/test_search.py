import signal

import optuna
import pandas as pd
import pytest
from omegaconf import OmegaConf
from optuna.storages.journal import JournalFileBackend, JournalStorage

from roadsweep.runs.sweep import SweepFolder
from tests.sweeps.commands import GP, command, finished, results, snapshot, sweep_here, trials
from tests.sweeps.kills import interrupt

pytestmark = [pytest.mark.xdist_group("search"), pytest.mark.usefixtures("warm_worker")]

LIMIT = 2000  # the toy has 98 × units + 1 parameters
SEARCH = [*GP, "model.units=choice(4,8,16,32)", "model.pause=0.01", "hydra.sweeper.retrain=true"]
SEARCH += [f"hydra.sweeper.limits={{model/parameters:{LIMIT}}}", "hydra.sweeper.n_trials=9"]


@pytest.fixture(scope="module")
def search(tmp_path_factory, warm_worker):
    folder = tmp_path_factory.mktemp("search")
    sweep_here(folder, *SEARCH)
    return folder


def test_trials_are_distinct_pruned_only_after_the_start_and_never_tested(search):
    table = trials(search)
    assert table["trial"].tolist() == list(range(9))
    assert not table.duplicated(["optimizer.lr", "model.units"]).any()
    assert set(table["status"][:3]) == {"complete"}
    pruned = table[table["status"] == "pruned"]
    assert set(pruned["epochs"]) in ({2}, {3}, {2, 3})
    assert not table.filter(like="test/").size

    storage = JournalStorage(JournalFileBackend(str(search / "journal.log")))
    journal = optuna.load_study(study_name="lcb-s0", storage=storage).trials
    assert [trial.value for trial in journal] == table["val/mse"].tolist()


def test_the_winner_keeps_the_limit_and_is_retrained_and_the_default_stands_by(search):
    table = trials(search).query("status == 'complete'")
    winner = table.loc[table[table["model/parameters"] <= LIMIT]["val/mse"].idxmin()]
    best = OmegaConf.load(search / "best.yaml")
    assert (best.optimizer.lr, best.model.units) == (winner["optimizer.lr"], winner["model.units"])
    assert (best.test, best.retrain) == (True, False)

    default, retrained = SweepFolder(search).read().trials[9:]
    runs = results(search)
    assert (default.role, default.is_default, runs[default.runs[0]].config["optimizer"]["lr"]) == (
        "default",
        True,
        1e-3,
    )
    final = runs[retrained.runs[0]]
    assert final.config["optimizer"]["lr"] == winner["optimizer.lr"]
    assert final.samples["train"] > runs[winner["runs"]].samples["train"]
    assert "test/mse" in final.metrics


def test_extended_and_killed_at_a_random_moment_it_ends_the_same(search, tmp_path):
    sweep_here(tmp_path, *SEARCH, "hydra.sweeper.n_trials=4")
    assert len(trials(tmp_path)) == 4
    interrupt(command(tmp_path, *SEARCH), tmp_path, signal.SIGKILL, seed=1)
    kept = finished(tmp_path)
    sweep_here(tmp_path, *SEARCH)
    assert kept.items() <= finished(tmp_path).items()
    pd.testing.assert_frame_equal(trials(tmp_path), trials(search), check_exact=True)
    assert (tmp_path / "best.yaml").read_text() == (search / "best.yaml").read_text()


@pytest.mark.parametrize(
    ("override", "named"),
    [
        ("model.units=choice(4,8)", "model.units: choice(4,8,16,32) → choice(4,8)"),
        ("hydra.sweeper.acquisition=ei", "['lcb-s0'] → ['ei-s0']"),
        ("data.batch_size=16", "data.batch_size: 32 → 16"),
    ],
)
def test_other_work_is_refused_and_the_folder_left_alone(search, override, named):
    before = snapshot(search)
    assert named in sweep_here(search, *SEARCH, override, status=2)
    assert snapshot(search) == before


def test_studies_of_one_seed_share_their_start_and_an_exhausted_space_ends(tmp_path):
    studies = ["hydra.sweeper.acquisition=[lcb,mpi]", "hydra.sweeper.n_initial=2", "hydra.sweeper.pruner=none"]
    output = sweep_here(
        tmp_path, "hydra/sweeper=gp", "model.units=4,8,16", "seed=0,1", "trainer.max_epochs=1", *studies
    )
    assert "mpi-s0 ends at 3 trials" in output
    lcb, mpi = (study.drop(columns="study").reset_index(drop=True) for _, study in trials(tmp_path).groupby("study"))
    pd.testing.assert_frame_equal(lcb, mpi)
    assert sorted(lcb["model.units"]) == [4, 8, 16]
    assert len(results(tmp_path)) == 3 * 2  # the default config is one of the trials


def test_a_logged_objective_is_the_monitor_too_and_a_limit_may_be_negative(tmp_path):
    logged = ["task._target_=tests.training.test_lightning.LoggingTask", "minimize=val/own_mae", "maximize=peak"]
    search = ["hydra.sweeper.objectives=[val/own_mae]", "hydra.sweeper.limits={peak:-9}", "hydra.sweeper.n_trials=4"]
    sweep_here(tmp_path, *GP, *logged, *search, "trainer.max_epochs=1", "hydra.sweeper.train_default=false")
    assert [result.monitor for result in results(tmp_path).values()] == ["val/own_mae"] * 4
    assert OmegaConf.load(tmp_path / "best.yaml").monitor == "val/own_mae"
