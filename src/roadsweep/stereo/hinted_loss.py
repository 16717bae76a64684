"""A loss that learns from a stereo matcher's disparities."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from roadsweep.stereo.terms import pyramid

LOG_FLOOR = 0.001  # of the width, about 300 m in KITTI; keeps the matcher's noise at the horizon from dominating


class HintedTerms(NamedTuple):
    total: Tensor


class HintedLoss(nn.Module):
    """The left view's absolute error in log disparity, where the matcher has an answer, averaged over scales.

    It ignores the images: appearance and smoothness terms cost time, and did not lower the validation error.
    """

    def forward(self, disparities: Sequence[Tensor], left: Tensor, right: Tensor, hints: Tensor) -> HintedTerms:
        """As `StereoLoss`, with both views' hints (N, 2, H, W): fractions of the width, 0 where unknown."""
        scales, hints = len(disparities), hints[:, 0]
        levels = zip(disparities, pyramid(hints, scales), pyramid(hints > 0, scales), strict=True)
        return HintedTerms(torch.stack([_error(both[:, 0].float(), *hint) for both, *hint in levels]).mean())


def _error(disparity: Tensor, block_mean: Tensor, known_share: Tensor) -> Tensor:
    """A coarse pixel's hint is the mean of the known hints in its block."""
    known = known_share > 0
    hint = torch.where(known, block_mean / known_share, 0)
    errors = ((disparity + LOG_FLOOR) / (hint + LOG_FLOOR)).log().abs()
    return (errors * known).sum() / known.sum().clamp_min(1)
