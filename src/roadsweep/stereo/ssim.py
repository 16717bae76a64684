"""Structural dissimilarity (Wang et al. 2004) as a kernel with a written-out gradient, for the appearance term."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

SSIM_C1, SSIM_C2 = 0.01**2, 0.03**2  # for values in [0, 1]


class Dissimilarity(torch.autograd.Function):
    """(1 − SSIM) / 2 in each unpadded 3×3 window, differentiable in the rebuilt image `a` but not in the real one `b`.

    SSIM = product · covariance / (squares · variance), where

        product = 2 μa μb + C1        covariance = 2 σab + C2
        squares = μa² + μb² + C1      variance = σa² + σb² + C2

    The written-out gradient keeps three maps where autograd would keep ten. SSIM leaves [−1, 1] only by rounding, at
    its extremes, so the gradient ignores the limits.
    """

    @staticmethod
    def forward(ctx: Any, a: Tensor, b: Tensor) -> Tensor:
        """Two images (..., H, W) → (..., H − 2, W − 2), from 0 for equal windows to 1."""
        mean_a, mean_b = _window_mean(a), _window_mean(b)
        product = mean_a * mean_b
        squares = (mean_a * mean_a).addcmul_(mean_b, mean_b)
        covariance = _window_mean(a * b).sub_(product).mul_(2).add_(SSIM_C2)
        variance = _window_mean((a * a).addcmul_(b, b)).sub_(squares).add_(SSIM_C2)
        product.mul_(2).add_(SSIM_C1)
        squares.add_(SSIM_C1)
        denominator = squares * variance

        # Half of SSIM's derivatives by the windows' means of a·b, of a² (negated) and of a.
        by_ab = product / denominator
        ssim = by_ab * covariance
        by_aa = ssim / variance
        by_a = (covariance - product) * mean_b
        by_a.addcmul_((squares - variance) * mean_a, ssim).div_(denominator)
        ctx.save_for_backward(a, b, by_a, by_ab, by_aa)
        return (1 - ssim).mul_(0.5).clamp_(0, 1)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        """(..., H − 2, W − 2) → (..., H, W): each pixel of `a` gathers from the nine windows that hold it."""
        a, b, *derivatives = ctx.saved_tensors
        by_a, by_ab, by_aa = (_window_mean(F.pad(gradient * each, (2, 2, 2, 2))) for each in derivatives)
        return (a * by_aa).sub_(by_a).addcmul_(b, by_ab, value=-1), None


def _window_mean(x: Tensor) -> Tensor:
    rows = (x[..., :-2, :] + x[..., 1:-1, :]).add_(x[..., 2:, :])
    return (rows[..., :-2] + rows[..., 1:-1]).add_(rows[..., 2:]).mul_(1 / 9)
