"""The pieces that stereo losses are made of. Images are (..., 3, H, W) and disparities (..., 1, H, W)."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

SSIM_SHARE = 0.85  # of the appearance error; the rest is L1
SSIM_C1, SSIM_C2 = 0.01**2, 0.03**2  # Wang et al. (2004), for values in [0, 1]


def pyramid(images: Tensor, scales: int) -> list[Tensor]:
    """Float32 means of 1×1, 2×2, 4×4… blocks, a plane a channel, which is the layout that the terms read fastest."""
    levels = [images.float().contiguous()]
    while len(levels) < scales:
        rows = levels[-1][..., ::2, :] + levels[-1][..., 1::2, :]
        levels.append((rows[..., ::2] + rows[..., 1::2]) / 4)
    return levels


def appearance_error(rebuilt: Tensor, image: Tensor, mask: Tensor | None = None) -> Tensor:
    """Structural dissimilarity over the interior and L1 over the whole, where `mask` (..., 1, H, W) is true."""
    structure, colour = dissimilarity(rebuilt, image), (rebuilt - image).abs()
    if mask is None:
        return SSIM_SHARE * structure.mean() + (1 - SSIM_SHARE) * colour.mean()
    return SSIM_SHARE * masked_mean(structure, mask[..., 1:-1, 1:-1]) + (1 - SSIM_SHARE) * masked_mean(colour, mask)


def dissimilarity(a: Tensor, b: Tensor) -> Tensor:
    """(1 − SSIM) / 2 in each 3×3 window."""
    mean_a, mean_b = WindowMean.apply(a), WindowMean.apply(b)
    product, squares = mean_a * mean_b, mean_a * mean_a + mean_b * mean_b
    covariance = WindowMean.apply(a * b) - product
    variances = WindowMean.apply(a * a + b * b) - squares
    ssim = (2 * product + SSIM_C1) * (2 * covariance + SSIM_C2) / ((squares + SSIM_C1) * (variances + SSIM_C2))
    return ((1 - ssim) / 2).clamp(0, 1)


def smoothness_error(disparity: Tensor, image: Tensor, vertical: bool = True) -> Tensor:
    """The mean step in disparity, discounted where the image has an edge."""

    def along(axis: int) -> Tensor:
        edge = image.diff(dim=axis).abs().mean(-3, keepdim=True)
        return (disparity.diff(dim=axis).abs() * torch.exp(-edge)).mean()

    return along(-1) + along(-2) if vertical else along(-1)


def masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    """The mean over channels and the pixels where `mask` (..., 1, H, W) is true; 0 if there are none."""
    return (values.mean(-3, keepdim=True) * mask).sum() / mask.sum().clamp_min(1)


class WindowMean(torch.autograd.Function):
    """The 3×3 mean without padding, as sums of rows and then of columns. Its gradient is the same filter."""

    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        return _window_mean(x)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        return _window_mean(F.pad(gradient, (2, 2, 2, 2)))


def _window_mean(x: Tensor) -> Tensor:
    rows = (x[..., :-2, :] + x[..., 1:-1, :]).add_(x[..., 2:, :])
    return (rows[..., :-2] + rows[..., 1:-1]).add_(rows[..., 2:]).mul_(1 / 9)
