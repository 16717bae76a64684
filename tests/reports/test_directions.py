"""Metrics of which more is better, metrics that were only logged, and a task that the core has never met."""

import logging
import sys
from dataclasses import replace

import numpy as np
import optuna
import pytest
from matplotlib.figure import Figure
from scipy.stats import ttest_ind

from roadsweep.depth.report import depth_blocks
from roadsweep.reports.build import build_report
from roadsweep.reports.curves import curve_blocks
from roadsweep.reports.groups import groups_of, title_of
from roadsweep.reports.leaderboard import leaderboard_blocks, pareto_blocks
from roadsweep.reports.parameters import parameter_blocks
from roadsweep.reports.search import search_blocks
from roadsweep.reports.sources import read_sources
from roadsweep.runs.run import RunFolder
from roadsweep.runs.sweep import SweepFolder
from roadsweep.runs.targets import trust
from roadsweep.steering.report import steering_blocks
from tests.reports.synthetic import BEND_TASK, bend_run, bend_sweep, depth_grid, grid, search
from tests.reports.test_verdict import judged


@pytest.fixture(autouse=True)
def _trusted_task(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    trust(BEND_TASK)


def group_in(folder):
    (group,) = groups_of(read_sources([folder]))
    return group


def drawn(picture):
    figure = Figure()
    picture.draw(figure)
    return figure.axes[0]


def rank_by(path, objective, maximized):
    folder = SweepFolder(path)
    folder.write(replace(folder.read(), objectives=[objective], maximized=[objective] * maximized))
    return path


def test_a_task_with_only_the_required_parts_gets_a_whole_report(tmp_path):
    report = build_report([bend_sweep(tmp_path / "grid", [0.4, 0.9, 0.6])], tmp_path)
    assert report.verdict[0].startswith("The winner among 3 candidates is model.skill=0.9, with val/accuracy 0.")
    assert "Against the trivial baseline (always straight), its test/accuracy is " in report.verdict[2]
    assert all("% higher" in words and "That gain exceeds the noise (" in words for words in report.verdict[1:3])
    tables = {table.name: table for table in report.tables}
    assert list(tables) == ["leaderboard", "margins", "metrics", "logged"]
    default = tables["margins"].frame.iloc[0]
    assert default["Rival"] < default["From"] < 0.9 - 0.4 < default["To"]  # an error could not gain so much
    assert {row for row, _ in tables["metrics"].bold} == {0}
    assert list(tables["logged"].frame) == ["Candidate", "val_acc", "val/wobble"]
    assert tables["logged"].bold == [(0, "val_acc")]  # nobody said which way a wobble is better
    assert [file.stem for file in report.pictures] == ["curves", "logged_curves"]
    assert "val/log_likelihood (nats)" in tables["metrics"].headings


def test_negative_scores_are_compared_by_their_difference(tmp_path):
    (default, _), words = judged(bend_sweep(tmp_path, [0.4, 0.8], ["val/log_likelihood"]))
    assert default.interval[0] < np.log(2) < default.interval[1]
    assert f"its test/log_likelihood is {default.gain:.4g} nats higher" in words


def test_a_logged_objective_is_judged_by_its_seeds_alone(tmp_path):
    (default, constant), words = judged(bend_sweep(tmp_path, [0.4, 0.8], ["val_acc"]))
    scores = [each.seed_scores("val_acc") for each in default.parties]
    assert default.interval == pytest.approx(tuple(ttest_ind(*scores, equal_var=False).confidence_interval()))
    assert (default.metric, default.finding, constant.metric) == ("val_acc", "better", "test/accuracy")
    assert "leaves out the luck of which samples were scored, because val_acc has no score for each sample" in words
    assert "The trivial baseline has no val_acc" in words


def test_seeds_that_agree_exactly_prove_nothing(tmp_path):
    (default, _), words = judged(bend_sweep(tmp_path, [0.4, 0.8], ["val/wobble"]))
    assert default.finding == "cannot tell"
    assert "the seeds show no spread" in words


def test_a_sweep_for_the_smallest_network_compares_by_the_monitor(tmp_path):
    (default, _), _ = judged(bend_sweep(tmp_path, [0.8, 0.4], ["model/parameters"]))
    assert (default.metric, default.finding) == ("test/accuracy", "worse")


def test_limits_and_the_pareto_front_follow_each_direction(tmp_path):
    bend_sweep(tmp_path, [0.4, 0.9, 0.7], ["model/parameters"], [0], {"val/accuracy": 0.6})
    assert "(limited to val/accuracy ≥ 0.6) is model.skill=0.7" in judged(tmp_path)[1]
    picture, table = pareto_blocks(group_in(tmp_path))
    assert list(table.frame["model/parameters"]) == [400, 700, 900]
    assert list(drawn(picture).lines[1].get_ydata()) == [900, 700, 400]


def test_loose_runs_are_ranked_each_by_its_own_monitor(tmp_path):
    for number, (monitor, skill) in enumerate([("val_acc", 0.5), ("val_acc", 0.9), ("val/wobble", 0.9)]):
        bend_run(tmp_path / str(number), skill, {"model.skill": skill}, monitor=monitor)
    logged, wobble = groups = groups_of(read_sources([tmp_path]))
    assert [each.label for each in logged.ranking] == ["model.skill=0.9", "model.skill=0.5"]
    assert title_of(wobble, groups) == "Bends on bends (objective=val/wobble)"
    assert drawn(curve_blocks(logged)[0]).get_ylabel() == "val_acc"


def test_a_maximised_search_climbs_and_leaves_optunas_logging_alone(tmp_path, caplog):
    skills = [0.5, 0.4, 0.7, 0.6, 0.9, 0.3, 0.8, 0.35, 0.45, 0.55]
    sources = read_sources([bend_sweep(tmp_path, skills, ["val/wobble"], [0], studies=["a"])])
    verbosity = optuna.logging.get_verbosity()
    with caplog.at_level(logging.INFO, "optuna"):
        logging.getLogger("optuna").addHandler(caplog.handler)
        best_seen, importance, _ = search_blocks(sources[0], groups_of(sources))
        logging.getLogger("optuna").removeHandler(caplog.handler)
        assert optuna.logging.get_verbosity() == logging.INFO
    assert (caplog.records, optuna.logging.get_verbosity()) == ([], verbosity)
    assert list(drawn(best_seen).lines[1].get_ydata()) == list(np.maximum.accumulate(skills))
    assert [bar.get_width() for bar in drawn(importance).patches] == [1]


def test_importance_asks_what_led_to_the_best_scores_in_either_direction(tmp_path):
    (source,) = read_sources([search(tmp_path, n_trials=14, frames=10)])
    trials = source.ranking()

    def shares(objective, maximized):
        sweep = replace(source.sweep, objectives=[objective], maximized=[objective] * maximized)
        return [bar.get_width() for bar in drawn(parameter_blocks(sweep, trials)[0]).patches]

    for each in trials:
        each.metrics["negated"] = -each.metrics["val/mse"]
    assert shares("negated", True) == shares("val/mse", False) != shares("val/mse", True)


def test_the_best_of_maximised_studies_is_the_highest(tmp_path):
    sources = read_sources([bend_sweep(tmp_path, [0.5, 0.4, 0.9, 0.6], ["val/wobble"], [0], studies=["a", "b"])])
    table = search_blocks(sources[0], groups_of(sources))[2]
    assert table.frame[["Best", "Worst"]].to_numpy().tolist() == [[0.9, 0.6]]


def test_a_strangers_task_is_not_imported_and_still_gets_a_verdict(tmp_path, monkeypatch):
    (tmp_path / "strangers_task.py").write_text("")
    monkeypatch.syspath_prepend(tmp_path)
    for path in bend_sweep(tmp_path / "grid", [0.4, 0.9]).glob("*-*"):
        result = RunFolder(path).read()
        RunFolder(path).write(replace(result, config=result.config | {"task": {"_target_": "strangers_task.Task"}}))
    comparisons, words = judged(tmp_path / "grid")
    assert [(each.finding, each.seeds_alone) for each in comparisons] == [("better", False)] * 2
    assert "The bends task's own sections, units and caveats are left out" in words
    assert group_in(tmp_path / "grid").logged == ["val_acc", "val/wobble"]
    assert "strangers_task" not in sys.modules


@pytest.mark.parametrize(("name", "seeds_alone"), [("mae", False), ("std_ae", True)])
def test_steering_is_compared_on_the_metric_that_ranked_it(tmp_path, name, seeds_alone):
    rank_by(grid(tmp_path, "model", {"pilotnet": 0.2, "jnet": 0.1}), f"val/{name}", maximized=False)
    comparisons, words = judged(tmp_path)
    expected = (f"test/{name}", "better", seeds_alone)
    assert [(each.metric, each.finding, each.seeds_alone) for each in comparisons] == [expected] * 2
    assert " rad over 3 seeds" in words
    group = group_in(tmp_path)
    assert f"val/{name} (rad)" in leaderboard_blocks(group, comparisons)[0].headings
    assert steering_blocks(group)[0].frame["Model"][0] == "model=jnet"


def test_depth_by_a1_darkens_the_highest(tmp_path):
    rank_by(depth_grid(tmp_path), "val/a1", maximized=True)
    (default, _), _ = judged(tmp_path)
    assert default.interval[0] < 0.05 < default.interval[1]
    axes = drawn(depth_blocks(group_in(tmp_path))[2])
    assert (axes.get_title(), axes.images[0].get_cmap().name) == ("val/a1", "Blues")
    assert [text.get_color() for text in axes.texts if "winner" in text.get_text()] == ["white"]
