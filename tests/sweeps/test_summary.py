from dataclasses import replace

from roadsweep.depth import DepthTask
from roadsweep.runs.ranking import TrialResult
from roadsweep.runs.run import RunResult
from roadsweep.runs.sweep import Sweep, Trial
from roadsweep.sweeps.summary import leaderboard


def cell(number, alpha, validation, test):
    metrics = {"val/abs_rel": validation, "val/constant_abs_rel": 0.5, "test/constant_abs_rel": 0.6}
    for prefix, gain in (("test/", 0), ("test/flip/", 0.01), ("test/edge_guided/", 0.02)):
        metrics |= {f"{prefix}abs_rel": test - gain, f"{prefix}a1": 0.8 + gain}
    result = RunResult("run", "depth", "val/abs_rel", 0, {"data": {}, "trainer": {}}, samples={"val": 40})
    result.data["validation_reference"] = "laser scans"
    return TrialResult(Trial(number, {"loss.alpha_ds": alpha}, [f"run{number}"]), [(None, result)], "complete", metrics)


def test_a_depth_grid_is_ranked_on_validation_and_shows_each_post_processing():
    sweep = Sweep("grid", "grid", [], [0], ["val/abs_rel"], space={"loss.alpha_ds": "0.25,1.0"})
    text = "\n".join(leaderboard(sweep, [cell(0, 0.25, 0.3, 0.1), cell(1, 1.0, 0.2, 0.4)], DepthTask()))
    rows = [" ".join(line.split()) for line in text.splitlines()]
    assert rows[2:5] == ["#1 1.0 0.2 0.4", "#0 0.25 0.3 0.1", "constant 0.5 0.6"]
    assert "against laser scans" in text
    assert rows[-6:] == [
        "The winner's test scores, by post-processing",
        "abs_rel a1",
        "none 0.4 0.8",
        "flip 0.39 0.81",
        "edge_guided 0.38 0.82",
        "constant 0.6",
    ]


def test_the_default_shows_the_values_that_it_ran_with():
    sweep = Sweep("search", "gp", [], [0], ["val/abs_rel"], space={"loss.alpha_ds": "interval(0,1)"})
    default = replace(cell(0, 0, 0.4, 0.4), trial=Trial(0, {}, ["default"], role="default", is_default=True))
    default.result.config["loss"] = {"alpha_ds": 0.75}
    table = leaderboard(sweep, [cell(0, 0.25, 0.3, 0.1), default], DepthTask())[1]
    assert table.splitlines()[2].split() == ["default", "0.75", "0.4", "0.4"]
