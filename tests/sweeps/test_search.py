import signal
from dataclasses import replace

import numpy as np
import optuna
import pandas as pd
import pytest
from omegaconf import OmegaConf
from optuna.storages.journal import JournalFileBackend, JournalStorage

import roadsweep
from roadsweep.errors import Interrupted
from roadsweep.reports.comparisons import comparisons_of
from roadsweep.reports.groups import groups_of
from roadsweep.reports.sources import read_sources
from roadsweep.runs.files import locked, read_table
from roadsweep.runs.ranking import trial_result
from roadsweep.runs.run import RunFolder
from roadsweep.runs.sweep import SweepFolder
from roadsweep.sweeps.launching import Launcher
from roadsweep.sweeps.progress import write_trials
from roadsweep.training.checkpoint import chosen_checkpoint
from tests.sweeps.commands import GP, command, finished, here, results, snapshot, sweep_here, trials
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


def test_studies_of_one_seed_share_their_start_and_an_exhausted_space_ends(tmp_path, no_report):
    studies = ["hydra.sweeper.acquisition=[lcb,mpi]", "hydra.sweeper.n_initial=2", "hydra.sweeper.pruner=none"]
    studies.append("hydra.sweeper.confirm=0")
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


SPACE = ["hydra/sweeper=gp", "optimizer.lr=tag(log,interval(1e-5,1e-1))", "trainer.max_epochs=2"]
CONFIRMED = [*SPACE, "hydra.sweeper.n_trials=4", "hydra.sweeper.confirm=2", "hydra.sweeper.leaders=1"]


@pytest.fixture(scope="module")
def confirmed(tmp_path_factory, warm_worker):
    folder = tmp_path_factory.mktemp("confirmed")
    return folder, sweep_here(folder, *CONFIRMED)


@pytest.fixture
def no_report(monkeypatch):
    """Drawing one takes longer than all of a toy search's trials."""
    for module in ("search", "grid"):
        monkeypatch.setattr(f"roadsweep.sweeps.{module}.close", lambda *_: None)


def scores(folder):
    return {name: (result.status, result.epochs, result.metrics) for name, result in results(folder).items()}


def test_only_the_best_start_goes_on_and_ends_as_if_it_had_never_paused(confirmed, tmp_path):
    folder, _ = confirmed
    starts = trials(folder)[:2]
    early = [read_table(folder / run / "metrics.csv")["val/mse"][0] for run in starts["runs"]]
    assert starts["epochs"].tolist() == [2 if value == min(early) else 1 for value in early]

    best = folder / starts["runs"][early.index(min(early))]
    unpaused = roadsweep.train([f"--config-path={best}", "--config-name=config", f"hydra.run.dir={tmp_path}"])
    assert unpaused.metrics == RunFolder(best).read().metrics

    journal = optuna.load_study(study_name=None, storage=JournalStorage(JournalFileBackend(f"{folder}/journal.log")))
    assert [trial.state.name.lower() for trial in journal.trials] == trials(folder)["status"].tolist()


def test_it_ends_with_a_verdict_and_everything_follows_the_confirmed_winner(confirmed):
    folder, output = confirmed
    assert "Its test/mse is" in output and "noise" in output and "With one seed" not in output
    assert "interval of the gain" in (folder / "report.html").read_text()
    table = roadsweep.results(folder)
    assert table.query("role == 'trial'")["test/mse"].isna().all()
    fresh = table.query("role == 'confirmation'")
    assert sorted(fresh["seed"]) == [1000, 1000, 1001, 1001]
    rate = fresh.groupby("optimizer.lr")["val/mse"].mean().idxmin()
    best = OmegaConf.load(folder / "best.yaml")
    assert (best.optimizer.lr, best.seed) == (rate, 1000)
    assert str(chosen_checkpoint(folder).parents[1]) == fresh[fresh["optimizer.lr"] == rate]["path"].iloc[0]


def test_stopped_around_every_kind_of_step_it_ends_the_same(confirmed, tmp_path, monkeypatch, no_report):
    launch, seen = Launcher.launch, set()

    def stop_once(launcher, jobs):
        """Before the first continuation, confirmation and test."""
        (job,) = jobs
        run = next(line for line in job if "subdir" in line).split("'")[1]
        step = (run.startswith("confirm"), (tmp_path / run).exists())
        if any(step) and step not in seen:
            seen.add(step)
            raise Interrupted
        launch(launcher, jobs)

    monkeypatch.setattr(Launcher, "launch", stop_once)
    for status in (130, 130, 130, 0):
        sweep_here(tmp_path, *CONFIRMED, status=status)
    pd.testing.assert_frame_equal(trials(tmp_path), trials(confirmed[0]), check_exact=True)
    assert scores(tmp_path) == scores(confirmed[0])


