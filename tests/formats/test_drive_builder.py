import tracemalloc

import numpy as np
import pytest

from roadsweep.formats import read_drives
from roadsweep.formats.drive import frame_intervals, frame_rate, time_gaps


@pytest.mark.parametrize(
    ("steps", "gaps"),
    [
        ([0.057, 0.338, 0.057], []),
        ([0.003, 0.021, 0, 0.003], []),
        ([0.05, 0.5, 0.05], [1]),
        ([0.05, 80], [1]),
        ([1, 2, 1, 4, 1], [3]),
        ([0, 0, 0, 1, 0, 0, 0, 1], []),
        ([0.05, -0.01, 0.05], [1]),
        ([], []),
    ],
    ids=["stall", "jitter", "pause", "short drive", "slow camera", "whole seconds", "clock set back", "one frame"],
)
def test_time_gaps(steps, gaps):
    assert np.flatnonzero(time_gaps(np.array(steps, float))).tolist() == gaps


def test_a_drive_keeps_a_few_dozen_bytes_a_frame(tmp_path):
    rows = 20_000
    (tmp_path / "data.txt").write_text("".join(f"{row}.jpg 1.5\n" for row in range(rows)))
    tracemalloc.start()
    (drive,) = read_drives(tmp_path, require_frames=False)
    kept, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert len(drive) == rows
    assert kept < 60 * rows
    assert peak < 400 * rows


def test_the_rate_leaves_out_pauses_and_sees_through_a_coarse_clock():
    times, starts = np.array([0, 0.1, 0.3, 60, 60.1]), np.array([True, False, False, True, False])
    assert frame_rate(times, starts) == pytest.approx(7.5)
    assert frame_intervals(times, starts)[[1, 2, 4]] == pytest.approx([0.1, 0.2, 0.1])
    assert frame_intervals(np.arange(21) // 10, np.arange(21) == 0) == pytest.approx(np.full(21, 0.1))
