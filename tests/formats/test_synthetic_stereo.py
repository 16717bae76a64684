import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from roadsweep.formats.synthetic_stereo import CAMERA, RoadScene
from roadsweep.stereo.matching import match_views


@settings(max_examples=5)
@given(st.integers(0, 10_000))
def test_the_ground_truth_is_what_the_two_views_show(seed):
    scene = RoadScene(np.random.default_rng(seed))
    (left, depth), (right, _) = scene.view(0.0), scene.view(CAMERA.baseline_m)
    matched = match_views(left, right)[0]
    error_px = np.abs(matched - CAMERA.focal_baseline(1) / depth)[matched > 0] * left.shape[1]
    assert (matched > 0).mean() > 0.7
    assert np.median(error_px) < 0.5
