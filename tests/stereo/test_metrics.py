import subprocess
import sys

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from roadsweep.errors import DataError
from roadsweep.stereo import METRICS, depth_metrics, eigen_metrics, kitti2015_metrics


def test_depth_metrics_match_the_reference(golden):
    case = np.load(golden / "metrics_core.npz")
    scores = depth_metrics(case["gt"], case["pred"])
    assert list(scores) == [name for name in METRICS if name != "d1_all"]
    assert list(scores.values()) == pytest.approx(case["out"], rel=1e-9)


def test_kitti2015_matches_the_reference_at_every_known_width(golden):
    case = np.load(golden / "metrics_kitti2015.npz")
    scores = [kitti2015_metrics(predicted, case[f"gt{i}"] / 256) for i, predicted in enumerate(case["pred"])]
    assert tuple(scores[0]) == METRICS
    table = np.array([list(image.values()) for image in scores])
    np.testing.assert_allclose(table, case["per_image"], rtol=1e-4)
    np.testing.assert_allclose(table.mean(0), case["mean"], rtol=1e-4)


@given(st.floats(0.5, 2), st.integers(1, 9), st.integers(1, 9))
def test_a_wrong_scale_is_not_forgiven(factor, height, width):
    scores = kitti2015_metrics(torch.full((height, width), 0.1 / factor), torch.full((20, 100), 10.0), 50)
    assert scores["abs_rel"] == pytest.approx(abs(factor - 1), abs=1e-6)
    assert scores["rms"] == pytest.approx(5 * abs(factor - 1), abs=1e-5)


def test_an_unknown_camera_says_what_to_supply():
    with pytest.raises(DataError, match=r"640 pixels wide.*Give focal_baseline"):
        kitti2015_metrics(np.ones((4, 8)), np.ones((480, 640)))


def test_blank_ground_truth_is_refused():
    with pytest.raises(DataError, match="no pixel to score"):
        kitti2015_metrics(np.ones((4, 8)), np.zeros((375, 1242)))


@pytest.mark.parametrize(
    ("crop", "window"), [("garg", np.s_[153:371, 44:1197]), ("eigen", np.s_[124:342, 44:1197]), (None, np.s_[:, :])]
)
def test_eigen_scores_exactly_the_crop(crop, window):
    true = np.random.default_rng(0).uniform(1, 70, (375, 1242))
    scores = eigen_metrics(np.full((4, 8), 0.1), true, focal_baseline=1242, crop=crop)
    assert scores == pytest.approx(depth_metrics(true[window], 10.0), rel=1e-9)


def test_eigen_puts_zero_disparity_at_the_cap_and_skips_truth_beyond_it():
    scores = eigen_metrics(np.zeros((1, 1)), [[0, 40, 50, 60]], focal_baseline=100, cap=50, crop=None)
    assert scores["rms"] == 10


def test_scoring_does_not_load_torch():
    program = "import sys; from roadsweep.stereo import kitti2015_metrics; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", program], check=True)
