import pytest

from roadsweep.reports.contests import contests_of
from roadsweep.reports.sources import read_sources
from roadsweep.runs.standings import standing_of, winner_of
from roadsweep.runs.sweep import SweepFolder
from roadsweep.sweeps.leaderboard import leaderboard
from tests.reports.synthetic import grid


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
        ("data.batch_size", [8, 16], {"trainer.limit_val_batches": 25}, True),  # both reach all 200 frames
        ("data.batch_size", [8, 16], {}, True),
        ("data.height", [32, 64], {}, True),
    ],
)
def test_the_sweep_and_its_report_agree_on_whether_scores_compare(tmp_path, key, values, shared, compare):
    folder = SweepFolder(grid(tmp_path, key, dict(zip(values, [0.2, 0.1], strict=True)), [0], shared))
    sweep = folder.read()
    standings = [standing_of(folder, trial) for trial in sweep.trials]
    assert winner_of(sweep, standings) is (standings[1] if compare else None)
    assert leaderboard(sweep, standings)[0] == ("Leaderboard by val/mse" if compare else "Scores, in no order")
    assert len(contests_of(read_sources([tmp_path]))) == (1 if compare else 2)
