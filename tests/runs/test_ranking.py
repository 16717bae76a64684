import pytest

from roadsweep.depth import DepthTask
from roadsweep.reports.groups import groups_of
from roadsweep.reports.sources import read_sources
from roadsweep.runs.ranking import trial_result, winner_of
from roadsweep.runs.sweep import Sweep, SweepFolder, Trial
from roadsweep.sweeps.summary import leaderboard
from tests.reports.synthetic import depth_run


@pytest.mark.parametrize(
    ("key", "values", "shared", "compare"),
    [
        ("data.laser_cap_m", [80, 50], {}, False),
        ("data.laser_crop", ["garg", None], {}, False),
        ("data.protocol", ["kitti2015", "eigen"], {}, False),
        ("data.focal_px", [700, 720], {}, False),
        ("data.val_fraction", [0.1, 0.2], {}, False),
        ("trainer.limit_val_batches", [None, 0.5], {}, False),
        ("data.batch_size", [8, 16], {"trainer.limit_val_batches": 1}, False),
        ("data.batch_size", [8, 16], {"trainer.limit_val_batches": 25}, True),  # both reach all 40 pairs
        ("data.batch_size", [8, 16], {}, True),
        ("data.height", [32, 64], {}, True),
    ],
)
def test_the_sweep_and_its_report_agree_on_whether_scores_compare(tmp_path, key, values, shared, compare):
    folder = SweepFolder(tmp_path)
    sweep = Sweep("grid", "grid", [], [0], ["val/abs_rel"], space={key: str(values)})
    for number, (value, error) in enumerate(zip(values, [0.2, 0.1], strict=True)):
        sweep.trials.append(Trial(number, {key: value}, [str(number)]))
        depth_run(tmp_path / str(number), error, {key: value, **shared})
    folder.write(sweep)
    results = [trial_result(folder, trial) for trial in sweep.trials]
    assert winner_of(sweep, results) is (results[1] if compare else None)
    assert leaderboard(sweep, results, DepthTask())[0] == (
        "Leaderboard by val/abs_rel" if compare else "Scores, in no order"
    )
    assert len(groups_of(read_sources([tmp_path]))) == (1 if compare else 2)
