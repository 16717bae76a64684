"""From cached frames to what networks take."""

from torch import Tensor


def unit_range(frames: Tensor) -> Tensor:
    """(..., H, W, 3) uint8 → (..., 3, H, W) in [0, 1], still channels-last in memory."""
    return frames.float().div_(255).movedim(-1, -3)
