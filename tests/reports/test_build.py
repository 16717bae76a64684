import shutil
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from omegaconf import OmegaConf

from roadsweep.depth.report import depth_blocks
from roadsweep.reports.build import build_report
from roadsweep.reports.curves import curve_blocks
from roadsweep.reports.groups import groups_of
from roadsweep.reports.leaderboard import pareto_front
from roadsweep.reports.page import Note
from roadsweep.reports.sources import read_sources
from roadsweep.runs.run import RunFolder
from roadsweep.steering.report import steering_blocks
from tests.reports.synthetic import DAMAGES, depth_grid, depth_run, grid, search, steering_run, write_frames


def tables_of(report):
    return {table.name: table for table in report.tables}


def axes_of(report, name):
    figure = Figure()
    next(picture for picture in report.pictures.values() if picture.name == name).draw(figure)
    return figure.axes[0]


def set_status(path, status, cause=None):
    run = RunFolder(path)
    run.write(replace(run.read(), status=status, cause=cause))


@pytest.fixture(scope="module")
def paper(tmp_path_factory):
    """The steering paper's three sweeps, reported together."""
    root, errors = tmp_path_factory.mktemp("paper"), {"pilotnet": 0.25, "jnet": 0.2, "st_lstm": 0.18}
    write_frames(root / "frames")
    folders = [
        grid(root / "baselines", "model", errors, seeds=[0, 1]),
        grid(root / "retrained", "model", errors, seeds=[0, 1], shared={"retrain": True}),
        search(root / "study", ("lcb", "ei"), (0, 1), n_trials=12, recording=root / "frames"),
    ]
    return build_report(folders, root)


def test_the_steering_tables_hold_the_four_models_and_the_constant(paper):
    tables = tables_of(paper)
    errors = tables["errors"].frame.set_index("Model")
    assert errors.index[0].startswith("study: ")
    assert list(errors.index[1:]) == [*(f"baselines: model={m}" for m in ("st_lstm", "jnet", "pilotnet")), "Constant"]
    stored = [RunFolder(paper.path.parent / f"baselines/1-{seed}").read().metrics["val/mae"] for seed in (0, 1)]
    assert errors.loc["baselines: model=jnet", "val/mae"] == pytest.approx(np.mean(stored))
    assert (0, "val/mse") in tables["errors"].bold
    parts = tables["bias_variance"].frame
    assert list(parts["val/bias2"] + parts["val/variance"]) == pytest.approx(list(parts["val/mse"]))
    assert list(tables["retrained"].frame["Model"][3:]) == ["study: winner, retrained", "Constant"]
    assert len(tables["mann_whitney"].frame) == 6
    assert tables["mann_whitney"].frame["p-value"][0] < 0.001


def test_the_acquisition_study_shows_best_seen_and_what_mattered(paper):
    study = paper.path.parent / "study"

    def best(seed, trials):
        runs = [f"start-{seed}/{number}" if number < 5 else f"ei-{seed}/{number}" for number in range(trials)]
        return min(RunFolder(study / run).read().metrics["val/mse"] for run in runs)

    curve = [np.mean([best(0, trials), best(1, trials)]) for trials in range(5, 13)]
    assert list(axes_of(paper, "best_seen").lines[1].get_ydata()) == pytest.approx(curve)
    assert tables_of(paper)["acquisitions"].frame["Mean"][1] == pytest.approx(curve[-1])
    assert axes_of(paper, "importance").get_yticklabels()[0].get_text() == "model.dropout"
    assert {"curves", "angles", "worst_frames", "best_found", "parallel"} < {file.stem for file in paper.pictures}


def test_the_worst_frame_shown_is_the_one_named(paper):
    axes = axes_of(paper, "worst_frames")
    assert int(axes.images[0].get_array()[0, 0, 0]) == pytest.approx(int(axes.get_title().partition(".")[0]), abs=3)


def test_a_moved_recording_costs_only_the_worst_frames(tmp_path):
    (group,) = groups_of(read_sources([steering_run(tmp_path, 0.1).path]))
    assert Note("The worst frames are left out: the recording has moved from /moved.") in steering_blocks(group)


def test_a_search_that_is_still_going_with_a_limit(tmp_path):
    search(tmp_path, n_trials=9, limits={"model/parameters": 20_000})
    set_status(tmp_path / "start-0/0", "failed", "out of memory")
    set_status(tmp_path / "lcb-0/6", "pruned", "behind the median")
    shutil.rmtree(tmp_path / "lcb-0/8")
    shutil.rmtree(tmp_path / "retrained")
    report = build_report([tmp_path], tmp_path)
    tables = tables_of(report)
    assert tables["unfinished"].frame[["Candidate", "Status", "Cause"]][:2].to_numpy().tolist() == [
        ["trial 0", "failed", "out of memory"],
        ["trial 6", "pruned", "behind the median"],
    ]
    assert report.verdict[-1] == "The work is not finished (2 waiting), so the verdict may change."
    leaders = tables["leaderboard"].frame[1:]
    assert list(leaders["Rank"].notna()) == list(leaders["model/parameters"] <= 20_000)
    assert tables["pareto_front"].frame["model/parameters"].is_monotonic_decreasing


