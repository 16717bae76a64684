"""The pieces that stereo losses are made of. Images are (..., 3, H, W) and disparities (..., 1, H, W)."""

import torch
import torch.nn.functional as F
from torch import Tensor

from roadsweep.stereo.ssim import Dissimilarity

SSIM_SHARE = 0.85  # of the appearance error; the rest is L1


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
    """Structural dissimilarity over the interior, and L1 over the whole."""
    structural = SSIM_SHARE * Dissimilarity.apply(rebuilt, image).mean()
    absolute = (1 - SSIM_SHARE) * (rebuilt - image).abs().mean()
    return structural + absolute


def smoothness_error(disparity: Tensor, image: Tensor, vertical: bool = True) -> Tensor:
    """The mean step in disparity, discounted where the image has an edge."""

    def along(axis: int) -> Tensor:
        edge = image.diff(dim=axis).abs().mean(-3, keepdim=True)
        return (disparity.diff(dim=axis).abs() * torch.exp(-edge)).mean()

    return along(-1) + along(-2) if vertical else along(-1)
