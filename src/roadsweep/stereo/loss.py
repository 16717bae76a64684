"""The self-supervised stereo loss of Godard, Mac Aodha and Brostow (2017)."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from roadsweep.fusion import fusable
from roadsweep.stereo.terms import appearance_error, pyramid, smoothness_error
from roadsweep.stereo.warp import warp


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
        appearance, smoothness, consistency = 2 * torch.stack(
            [torch.stack([ap, ds / 2**scale, lr]) for scale, (ap, ds, lr) in enumerate(scales)]
        ).sum(0)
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