@pytest.mark.parametrize("status", ["failed", "pruned", "interrupted"])
def test_a_sweep_with_no_complete_trial(tmp_path, status):
    report = build_report([grid(tmp_path, "model", {"jnet": 0.1}, seeds=[0], status=status)], tmp_path)
    assert report.verdict[0].startswith("There is no winner: no trial is complete")
    assert list(tables_of(report)["unfinished"].frame["Status"]) == [status]


def test_depth_and_steering_together_get_a_verdict_each(tmp_path):
    report = build_report([depth_grid(tmp_path / "depth"), steering_run(tmp_path / "run", 0.1).path], tmp_path)
    assert report.verdict[0].startswith("These runs fall into 2 groups")
    table = tables_of(report)["depth_test"]
    assert list(table.frame["Post-processing"][:3]) == ["none", "flip", "edge_guided"]
    assert table.frame["Model"][0].endswith("(default)")
    # Both cells with α_lr 0.5 improve on the default in every metric, and the third in none.
    assert set(table.bold) == {(row, metric) for row in range(3, 9) for metric in ("abs_rel", "rms", "a1")}
    heat_map = axes_of(report, "loss_weights")
    assert heat_map.images[0].get_array().tolist() == pytest.approx(np.array([[0.16, 0.17], [0.21, 0.22]]), abs=0.003)
    assert all("±" in text.get_text() for text in heat_map.texts)
    assert len(axes_of(report, "disparities").figure.axes) == 2 * 4


STEERING = {"experiment_name": "steering_paper", "data.name": "sullychen", "data.height": 66, "data.width": 200}
DEPTH = {"experiment_name": "depth_grid", "data.name": "kitti", "data.height": 256, "data.width": 512}


@pytest.mark.parametrize(
    ("change", "scale"),
    [({}, 1), ({}, 0.5), ({"data.height": 32}, 1), ({"trainer.max_epochs": 2}, 1), ({"experiment_name": None}, 1)],
)
def test_published_figures_need_the_papers_data_and_protocol(tmp_path, change, scale):
    samples = {"train": int(24_960 * scale), "val": 6_240, "test": 7_800}
    steering_run(tmp_path / "steering", 0.1, STEERING | {"trainer.max_epochs": 15} | change, samples=samples)
    samples = {"train": int(27_000 * scale), "val": 200, "test": 200}
    depth_grid(tmp_path / "depth", [1], [0], DEPTH | {"trainer.max_epochs": 100} | change, samples=samples)
    depth, steering = groups_of(read_sources([tmp_path]))
    matches = not change and scale == 1
    assert (0.5019 in list(steering_blocks(steering)[0].frame["val/mse"])) == matches
    assert (0.1041 in list(depth_blocks(depth)[0].frame["abs_rel"])) == matches


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4)), min_size=1))
def test_the_pareto_front_is_what_nothing_dominates(points):
    undominated = [not any(a <= x and b <= y and (a, b) != (x, y) for a, b in points) for x, y in points]
    assert pareto_front(np.array(points)).tolist() == undominated


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_damaged_file_costs_only_what_it_held(tmp_path, damage):
    depth = depth_run(tmp_path / "depth", 0.1, {})
    steering = steering_run(tmp_path / "steering", 0.1)
    depth.gallery_file("test").write_bytes(depth.examples_file("test").read_bytes())
    files = [depth.gallery_file("test"), depth.examples_file("test")]
    files += [steering.curves_file, steering.predictions_file("val")]
    for file in files:
        DAMAGES[damage](file)
    of_depth, of_steering = groups_of(read_sources([tmp_path]))
    blocks = depth_blocks(of_depth) + curve_blocks(of_steering) + steering_blocks(of_steering)
    notes = [block.text for block in blocks if isinstance(block, Note)]
    assert [str(file) in note for file, note in zip(files, notes, strict=True)] == [True] * 4
    assert {"depth_test", "errors"} < {getattr(block, "name", None) for block in blocks}


def test_a_damaged_result_is_named_and_blocks_nothing(tmp_path):
    for seed in range(3):
        run = steering_run(tmp_path / str(seed), 0.1, seed=seed)
    OmegaConf.save(run.read().config, run.config_file)
    DAMAGES["cut in a line"](run.result_file)
    report = build_report([tmp_path], tmp_path)
    assert report.verdict[0].endswith("over 2 seeds.")
    assert "The verdict leaves out 1 incomplete run. The report's last section says why." in report.verdict
    assert tables_of(report)["unfinished"].frame["Cause"][0].startswith("result.json is damaged")
