import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from roadsweep.stereo import StereoLoss
from roadsweep.stereo.loss import pyramid
from tests.stereo import plain


@pytest.fixture
def case(golden):
    return {name: torch.tensor(array).float() for name, array in np.load(golden / "losses.npz").items()}


@pytest.fixture
def inputs(case):
    return [case[f"disp{scale}"].requires_grad_() for scale in range(4)], case["left"], case["right"]


def test_terms_and_gradients_match_the_reference(case, inputs):
    terms = StereoLoss(vertical_smoothness=False)(*inputs)
    expected = [case[name] for name in ("total", "appearance", "smoothness_x", "lr")]
    torch.testing.assert_close(list(terms), expected, rtol=1e-5, atol=0)
    for scale, gradient in enumerate(torch.autograd.grad(terms.total, inputs[0])):
        expected = case[f"grad{scale}"]
        torch.testing.assert_close(gradient, expected, rtol=0, atol=1e-4 * expected.abs().max())


def test_the_default_adds_vertical_smoothness(case, inputs):
    both = case["smoothness_x"] + case["smoothness_y"]
    torch.testing.assert_close(StereoLoss()(*inputs).smoothness, both, rtol=1e-5, atol=0)


def test_pyramid_matches_the_reference(case):
    torch.testing.assert_close(pyramid(case["left"], 4), [case[f"left_pyramid{scale}"] for scale in range(4)])


@given(st.integers(1, 3), st.integers(3, 5), st.integers(3, 7), st.tuples(*[st.sampled_from([0.25, 1, 2])] * 3))
def test_equals_the_plain_formula(batch, height, width, alphas):
    torch.manual_seed(0)
    left, right = (torch.rand(batch, 2 * height, 2 * width, 3).permute(0, 3, 1, 2) for _ in range(2))
    disparities = [(0.3 * torch.rand(batch, 2, k * height, k * width)).requires_grad_() for k in (2, 1)]
    expected = plain.stereo_loss(disparities, left, right, *alphas)
    plain.assert_same(StereoLoss(*alphas)(disparities, left, right).total, expected, disparities)


def test_autocast_changes_nothing(inputs):
    with torch.autocast("cpu", torch.bfloat16):
        mixed = StereoLoss()(*inputs)
    torch.testing.assert_close(mixed, StereoLoss()(*inputs), rtol=0, atol=0)


def test_compiles_as_one_graph_with_the_same_gradients(inputs):
    disparities, left, right = inputs
    traced = torch.compile(StereoLoss(), backend="aot_eager", fullgraph=True)  # generating code would take a minute
    plain.assert_same(
        traced(disparities[:1], left, right).total, StereoLoss()(disparities[:1], left, right).total, disparities[:1]
    )
