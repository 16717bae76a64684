import shlex
from dataclasses import replace

import pytest

import roadsweep
from roadsweep.errors import ConfigError
from roadsweep.reports.comparisons import against, candidate_named, comparisons_of
from roadsweep.reports.groups import groups_of
from roadsweep.reports.sources import read_sources
from roadsweep.reports.verdict import verdict_of
from roadsweep.runs.files import read_table, write_table
from roadsweep.runs.run import RunFolder
from roadsweep.runs.sweep import SweepFolder, Trial
from tests.reports.synthetic import DAMAGES, depth_grid, grid, search, steering_run


def judged(*folders):
    (group,) = groups_of(read_sources(list(folders)))
    comparisons = comparisons_of(group) if group.ranking else []
    return comparisons, "\n".join(getattr(block, "text", block) for block in verdict_of(group, comparisons))


def test_a_clear_gain_is_judged_on_test_frames(tmp_path):
    (default, constant), words = judged(grid(tmp_path, "model", {"pilotnet": 0.2, "jnet": 0.1}, frames=600))
    assert words.startswith("The winner among 2 candidates is model=jnet, with val/mse 0.0")
    assert "Against the default config (model=pilotnet), its test/mse is 7" in words
    assert words.count("That gain exceeds the noise") == 2
    assert default.interval[0] < 0.2**2 - 0.1**2 < default.interval[1]
    assert constant.theirs == pytest.approx(RunFolder(tmp_path / "0-0").read().metrics["test/constant_mse"])
    assert "synthetic" in words
    assert "can drive" not in words


def test_equal_models_are_within_the_noise(tmp_path):
    _, words = judged(grid(tmp_path, "model", {"pilotnet": 0.2, "st_lstm": 0.2}, warnings=["Angles look small."]))
    assert "within the noise" in words
    assert "does not show that it can drive" in words
    assert "Every run warned: Angles look small." in words


def test_a_winner_that_loses_to_the_constant_is_called_worse(tmp_path):
    (runner_up, constant), words = judged(grid(tmp_path, "model", {"pilotnet": 0.6, "jnet": 0.9}, frames=600))
    assert "That is the default config." in words
    assert runner_up.rival == "the runner-up (model=jnet)"
    assert constant.finding == "worse"


def test_test_scores_never_choose_the_winner(tmp_path):
    grid(tmp_path, "model", {"pilotnet": 0.2, "jnet": 0.1}, seeds=[0])
    run = RunFolder(tmp_path / "0-0")
    run.write(replace(run.read(), metrics=run.read().metrics | {"test/mse": 0.001}))
    _, words = judged(tmp_path)
    assert "is model=jnet" in words
    assert "higher" in words


def test_without_test_scores_the_interval_widens_with_the_candidates(tmp_path):
    errors = {0.001: 0.2, 0.01: 0.1}
    few, _ = judged(grid(tmp_path / "few", "optimizer.lr", errors, tested=False))
    many, words = judged(grid(tmp_path / "many", "optimizer.lr", errors | {1: 0.3, 2: 0.3, 3: 0.3}, tested=False))
    assert (few[0].ours, few[0].theirs) == (many[0].ours, many[0].theirs)
    assert many[0].interval[0] < few[0].interval[0]
    assert "looks better than it is. Its interval is widened" in words


def test_one_seed_cannot_tell(tmp_path):
    comparisons, words = judged(grid(tmp_path, "model", {"pilotnet": 0.2, "jnet": 0.01}, seeds=[0]))
    assert [comparison.interval for comparison in comparisons] == [None, None]
    assert "cannot tell" in words
    assert f"roadsweep confirm {tmp_path}" in words


def test_a_search_is_judged_through_its_retrained_winner(tmp_path):
    errors = {"pilotnet": 0.25, "jnet": 0.2}
    grid(tmp_path / "baselines", "model", errors, seeds=[0])
    grid(tmp_path / "retrained", "model", errors, seeds=[0], shared={"retrain": True, "patience": None})
    search(tmp_path / "study", n_trials=8)
    (default, _), words = judged(tmp_path)
    assert default.ours == RunFolder(tmp_path / "study/retrained").read().metrics["test/mse"]
    assert default.theirs == RunFolder(tmp_path / "retrained/0-0").read().metrics["test/mse"]
    assert "test/mse after retraining" in words
    assert "There is no winner: winners are chosen on validation" in judged(tmp_path / "retrained")[1]


