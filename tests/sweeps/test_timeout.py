import os

import pandas as pd

from roadsweep.runs.files import write_table
from roadsweep.runs.ranking import TrialResult
from roadsweep.runs.run import RunFolder, RunResult
from roadsweep.runs.sweep import Sweep, Trial
from roadsweep.sweeps.timeout import seconds_to_finish


def test_a_paused_run_foretells_the_whole_ending(tmp_path):
    sweep = Sweep("search", "gp", [], [0], ["val/mse"], confirm=3, leaders=2)
    run, result = RunFolder(tmp_path), RunResult("run", "steering", "val/mse", 0, {}, "pruned", seconds=25)
    run.write(result)
    run.config_file.touch()
    os.utime(run.config_file, (0, 0))
    os.utime(run.result_file, (29, 29))
    write_table(run.curves_file, pd.DataFrame({"progress": [0.25]}))
    results = [TrialResult(Trial(0, {}, ["run"]), [(run, result)], "pruned", {})]

    # A training takes 100 s and 5 s around it. There are 1 + 9 of them, 6 tests and the report.
    assert seconds_to_finish(sweep, results, width=1, retrain=False) == 10 * 105 + 6 * 5 + 10
    assert seconds_to_finish(sweep, results, width=3, retrain=True) == 5 * 105 + 2 * 5 + 10
    assert seconds_to_finish(sweep, [], width=1, retrain=False) is None