def test_a_grid_is_confirmed_afterwards_and_only_the_winner_and_its_rival_are_tested(tmp_path, no_report):
    sweep_here(tmp_path, "optimizer.lr=0.001,0.003,0.01", "trainer.max_epochs=1")
    assert "on 2 fresh seeds" in here("confirm", tmp_path, "--seeds", 2)
    fresh = roadsweep.results(tmp_path).query("role == 'confirmation'").groupby("optimizer.lr")
    ranking = fresh["val/mse"].mean().sort_values().index
    tested = {ranking[0], ranking[1] if ranking[0] == 0.001 else 0.001}
    assert fresh["test/mse"].count().to_dict() == {rate: 2 * (rate in tested) for rate in ranking}

    done = finished(tmp_path)
    assert roadsweep.resume(tmp_path).best.params == {"optimizer.lr": ranking[0]}
    assert finished(tmp_path) == done
    assert "from 2 to 100 seeds" in here("confirm", tmp_path, "--seeds", 1, status=2)


def test_enqueued_and_earlier_points_come_first_and_a_timeout_leaves_a_winner(confirmed, tmp_path, no_report):
    earlier, _ = confirmed
    wider = [*SPACE, "optimizer.lr=tag(log,interval(1e-6,1))", f"hydra.sweeper.warm_start={earlier}"]
    wider += ["hydra.sweeper.enqueue=[{optimizer.lr:0.00123456}]", "hydra.sweeper.confirm=0"]
    wider += ["hydra.sweeper.train_default=false", "hydra.sweeper.n_initial=2"]
    output = sweep_here(tmp_path, *wider, "hydra.sweeper.timeout=00:00:00:01")
    assert "ends at 1 trials, to finish within the timeout" in output
    assert chosen_checkpoint(tmp_path).is_file()

    sweep_here(tmp_path, *wider, "hydra.sweeper.n_trials=2")
    best = trials(earlier).query("status == 'complete'").sort_values("val/mse")["optimizer.lr"]
    assert trials(tmp_path)["optimizer.lr"].tolist() == [0.00123456, best.iloc[0]]
    sweep = SweepFolder(tmp_path).read()
    assert len(sweep.warm_points) + len(sweep.warm_trials) == 4


@pytest.mark.parametrize(
    ("override", "named"),
    [
        ("hydra.sweeper.enqueue=[{optimizer.lr:5}]", "optimizer.lr=5, outside"),
        ("hydra.sweeper.enqueue=[{model.units:4}]", "model.units, which is not among"),
        ("hydra.sweeper.warm_start=nowhere", "nowhere has no sweep.json"),
    ],
)
def test_a_bad_start_is_named_before_anything_is_written(tmp_path, override, named):
    assert named in sweep_here(tmp_path / "sweep", *SPACE, override, status=2)
    assert not (tmp_path / "sweep/sweep.json").exists()


def test_the_table_shows_a_running_trial_and_the_spread_of_its_seeds(confirmed, tmp_path):
    source, folder = SweepFolder(confirmed[0]), SweepFolder(tmp_path)
    sweep = source.read()
    trial = replace(sweep.trials[-1], role="trial")
    first, second = (run.read() for run in source.runs_of(trial))
    for run, result in zip(folder.runs_of(trial), (first, replace(second, status="interrupted")), strict=True):
        run.write(result)
    with locked(run.path):
        write_trials(folder, replace(sweep, seeds=trial.seeds), [trial_result(folder, trial)])
    (row,) = trials(tmp_path).to_dict("records")
    assert row["status"] == "running"
    assert row["val/mse_sd"] == pytest.approx(abs(first.metrics["val/mse"] - second.metrics["val/mse"]) / 2**0.5)


def test_folds_are_repeats_of_a_trial_and_the_verdict_pools_them(tmp_path, no_report):
    grid = ["optimizer.lr=0.001,0.01", "trainer.max_epochs=1", "data.folds=2"]
    sweep_here(tmp_path, *grid)
    runs = results(tmp_path)
    assert [result.fold for result in runs.values()] == [0, 1, 0, 1]
    errors = np.reshape([result.metrics["test/mse"] for result in runs.values()], (2, 2))
    assert trials(tmp_path)["test/mse"].tolist() == pytest.approx(errors.mean(axis=1))

    (group,) = groups_of(read_sources([tmp_path]))
    rival, _ = comparisons_of(group)
    winner = group.ranking[0].trial.number
    assert rival.by_fold == pytest.approx(errors[1 - winner] - errors[winner])
    assert "fold: [0, 1] → [1]" in sweep_here(tmp_path, *grid, "fold=1", status=2)