def test_a_search_can_lose_to_its_reference_run(tmp_path):
    folder = SweepFolder(search(tmp_path, n_trials=3))
    sweep = folder.read()
    sweep.trials.append(Trial(0, {}, ["default"], role="default", is_default=True))
    folder.write(sweep)
    steering_run(tmp_path / "default", 0.05, tested=False)
    (default, _), words = judged(tmp_path)
    assert words.startswith("The winner among 3 candidates is trial")
    assert default.ours > default.theirs


def test_no_trial_within_the_limit(tmp_path):
    _, words = judged(search(tmp_path, n_trials=2, limits={"model/parameters": 10}))
    assert "There is no winner: no complete trial may win (limited to model/parameters ≤ 10)." in words


def test_predictions_that_cannot_be_paired_are_not_judged(tmp_path):
    file = RunFolder(grid(tmp_path, "model", {"pilotnet": 0.2, "jnet": 0.1}) / "0-1").predictions_file("test")
    write_table(file, read_table(file)[::-1])
    (default, constant), _ = judged(tmp_path)
    assert (default.finding, constant.finding) == ("cannot tell", "better")


@pytest.mark.parametrize("damage", DAMAGES)
def test_without_whole_predictions_the_seeds_alone_judge(tmp_path, damage):
    grid(tmp_path, "model", {"pilotnet": 0.2, "jnet": 0.1}, seeds=[0, 1])
    file = RunFolder(tmp_path / "0-1").predictions_file("test")
    DAMAGES[damage](file)
    (default, constant), words = judged(tmp_path)
    assert (default.seeds_alone, constant.seeds_alone) == (True, False)
    assert str(file) in words


def test_depth_is_judged_scene_by_scene(tmp_path):
    (default, constant), _ = judged(depth_grid(tmp_path))
    assert (default.metric, default.finding, constant.finding) == ("test/abs_rel", "better", "better")
    assert default.interval[0] < 0.05 < default.interval[1]


def test_the_command_for_more_seeds_survives_the_shell(tmp_path):
    folder = search(tmp_path / "it's $HOME, <b> ${seed}", n_trials=2)
    (command,) = (line for line in judged(folder)[1].splitlines() if line.startswith("roadsweep"))
    assert shlex.split(command) == ["roadsweep", "confirm", str(folder)]


def test_fresh_seeds_overrule_a_lucky_trial_but_only_once_all_have_ended(tmp_path):
    errors = {0.001: 0.3, 0.01: 0.05, 0.1: 0.06, 1: 0.07}
    folder = SweepFolder(grid(tmp_path, "optimizer.lr", errors, seeds=[0], tested=False))
    sweep = folder.read()
    for trial, error in zip(sweep.trials[:3], (0.3, 0.2, 0.1), strict=True):
        runs = [f"confirm-{trial.number}-{seed}" for seed in (7, 8, 9)]
        sweep.trials.append(replace(trial, runs=runs, role="confirmation", seeds=[7, 8, 9]))
        for seed, run in enumerate(runs, 7):
            steering_run(tmp_path / run, error, trial.params, seed)
    folder.write(sweep)
    (default, _), words = judged(tmp_path)
    assert words.startswith("The winner among 4 candidates, of which 3 were confirmed, is optimizer.lr=0.1,")
    assert (default.metric, default.finding, default.choices) == ("test/mse", "better", 1)

    (tmp_path / "confirm-1-9/result.json").unlink()
    assert "is optimizer.lr=0.01," in judged(tmp_path)[1]


def test_every_candidate_is_held_against_a_named_baseline(tmp_path):
    grid(tmp_path / "few", "model", {"pilotnet": 0.2, "jnet": 0.1}, frames=600)
    grid(tmp_path / "many", "model", {"pilotnet": 0.2, "jnet": 0.1, "st_lstm": 0.2, "motion_net": 0.4}, frames=600)
    report = roadsweep.report(tmp_path / "many", baseline="pilotnet")
    table = read_table(tmp_path / "many/report/tables/ablations.csv").set_index("Candidate")
    assert table["Finding"].to_dict() == {
        "model=pilotnet": "baseline",
        "model=jnet": "better",
        "model=st_lstm": "within the noise",
        "model=motion_net": "worse",
    }
    assert any(line.startswith("Worse: model=motion_net") for line in report.verdict)

    (group,) = groups = groups_of(read_sources([tmp_path / "few"]))
    (alone,) = against(group, *candidate_named("default", groups))
    assert alone.gain == pytest.approx(table["Gain"]["model=jnet"])
    assert table["From"]["model=jnet"] < alone.interval[0]
    with pytest.raises(ConfigError, match="model=jnet; model=pilotnet"):
        candidate_named("vgg", groups)
