"""Depth from a frozen vision transformer, whose features need computing only once for each image."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from roadsweep.errors import ConfigError
from roadsweep.networks.disparity_decoder import MAX_DISPARITY, check_initial_disparity, check_size, start_near
from roadsweep.networks.pretrained import PretrainedEncoder, resized

_SCALES = 4
_CELLS = 4  # disparities along each side of a patch


class FrozenDepth(nn.Module):
    """Left images (N, 3, H, W) in [0, 1] → four disparities (N, 2, h, w), finest first.

    The outputs of the encoder's `layers` are joined at each patch. Only the decoder learns: a residual block of
    `channels` for each of `dilations`. Height and width are multiples of 8, and at best of the patch size too.
    """

    def __init__(
        self,
        encoder: str = "vit_small_patch14_reg4_dinov2.lvd142m",
        pretrained: bool = True,
        layers: Sequence[int] = (2, 5, 8, 11),
        channels: int = 64,
        dilations: Sequence[int] = (1, 2, 4, 1),
        initial_disparity: float = 0.03,
    ) -> None:
        super().__init__()
        if not (layers and dilations) or min(channels, *dilations) < 1:
            raise ConfigError(
                "model.layers and model.dilations must not be empty. Dilations and model.channels are from 1."
            )
        check_initial_disparity(initial_disparity)
        self.encoder = PretrainedEncoder(encoder, pretrained, {"out_indices": list(layers)})
        self.encoder.requires_grad_(False).eval()
        self.project = nn.Linear(sum(self.encoder.channels), channels)
        self.place = nn.Linear(2, channels, bias=False)
        self.blocks = nn.ModuleList(_block(channels, dilation) for dilation in dilations)
        self.context = nn.Linear(channels, channels)
        self.upsampling = nn.Conv2d(channels, 9 * _CELLS**2, 1)
        self.head = nn.Linear(channels, 2)
        start_near(self.head, initial_disparity)

    def train(self, mode: bool = True) -> "FrozenDepth":
        """The encoder stays in eval mode, so that an image's features never change."""
        super().train(mode)
        self.encoder.eval()
        return self

    def forward(self, images: Tensor) -> list[Tensor]:
        """Images (N, 3, H, W) → disparities (N, 2, h, w) at 1, 1/2, 1/4 and 1/8 of that size."""
        return self.decode(self.encode(images), (images.shape[2], images.shape[3]))

    def encode(self, images: Tensor) -> Tensor:
        """Images (N, 3, H, W) → features (N, patches down, patches across, C), which training does not change."""
        check_size(self, images, multiple=2 ** (_SCALES - 1))
        layers = self.encoder(images)
        grid = layers[0].shape[2], layers[0].shape[3]
        patches = [resized(maps, grid).permute(0, 2, 3, 1) for maps in layers]
        return torch.cat([F.layer_norm(each, each.shape[-1:]) for each in patches], -1)

    def decode(self, features: Tensor, size: tuple[int, int]) -> list[Tensor]:
        """What `encode` gave for images of this height and width → their disparities."""
        x = (self.project(features) + self.place(_places(features))).permute(0, 3, 1, 2)
        for index, block in enumerate(self.blocks):
            x = x + block(x)
            if index == 0:  # the whole scene bears on the scale of each part
                x = x + self.context(F.gelu(x).mean((2, 3)))[..., None, None]
        shares = self.upsampling(x)
        with torch.autocast(x.device.type, enabled=False):  # bfloat16 would round disparities to about a pixel
            logits = self.head(x.float().permute(0, 2, 3, 1)).permute(0, 3, 1, 2)
            cells = MAX_DISPARITY * _upsampled(logits, shares.float()).sigmoid()
            return [resized(cells, (size[0] >> scale, size[1] >> scale)) for scale in range(_SCALES)]


def _block(channels: int, dilation: int) -> nn.Module:
    return nn.Sequential(
        nn.GroupNorm(1, channels),
        nn.Conv2d(channels, channels, 3, padding=dilation, dilation=dilation),
        nn.GELU(),
        nn.Conv2d(channels, channels, 1),
    )


def _places(features: Tensor) -> Tensor:
    """(h, w, 2): each patch's row, and its distance from the middle column, which a mirror leaves as it is."""
    rows, columns = (torch.linspace(-2, 2, side, device=features.device) for side in features.shape[1:3])
    return torch.stack(torch.meshgrid(rows, columns.abs(), indexing="ij"), -1)


def _upsampled(coarse: Tensor, shares: Tensor) -> Tensor:
    """(N, C, h, w) → (N, C, 4 h, 4 w). Each cell is a learned mix of the 3×3 patches around it, as in RAFT (Teed and
    Deng 2020), so an edge can lie inside a patch. `shares` are the mixes' logits, (N, 9 × 16, h, w).
    """
    count, _, height, width = coarse.shape
    padded = F.pad(coarse, (1, 1, 1, 1), mode="replicate")
    around = [padded[..., row : row + height, column : column + width] for row in range(3) for column in range(3)]
    weights = shares.reshape(count, 1, 9, _CELLS**2, height, width).softmax(2)
    mixed = (weights * torch.stack(around, 2).unsqueeze(3)).sum(2)  # (N, C, 16, h, w)
    return F.pixel_shuffle(mixed.flatten(1, 2), _CELLS)
