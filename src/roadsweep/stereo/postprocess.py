"""Merge the disparities of an image and of its mirror, which hides the halo on the left of near objects.

Both functions take the network's finest outputs (N, 2, H, W) for the images and for their mirrors, the latter not yet
mirrored back, and return the left view's float32 disparity (N, H, W).
"""

import torch
import torch.nn.functional as F
from torch import Tensor

_STEEPNESS = 32  # of the sigmoid that turns a drop in disparity into a confidence
_RAMP = 20  # a margin fades out over a twentieth of the width


def flip_average(d: Tensor, d_mirror: Tensor) -> Tensor:
    """The mean of the two (Godard et al. 2017)."""
    direct = d[:, 0].float()
    mirrored = d_mirror[:, 0].float().flip(-1)
    return _blend_margins((direct + mirrored) / 2, direct, mirrored, margin=0.05)


def edge_guided(d: Tensor, d_mirror: Tensor) -> Tensor:
    """A mean that trusts each map at the right-hand edges of near objects, where it is sharp (Peng et al. 2019)."""
    maps = torch.stack([d, d_mirror], 1).float()  # (N, direct and mirrored, left and right view, H, W)
    confidence = edge_confidence(maps)
    direct, direct_confidence = maps[:, 0, 0], confidence[:, 0, 0]
    mirrored, mirrored_confidence = maps[:, 1, 0].flip(-1), confidence[:, 1, 0].flip(-1)
    direct_share = direct_confidence / (direct_confidence + mirrored_confidence)
    return _blend_margins(mirrored.lerp(direct, direct_share), direct, mirrored, margin=0.01)


def edge_confidence(maps: Tensor) -> Tensor:
    """Near 1 where disparity drops most to the right, among all of an image's maps (N, ..., H, W); never 0."""
    width = maps.shape[-1]
    means = F.pad(maps, (14, 6)).unfold(-1, 10, 1).mean(-1)
    drop = means[..., :width] - means[..., 11:]  # columns x − 14 … x − 5 against x − 3 … x + 6
    per_image = tuple(range(1, maps.ndim))
    low = drop.amin(per_image, keepdim=True)
    high = drop.amax(per_image, keepdim=True)
    spread = (high - low).clamp_min(torch.finfo(maps.dtype).tiny)  # blank maps get equal weights
    return torch.sigmoid(_STEEPNESS * ((drop - low) / spread - 0.5))


def _blend_margins(middle: Tensor, direct: Tensor, mirrored: Tensor, margin: float) -> Tensor:
    """Each map is unreliable on the side that its other camera cannot see, so the margins come from one map each."""
    position = torch.linspace(0, 1, middle.shape[-1], device=middle.device)
    left = 1 - (_RAMP * (position - margin)).clamp(0, 1)
    right = left.flip(0)
    return right * direct + left * mirrored + (1 - left - right) * middle
