import pytest

from roadsweep.runs.ranking import TrialResult
from roadsweep.runs.run import RunResult
from roadsweep.runs.sweep import Sweep, Trial
from roadsweep.sweeps.confirmation import leaders


def ended(number, status, error):
    run = RunResult("run", "steering", "val/mse", 0, {})
    return TrialResult(Trial(number, {"rate": error}, ["run"]), [(None, run)], status, {"val/mse": error})


@pytest.mark.parametrize(("asked", "least", "chosen"), [(3, 1, [1]), (3, 2, [1, 3]), (1, 2, [1, 3])])
def test_a_point_counts_once_and_a_pruned_trial_only_to_make_up_a_pair(asked, least, chosen):
    trials = [("pruned", 0.9), ("complete", 0.2), ("complete", 0.2), ("pruned", 0.5), ("diverged", 0.1)]
    results = [ended(number, *trial) for number, trial in enumerate(trials)]
    sweep = Sweep("search", "gp", [], [0], ["val/mse"], leaders=asked)
    assert [trial.number for trial in leaders(sweep, results, least)] == chosen
