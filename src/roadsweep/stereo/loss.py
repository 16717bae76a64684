"""Losses that need no ground truth: that of Godard, Mac Aodha and Brostow (2017), and one taught by a matcher."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from roadsweep.fusion import fusable
from roadsweep.stereo.ssim import Dissimilarity

SSIM_SHARE = 0.85  # of the appearance error; the rest is L1
RATIO_FLOOR = 0.001  # of the width, about 300 m in KITTI; keeps the matcher's noise at the horizon from dominating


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


def warp(source: Tensor, offset: Tensor) -> Tensor:
    """Sample (..., C, H, W) at x + W × offset (..., 1, H, W), linearly, with zeros beyond the borders."""
    width = source.shape[-1]
    position = torch.arange(width, device=offset.device) + width * offset
    column = position.detach().floor()
    # Two columns of zeros a side hold both neighbours of any position out of view, and of a diverged run's NaN.
    padded = F.pad(source, (2, 2))
    index = (column.long() + 2).clamp(0, width + 2).expand_as(source)
    before = padded[..., :-1].gather(-1, index)
    after = padded[..., 1:].gather(-1, index)
    return torch.addcmul(before, position - column, after - before)


def pyramid(images: Tensor, scales: int) -> list[Tensor]:
    """Float32 means of 1×1, 2×2, 4×4… blocks, a plane a channel, which is the layout that the terms read fastest."""
    levels = [images.float().contiguous()]
    while len(levels) < scales:
        rows = levels[-1][..., ::2, :] + levels[-1][..., 1::2, :]
        levels.append((rows[..., ::2] + rows[..., 1::2]) / 4)
    return levels


def appearance_error(rebuilt: Tensor, image: Tensor) -> Tensor:
    """Structural dissimilarity over the interior, and L1 over the whole, of two images (..., 3, H, W)."""
    structural = SSIM_SHARE * Dissimilarity.apply(rebuilt, image).mean()
    absolute = (1 - SSIM_SHARE) * (rebuilt - image).abs().mean()
    return structural + absolute


def smoothness_error(disparity: Tensor, image: Tensor, vertical: bool = True) -> Tensor:
    """The mean step in disparity (..., 1, H, W), discounted where the image (..., 3, H, W) has an edge."""

    def along(axis: int) -> Tensor:
        edge = image.diff(dim=axis).abs().mean(-3, keepdim=True)
        return (disparity.diff(dim=axis).abs() * torch.exp(-edge)).mean()

    return along(-1) + along(-2) if vertical else along(-1)


class HintedTerms(NamedTuple):
    """As `StereoTerms`, for a loss with one term."""

    total: Tensor


class HintedLoss(nn.Module):
    """The error against the matcher's disparity, where it has an answer, averaged over scales.

    That is the absolute error in log disparity or, if `relative`, the relative error in depth, which abs_rel scores.
    The second costs more for "too far" than for "too near", so doubtful pixels come out nearer. `both_views` also
    teaches the right view's disparity, for a network that `StereoLoss` is to go on with.

    It ignores the images: appearance and smoothness terms cost time, and did not lower the validation error.
    """

    def __init__(self, relative: bool = False, both_views: bool = False) -> None:
        super().__init__()
        self.relative, self.views = relative, 2 if both_views else 1

    def forward(self, disparities: Sequence[Tensor], left: Tensor, right: Tensor, hints: Tensor) -> HintedTerms:
        """As `StereoLoss`, with both views' hints (N, 2, H, W): fractions of the width, 0 where unknown."""
        hints = hints[:, : self.views]
        block_means = pyramid(hints, len(disparities))
        known_shares = pyramid(hints > 0, len(disparities))
        errors = [
            self._error(disparity[:, : self.views].float(), block_mean, known_share)
            for disparity, block_mean, known_share in zip(disparities, block_means, known_shares, strict=True)
        ]
        return HintedTerms(torch.stack(errors).mean())

    def _error(self, disparity: Tensor, block_mean: Tensor, known_share: Tensor) -> Tensor:
        """A coarse pixel's hint is the mean of the known hints in its block."""
        known = known_share > 0
        hint = torch.where(known, block_mean / known_share, 0)
        if self.relative:  # depth is the reciprocal of disparity
            errors = (hint + RATIO_FLOOR) / (disparity + RATIO_FLOOR) - 1
        else:
            errors = ((disparity + RATIO_FLOOR) / (hint + RATIO_FLOOR)).log()
        return (errors.abs() * known).sum() / known.sum().clamp_min(1)
