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


def appearance_error(rebuilt: Tensor, image: Tensor) -> Tensor:
    """Structural dissimilarity over the interior, and L1 over the whole."""
    return SSIM_SHARE * Dissimilarity.apply(rebuilt, image).mean() + (1 - SSIM_SHARE) * (rebuilt - image).abs().mean()


def smoothness_error(disparity: Tensor, image: Tensor, vertical: bool = True) -> Tensor:
    """The mean step in disparity, discounted where the image has an edge."""

    def along(axis: int) -> Tensor:
        edge = image.diff(dim=axis).abs().mean(-3, keepdim=True)
        return (disparity.diff(dim=axis).abs() * torch.exp(-edge)).mean()

    return along(-1) + along(-2) if vertical else along(-1)


class Dissimilarity(torch.autograd.Function):
    """(1 − SSIM) / 2 in each unpadded 3×3 window, differentiable in the rebuilt image `a` but not in the real one `b`.

    The written-out gradient keeps three maps where autograd would keep ten. SSIM leaves [−1, 1] only by rounding, at
    its extremes, so the gradient ignores the limits.
    """

    @staticmethod
    def forward(ctx: Any, a: Tensor, b: Tensor) -> Tensor:
        mean_a, mean_b = _window_mean(a), _window_mean(b)
        product, squares = mean_a * mean_b, (mean_a * mean_a).addcmul_(mean_b, mean_b)
        covariance = _window_mean(a * b).sub_(product).mul_(2).add_(SSIM_C2)
        variance = _window_mean((a * a).addcmul_(b, b)).sub_(squares).add_(SSIM_C2)
        product.mul_(2).add_(SSIM_C1)
        squares.add_(SSIM_C1)
        denominator = squares * variance
        by_ab = product / denominator
        ssim = by_ab * covariance
        # Half of SSIM's derivatives by the windows' means of a·b, of a² (negated) and of a.
        by_aa = ssim / variance
        by_a = ((covariance - product) * mean_b).addcmul_((squares - variance) * mean_a, ssim).div_(denominator)
        ctx.save_for_backward(a, b, by_a, by_ab, by_aa)
        return (1 - ssim).mul_(0.5).clamp_(0, 1)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        a, b, *derivatives = ctx.saved_tensors
        by_a, by_ab, by_aa = (_window_mean(F.pad(gradient * each, (2, 2, 2, 2))) for each in derivatives)
        return (a * by_aa).sub_(by_a).addcmul_(b, by_ab, value=-1), None


def _window_mean(x: Tensor) -> Tensor:
    rows = (x[..., :-2, :] + x[..., 1:-1, :]).add_(x[..., 2:, :])
    return (rows[..., :-2] + rows[..., 1:-1]).add_(rows[..., 2:]).mul_(1 / 9)
