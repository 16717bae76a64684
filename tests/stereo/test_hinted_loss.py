import math

import pytest
import torch
import torch.nn.functional as F

from roadsweep.errors import ConfigError
from roadsweep.stereo import HintedLoss
from tests.stereo import plain

SHIFT = 0.125  # 8 of 64 columns, a whole number at every scale


@pytest.fixture
def pair():
    torch.manual_seed(0)
    scene = torch.rand(2, 3, 32, 72)
    return scene[..., :64], scene[..., 8:]


def flat(disparity):
    return [torch.full((2, 2, 32 >> scale, 64 >> scale), disparity, requires_grad=True) for scale in range(4)]


def test_unknown_hints_and_the_right_view_do_not_count(pair):
    hints = 0.099 * (torch.rand(2, 2, 32, 64) < 0.1)
    hints[:, 1] = 0.25
    assert HintedLoss()(flat(0.199), *pair, hints).hint.item() == pytest.approx(math.log(2))


def test_no_hints_give_no_loss_and_no_gradient(pair):
    disparities = flat(0.1)
    total = HintedLoss(alpha_ap=0, alpha_ds=0)(disparities, *pair, torch.zeros(2, 2, 32, 64)).total
    assert total == 0
    assert not any(gradient.any() for gradient in torch.autograd.grad(total, disparities))


def test_the_mask_forgives_what_the_right_camera_cannot_see(pair):
    def appearance(disparity, mask):
        return HintedLoss(mask_out_of_view=mask)(flat(disparity)[:1], *pair, torch.zeros(2, 2, 32, 64)).appearance

    assert appearance(SHIFT, mask=True) < 0.005 < 0.05 < appearance(SHIFT, mask=False) < appearance(0.1, mask=True)


def test_equals_the_plain_formula(pair):
    disparities = [(0.3 * torch.rand_like(disparity)).requires_grad_() for disparity in flat(0.0)]
    hints = 0.3 * torch.rand(2, 2, 32, 64)
    expected = 0
    for scale, both in enumerate(disparities):
        left, right, hint = (F.avg_pool2d(x, 2**scale) for x in (*pair, hints[:, :1]))
        disparity = both[:, :1]
        expected += 2 * ((disparity + 0.001).log() - (hint + 0.001).log()).abs().mean()
        expected += 3 * plain.appearance(plain.warp(right, -disparity), left)
        expected += 5 * plain.smoothness(disparity, left) / 2**scale
    with torch.autocast("cpu", torch.bfloat16):
        total = HintedLoss(2, 3, 5, mask_out_of_view=False)(disparities, *pair, hints).total
    plain.assert_same(total, expected / 4, disparities)


def test_a_term_of_no_weight_is_skipped(pair):
    terms = HintedLoss(alpha_hint=0)(flat(0.1), *pair, torch.ones(2, 2, 32, 64))
    assert terms.hint == 0 < terms.total


def test_smoothness_alone_is_refused():
    with pytest.raises(ConfigError, match="nothing to learn from"):
        HintedLoss(alpha_hint=0, alpha_ap=0)
