"""Resample rows, which is all that rectified stereo needs."""

import torch
import torch.nn.functional as F
from torch import Tensor


def warp(source: Tensor, offset: Tensor) -> Tensor:
    """Sample (..., C, H, W) at x + W × offset (..., 1, H, W), linearly, with zeros beyond the borders."""
    width = source.shape[-1]
    position = torch.arange(width, device=offset.device) + width * offset
    column = position.detach().floor()
    # Two columns of zeros a side hold both neighbours of any position out of view, and of a diverged run's NaN.
    padded = F.pad(source, (2, 2))
    index = (column.long() + 2).clamp(0, width + 2).expand_as(source)
    before, after = padded[..., :-1].gather(-1, index), padded[..., 1:].gather(-1, index)
    return torch.addcmul(before, position - column, after - before)
