"""The table that `roadsweep.results` returns."""

import shutil
import subprocess
import sys

import pytest

import roadsweep
from roadsweep.errors import UserError
from tests.reports.synthetic import grid, search, steering_run


def test_a_grid_has_a_row_for_each_run_that_has_started(tmp_path):
    grid(tmp_path, "model", {"jnet": 0.1, "pilotnet": 0.2}, seeds=[0, 1], frames=10)
    shutil.rmtree(tmp_path / "1-1")
    table = roadsweep.results(tmp_path)
    assert list(table)[:7] == ["name", "trial", "role", "status", "seed", "model", "val/mse"]
    assert list(table)[-4:] == ["epochs", "seconds", "cause", "path"]
    assert table[["trial", "seed", "model"]].to_numpy().tolist() == [[0, 0, "jnet"], [0, 1, "jnet"], [1, 0, "pilotnet"]]
    assert list(table.dtypes[["trial", "seed", "val/mse", "cause"]].astype(str)) == ["Int64", "int64", "float64", "str"]


def test_runs_that_studies_share_are_listed_once(tmp_path):
    table = roadsweep.results(search(tmp_path, ("lcb", "ei"), n_trials=3, n_initial=2, frames=10))
    assert table["path"].is_unique
    assert list(table["study"].fillna("none")) == ["lcb-0"] * 3 + ["ei-0", "none"]
    assert table["optimizer.lr"].dtype == float


def test_every_loose_run_is_listed_beside_a_sweeps(tmp_path):
    grid(tmp_path / "grid", "model", {"jnet": 0.1}, seeds=[0], frames=10)
    for name, lr in {"a": 0.1, "b": 0.1, "c": 0.5}.items():
        steering_run(tmp_path / name, 0.1, {"optimizer.lr": lr}, frames=10)
    steering_run(tmp_path / "d", 0.1, status="failed", cause="out of memory", metrics={"seed": 0.5}, frames=10)
    table = roadsweep.results(tmp_path).set_index("name")
    assert table["optimizer.lr"].to_dict() == {"0-0": 0.001, "a": 0.1, "b": 0.1, "c": 0.5, "d": 0.001}
    assert list(table["model"]) == ["jnet", *["st_lstm"] * 4]
    assert list(table["sweep"].notna()) == list(table["trial"].notna()) == [True, *[False] * 4]
    assert list(table.loc["d", ["status", "cause", "seed", "logged/seed"]]) == ["failed", "out of memory", 0, 0.5]


def test_a_sweep_that_has_just_begun_gives_an_empty_table(tmp_path):
    shutil.rmtree(grid(tmp_path, "model", {"jnet": 0.1}, seeds=[0], frames=10) / "0-0")
    assert roadsweep.results(tmp_path).empty


def test_no_folder_is_refused():
    with pytest.raises(UserError, match="Give the folders"):
        roadsweep.results()


def test_the_table_needs_neither_matplotlib_nor_torch(tmp_path):
    steering_run(tmp_path, 0.1, frames=10)
    code = "import sys, roadsweep; roadsweep.results(sys.argv[1]); print({'torch', 'matplotlib'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code, tmp_path], text=True) == "set()\n"
