import json
import shlex
import shutil
import signal

import pandas as pd
import pytest

import roadsweep
from roadsweep.runs.run import RunFolder
from roadsweep.runs.sweep import SweepFolder
from tests.sweeps.commands import command, finished, here, results, snapshot, sweep, sweep_here, trials
from tests.sweeps.kills import interrupt

pytestmark = [pytest.mark.xdist_group("grid"), pytest.mark.usefixtures("warm_worker")]

GRID = ["optimizer.lr=0.001,0.01", "seed=0,1", "model.pause=0.02"]


@pytest.fixture(scope="module")
def grid(tmp_path_factory):
    folder = tmp_path_factory.mktemp("grid") / "my sweep"
    return folder, sweep(folder, *GRID)


@pytest.fixture
def copy(grid, tmp_path):
    return shutil.copytree(grid[0], tmp_path / "copy")


def test_a_cell_is_the_mean_of_its_seeds_and_is_tested(grid):
    folder, output = grid
    table, runs = trials(folder), results(folder)
    assert list(runs) == ["000-lr_0.001-seed0", "000-lr_0.001-seed1", "001-lr_0.01-seed0", "001-lr_0.01-seed1"]
    assert table["optimizer.lr"].tolist() == [0.001, 0.01]
    for metric in ("val/mse", "test/mse"):
        one, other = (runs[f"001-lr_0.01-seed{seed}"].metrics[metric] for seed in (0, 1))
        assert one != other
        assert table[metric][1] == pytest.approx((one + other) / 2)
    assert [trial.is_default for trial in SweepFolder(folder).read().trials] == [True, False]
    assert f"{table['val/constant_mse'][0]:.4g}" in output.partition("Leaderboard")[2]
    assert "Warning" not in output
    assert (folder / "report.html").is_file()


def test_the_printed_command_trains_the_winner_again(grid, tmp_path):
    folder, output = grid
    python, script, *arguments = shlex.split(output.partition("To train it: ")[2])
    assert (python, script) == ("python", "train.py")
    here("train", f"hydra.run.dir={tmp_path}", *arguments)
    table = trials(folder)
    winner = results(folder)[table["runs"][table["val/mse"].idxmin()].split()[0]]
    again = RunFolder(tmp_path).read()
    assert (again.config, again.metrics) == (winner.config, winner.metrics)


def test_stopped_at_a_random_moment_it_ends_the_same(grid, tmp_path):
    interrupt(command(tmp_path, *GRID), tmp_path, signal.SIGINT, seed=1)
    here("resume", tmp_path)
    pd.testing.assert_frame_equal(trials(tmp_path), trials(grid[0]), check_exact=True)


def test_growing_trains_only_the_new_cells_and_each_failure_costs_one(copy):
    before = finished(copy)
    output = sweep_here(copy, "model.fault=diverge,raise,refuse,none", "optimizer.lr=1e-2,0.01,0.001", *GRID[1:])
    assert before.items() <= finished(copy).items()
    assert "of which 2 had finished" in output

    table = trials(copy)
    assert table["model.fault"].tolist() == ["none"] * 2 + ["diverge"] * 2 + ["raise"] * 2 + ["refuse"] * 2
    assert table["status"].tolist() == ["complete"] * 2 + ["diverged"] * 2 + ["failed"] * 4
    assert table["cause"][4] == "RuntimeError: the toy broke"
    assert "the toy refuses this value" in table["cause"][6]


def test_a_dead_worker_costs_one_cell_and_a_sweep_with_no_complete_cell_fails(tmp_path, monkeypatch):
    monkeypatch.setattr("roadsweep.sweeps.jobs.ATTEMPTS", 2)  # each costs a new worker
    output = sweep_here(tmp_path, "model.fault=die,diverge", status=2)
    assert trials(tmp_path)["status"].tolist() == ["failed", "diverged"]
    assert "No trial completed" in output
    assert output.count("goes on in a new worker: the worker process died (SIGKILL") == 1


def test_a_sweep_that_saved_nothing_can_be_mended_and_different_data_has_no_one_winner(tmp_path):
    sweep_here(tmp_path, "model.fault=raise", "data.source.seed=0,1", status=2)
    assert "no one winner" in sweep_here(tmp_path, "data.source.seed=0,1")
    assert trials(tmp_path)["status"].tolist() == ["complete"] * 2
    assert not (tmp_path / "best.yaml").exists()


def test_a_grid_grows_from_the_weights_that_it_began_with_and_its_winner_names_them(copy, tmp_path):
    folder, still = tmp_path / "tuned", [f"init_from={copy}", "optimizer.lr=0", "trainer.max_epochs=1"]
    score = RunFolder(roadsweep.load(copy).checkpoint.parents[1]).read().metrics["val/mse"]
    sweep_here(folder, *still, "seed=0")
    shutil.rmtree(copy)
    sweep_here(folder, *still, "seed=0,1")
    again = roadsweep.train([f"--config-path={folder}", "--config-name=best", f"hydra.run.dir={tmp_path}/again"])
    assert [result.metrics["val/mse"] for result in (*results(folder).values(), again)] == [score] * 3


@pytest.mark.parametrize(
    ("overrides", "named"),
    [
        (["trainer.max_epochs=5"], "trainer.max_epochs: 4 → 5"),
        (["optimizer.lr=0.001,0.1"], "optimizer.lr: 0.01 → "),
        (["seed=1,2"], "seed: [0, 1] → [1, 2]"),
        (["hydra/sweeper=gp"], "hydra/sweeper: basic → gp"),
    ],
)
def test_other_work_is_refused_and_the_folder_left_alone(grid, overrides, named):
    before = snapshot(grid[0])
    assert named in sweep_here(grid[0], *GRID, *overrides, status=2)
    assert snapshot(grid[0]) == before


def test_other_data_is_refused(copy):
    path = copy / "001-lr_0.01-seed0" / "result.json"
    record = json.loads(path.read_text())
    record["data"]["fingerprint"] = "of other files"
    path.write_text(json.dumps(record))
    assert "data fingerprint" in sweep_here(copy, *GRID, status=2)


@pytest.mark.parametrize(
    ("overrides", "named"),
    [
        (["optimizer.lrr=0.1,0.2"], "optimizer.lrr"),
        (["data.batch_size=8,0"], "data.batch_size must be"),
        (["+optimizer.eps=1e-8,-1"], "Cannot use the optimizer settings"),
        (["model._target_=tests.sweeps.toy.Toy,tests.training.networks.Column"], "must return angles of shape (2,)"),
        (["optimizer=sgd,adamw", "optimizer.momentum=0.5"], "With optimizer=adamw: 'optimizer.momentum' is not"),
        (["seed=0,1", "--cfg", "job"], "without -m"),
        (["monitor=val/mse,val/mae"], "scored by val/mae and val/mse"),
        (["hydra/sweeper=gp", "model.units=4,8", "hydra.sweeper.objectives=test/mse"], "cannot choose"),
        (["trainer.devices=2", "seed=0,1"], "one device"),
    ],
)
def test_a_mistake_in_any_cell_stops_it_before_anything_is_written(tmp_path, overrides, named):
    assert named in sweep_here(tmp_path / "sweep", *overrides, status=2)
    assert not (tmp_path / "sweep").exists()
