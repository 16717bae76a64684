import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from roadsweep.stereo import HintedLoss, depth_metrics
from tests.stereo import plain


def flat(disparity):
    torch.manual_seed(0)
    return [torch.full((2, 2, 32 >> scale, 64 >> scale), disparity, requires_grad=True) for scale in range(4)]


def loss(disparities, hints):
    return HintedLoss()(disparities, *torch.rand(2, 2, 3, 32, 64), hints).total


def test_unknown_hints_and_the_right_view_do_not_count():
    disparities, hints = flat(0.199), 0.099 * (torch.rand(2, 2, 32, 64) < 0.1)
    hints[:, 1] = 0.25
    assert loss(disparities, hints).item() == pytest.approx(math.log(2))


def test_no_hints_give_no_loss_and_no_gradient():
    disparities = flat(0.1)
    total = loss(disparities, torch.zeros(2, 2, 32, 64))
    assert total == 0
    assert not any(gradient.any() for gradient in torch.autograd.grad(total, disparities))


def test_equals_the_plain_formula():
    disparities = [(0.3 * torch.rand_like(disparity)).requires_grad_() for disparity in flat(0.0)]
    hints = 0.3 * torch.rand(2, 2, 32, 64)
    expected = sum(
        ((both[:, :1] + 0.001).log() - (F.avg_pool2d(hints[:, :1], 2**scale) + 0.001).log()).abs().mean()
        for scale, both in enumerate(disparities)
    )
    with torch.autocast("cpu", torch.bfloat16):
        total = loss(disparities, hints)
    plain.assert_same(total, expected / 4, disparities)


@given(st.floats(0.02, 0.29), st.floats(0.02, 0.29))
def test_the_relative_error_is_abs_rel(predicted, true):
    total = HintedLoss(relative=True)(flat(predicted), None, None, torch.full((2, 2, 32, 64), true)).total
    expected = depth_metrics(np.array([1 / true]), np.array([1 / predicted]))["abs_rel"]
    assert total.item() == pytest.approx(expected, rel=0.05, abs=1e-5)  # but for the floor under both disparities


def test_both_views_teach_each_its_own_channel():
    disparities, hints = flat(0.1), torch.tensor([0.05, 0.2])[:, None, None].expand(2, 2, 32, 64)
    finest, *_ = torch.autograd.grad(HintedLoss(both_views=True)(disparities, None, None, hints).total, disparities)
    assert (finest[:, 0] > 0).all() and (finest[:, 1] < 0).all()
