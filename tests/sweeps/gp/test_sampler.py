"""The acquisitions against their closed forms, written for minimising as the paper does."""

import numpy as np
import pytest
from optuna._gp import gp, prior
from optuna._gp.search_space import SearchSpace
from optuna.distributions import FloatDistribution
from scipy.stats import norm

from roadsweep.sweeps.gp.sampler import acquisition_function

PLACES = np.array([[0.05], [0.3], [0.45], [0.7], [0.95]])
VALUES = np.array([0.9, -1.2, -0.8, 1.4, -0.3])
QUERIES = np.linspace(0, 1, 41)[:, None]


@pytest.fixture(scope="module")
def model():
    """Fitted, as Optuna fits it, to the negated values."""
    return gp.fit_kernel_params(PLACES, -VALUES, np.array([False]), prior.default_log_prior, 1e-6, False)


@pytest.fixture(scope="module")
def posterior(model):
    """Mean and deviation of the values themselves, from the Matérn 5/2 formula."""

    def kernel(one, other):
        distance = np.sqrt(5) * np.abs(one - other.T) / model.length_scales[0]
        return float(model.kernel_scale) * (1 + distance + distance**2 / 3) * np.exp(-distance)

    cross = kernel(QUERIES, PLACES)
    weights = cross @ np.linalg.inv(kernel(PLACES, PLACES) + float(model.noise_var) * np.eye(len(PLACES)))
    return weights @ VALUES, np.sqrt(float(model.kernel_scale) - (weights * cross).sum(axis=1))


def scores(name, model):
    space = SearchSpace({"x": FloatDistribution(0, 1)})
    return acquisition_function(name, model, space, best=-VALUES.min()).eval_acqf_no_grad(QUERIES)


def test_lower_confidence_bound(model, posterior):
    mean, deviation = posterior
    np.testing.assert_allclose(-scores("lcb", model), mean - 2 * deviation, atol=1e-6)


def test_expected_improvement(model, posterior):
    mean, deviation = posterior
    gain = VALUES.min() - mean - 0.01
    expected = gain * norm.cdf(gain / deviation) + deviation * norm.pdf(gain / deviation)
    assert expected.max() > 0.01
    np.testing.assert_allclose(np.exp(scores("ei", model)), expected, atol=1e-6)


def test_probability_of_improvement(model, posterior):
    mean, deviation = posterior
    expected = norm.cdf((VALUES.min() - mean - 0.01) / deviation)
    np.testing.assert_allclose(np.exp(scores("mpi", model)), expected, atol=1e-6)
