"""Losses that need no ground truth: that of Godard, Mac Aodha and Brostow (2017), and one taught by a matcher."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from roadsweep.fusion import fusable
from roadsweep.stereo.terms import appearance_error, pyramid, smoothness_error, warp

LOG_FLOOR = 0.001  # of the width, about 300 m in KITTI; keeps the matcher's noise at the horizon from dominating


class StereoTerms(NamedTuple):
    """The weighted total, and the terms before weighting."""

    total: Tensor
    appearance: Tensor
    smoothness: Tensor
    consistency: Tensor


class StereoLoss(nn.Module):
    """Each view should look like the other one warped by a smooth disparity on which the two views agree.

    Terms are added over views and scales, in float32. The published implementations leave vertical smoothness out;
    `vertical_smoothness=False` does the same, so that `alpha_ds` means what it does in their tables.
    """

    def __init__(
        self, alpha_ap: float = 1, alpha_ds: float = 0.5, alpha_lr: float = 1, vertical_smoothness: bool = True
    ) -> None:
        super().__init__()
        self.alpha_ap, self.alpha_ds, self.alpha_lr = alpha_ap, alpha_ds, alpha_lr
        self.vertical_smoothness = vertical_smoothness

    def forward(self, disparities: Sequence[Tensor], left: Tensor, right: Tensor) -> StereoTerms:
        """Disparities (N, 2, h, w) halve in size from that of the images (N, 3, H, W)."""
        views = pyramid(torch.stack([left, right], 1), len(disparities))
        scales = [
            _scale_terms(disparity.float().contiguous().unsqueeze(2), pair, self.vertical_smoothness)
            for disparity, pair in zip(disparities, views, strict=True)
        ]
        rows = []
        for scale, (appearance, smoothness, consistency) in enumerate(scales):
            rows.append(torch.stack([appearance, smoothness / 2**scale, consistency]))
        appearance, smoothness, consistency = 2 * torch.stack(rows).sum(0)  # twice the mean over the two views
        total = self.alpha_ap * appearance + self.alpha_ds * smoothness + self.alpha_lr * consistency
        return StereoTerms(total, appearance, smoothness, consistency)


@fusable
def _scale_terms(disparity: Tensor, views: Tensor, vertical: bool) -> tuple[Tensor, Tensor, Tensor]:
    """The terms' means over both views of disparity (N, 2, 1, h, w) and images (N, 2, 3, h, w)."""
    offset = torch.stack([-disparity[:, 0], disparity[:, 1]], 1)
    return (
        appearance_error(warp(views.flip(1), offset), views),
        smoothness_error(disparity, views, vertical),
        (warp(disparity.flip(1), offset) - disparity).abs().mean(),
    )


class HintedTerms(NamedTuple):
    """As `StereoTerms`, for a loss with one term."""

    total: Tensor


class HintedLoss(nn.Module):
    """The left view's absolute error in log disparity, where the matcher has an answer, averaged over scales.

    It ignores the images: appearance and smoothness terms cost time, and did not lower the validation error.
    """

    def forward(self, disparities: Sequence[Tensor], left: Tensor, right: Tensor, hints: Tensor) -> HintedTerms:
        """As `StereoLoss`, with both views' hints (N, 2, H, W): fractions of the width, 0 where unknown."""
        left_hints = hints[:, 0]
        block_means = pyramid(left_hints, len(disparities))
        known_shares = pyramid(left_hints > 0, len(disparities))
        errors = [
            _hint_error(disparity[:, 0].float(), block_mean, known_share)
            for disparity, block_mean, known_share in zip(disparities, block_means, known_shares, strict=True)
        ]
        return HintedTerms(torch.stack(errors).mean())


def _hint_error(disparity: Tensor, block_mean: Tensor, known_share: Tensor) -> Tensor:
    """A coarse pixel's hint is the mean of the known hints in its block."""
    known = known_share > 0
    hint = torch.where(known, block_mean / known_share, 0)
    errors = ((disparity + LOG_FLOOR) / (hint + LOG_FLOOR)).log().abs()
    return (errors * known).sum() / known.sum().clamp_min(1)
