"""The decoder that every depth network shares: features in, disparities out."""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from roadsweep.errors import ConfigError, ShapeError
from roadsweep.networks.kernels.convolution import Conv, UpConv, convolve_joined, convolve_to_few

MAX_DISPARITY = 0.3  # of the image width


def check_size(network: nn.Module, images: Tensor, multiple: int) -> None:
    """Skip connections line up only if every halving of the image is exact."""
    height, width = images.shape[-2:]
    if height % multiple or width % multiple:
        raise ShapeError(
            f"{type(network).__name__} cannot take {height}×{width} images. "
            f"Set data.height and data.width to multiples of {multiple}."
        )


def check_initial_disparity(disparity: float) -> None:
    """Refuse one that no head can give."""
    if not 0 < disparity < MAX_DISPARITY:
        raise ConfigError(f"model.initial_disparity is {disparity}. Set it between 0 and {MAX_DISPARITY}.")


def start_near(head: nn.Conv2d | nn.Linear, disparity: float) -> None:
    """Initialise the layer before the sigmoid, so that every prediction is close to this fraction of the width."""
    assert head.bias is not None
    nn.init.normal_(head.weight, std=1e-3)
    nn.init.constant_(head.bias, math.log(disparity / (MAX_DISPARITY - disparity)))


class DisparityHead(nn.Conv2d):
    """The left and right views' disparities, in float32: bfloat16 would round them to about a pixel."""

    bias: nn.Parameter

    def __init__(self, inputs: int) -> None:
        super().__init__(inputs, 2, 3, padding=1)

    def forward(self, x: Tensor) -> Tensor:
        """(N, inputs, h, w) → (N, 2, h, w), as fractions of the width."""
        with torch.autocast(x.device.type, enabled=False):
            return MAX_DISPARITY * convolve_to_few(x.float(), self.weight, self.bias).sigmoid()


class DecoderLevel(nn.Module):
    """Doubles the resolution, then mixes in `joined` channels from the encoder and the coarser disparity."""

    def __init__(self, inputs: int, joined: int, width: int, has_head: bool) -> None:
        super().__init__()
        self.up = UpConv(inputs, width)
        self.fuse = Conv(width + joined, width)
        self.head = DisparityHead(width) if has_head else None

    def forward(self, x: Tensor, joined: Sequence[Tensor]) -> Tensor:
        """(N, inputs, h, w), and maps of twice that size → (N, width, 2 h, 2 w)."""
        x = F.elu(self.up(x), inplace=True)
        parts = [x, *(part.to(x.dtype) for part in joined)]
        return F.elu(convolve_joined(self.fuse, parts), inplace=True)


class DisparityDecoder(nn.Module):
    """Climbs from the encoder's deepest features, a level for each of `widths`; the last `heads` levels predict.

    `channels` describes the encoder's features, each half the size of the one before. It, `widths`, the features and
    the disparities all run finest first.
    """

    def __init__(self, channels: Sequence[int], widths: Sequence[int], heads: int) -> None:
        super().__init__()
        *skips, inputs = channels
        self.levels = nn.ModuleList()
        for level, width in reversed(list(enumerate(widths))):
            joined = skips.pop() if skips else 0
            if level < heads - 1:
                joined += 2  # the coarser level's disparities
            self.levels.append(DecoderLevel(inputs, joined, width, has_head=level < heads))
            inputs = width

    def forward(self, features: Sequence[Tensor]) -> list[Tensor]:
        """Features (N, C, h, w) → `heads` disparities (N, 2, h, w), as fractions of the width."""
        *skips, x = features
        disparities: list[Tensor] = []
        for level in self.levels:
            joined = [skips.pop()] if skips else []
            if disparities:
                joined.append(F.interpolate(disparities[0], scale_factor=2.0))
            x = level(x, joined)
            if isinstance(level.head, DisparityHead):
                disparities.insert(0, level.head(x))
        return disparities
