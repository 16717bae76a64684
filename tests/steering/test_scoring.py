import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from roadsweep.steering.scoring import angle_metrics


def test_the_papers_five_metrics():
    expected = {"mse": 14 / 3, "mae": 2, "std_ae": 1, "bias2": 4 / 9, "variance": 38 / 9}
    assert angle_metrics(np.array([1.0, -2.0, 3.0])) == pytest.approx(expected)


@given(st.lists(st.floats(-9, 9), min_size=1, max_size=30))
def test_the_squared_error_is_bias_and_variance(errors):
    metrics = angle_metrics(np.array(errors))
    assert metrics["mse"] == pytest.approx(metrics["bias2"] + metrics["variance"])
    assert np.isfinite(metrics["std_ae"])
