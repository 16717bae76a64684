"""A loss that learns from a stereo matcher's disparities as well as from the images."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from roadsweep.errors import ConfigError
from roadsweep.fusion import fusable
from roadsweep.stereo.terms import appearance_error, masked_mean, pyramid, smoothness_error
from roadsweep.stereo.warp import warp

LOG_FLOOR = 0.001  # of the width, about 300 m in KITTI; keeps the matcher's noise at the horizon from dominating


class HintedTerms(NamedTuple):
    """The weighted total, and the terms before weighting. A term whose weight is 0 is not computed, and reads 0."""

    total: Tensor
    hint: Tensor
    appearance: Tensor
    smoothness: Tensor


class HintedLoss(nn.Module):
    """The left view's log disparity should be near the hints', rebuild the left image, and be smooth.

    Terms are averaged over scales, in float32. `mask_out_of_view` keeps pixels that the right camera cannot see out of
    the appearance term.
    """

    def __init__(
        self, alpha_hint: float = 1, alpha_ap: float = 1, alpha_ds: float = 0.5, mask_out_of_view: bool = True
    ) -> None:
        super().__init__()
        if not (alpha_hint or alpha_ap):
            raise ConfigError("The loss has nothing to learn from. Set loss.alpha_hint or loss.alpha_ap above 0.")
        self.alpha_hint, self.alpha_ap, self.alpha_ds = alpha_hint, alpha_ap, alpha_ds
        self.mask_out_of_view = mask_out_of_view

    def forward(self, disparities: Sequence[Tensor], left: Tensor, right: Tensor, hints: Tensor) -> HintedTerms:
        """As `StereoLoss`, with both views' hints (N, 2, H, W): fractions of the width, 0 where unknown."""
        predicted = [disparity[:, :1].float().contiguous() for disparity in disparities]
        scales = len(predicted)
        hint = appearance = smoothness = predicted[0].new_zeros(())
        if self.alpha_hint:
            hints = hints[:, :1]
            levels = zip(predicted, pyramid(hints, scales), pyramid(hints > 0, scales), strict=True)
            hint = _mean([_hint_error(*level) for level in levels])
        lefts = pyramid(left, scales) if self.alpha_ap or self.alpha_ds else []
        if self.alpha_ap:
            levels = zip(predicted, lefts, pyramid(right, scales), strict=True)
            appearance = _mean([_rebuilding_error(*level, self.mask_out_of_view) for level in levels])
        if self.alpha_ds:
            smoothness = _mean([smoothness_error(predicted[scale], lefts[scale]) / 2**scale for scale in range(scales)])
        total = self.alpha_hint * hint + self.alpha_ap * appearance + self.alpha_ds * smoothness
        return HintedTerms(total, hint, appearance, smoothness)


def _hint_error(disparity: Tensor, block_mean: Tensor, known_share: Tensor) -> Tensor:
    """A coarse pixel's hint is the mean of the known hints in its block."""
    known = known_share > 0
    hint = torch.where(known, block_mean / known_share, 0)
    return masked_mean(((disparity + LOG_FLOOR) / (hint + LOG_FLOOR)).log().abs(), known)


@fusable
def _rebuilding_error(disparity: Tensor, left: Tensor, right: Tensor, mask_out_of_view: bool) -> Tensor:
    width = left.shape[-1]
    in_view = torch.arange(width, device=left.device) >= width * disparity if mask_out_of_view else None
    return appearance_error(warp(right, -disparity), left, in_view)


def _mean(errors: list[Tensor]) -> Tensor:
    return torch.stack(errors).mean()
