"""Winograd's convolution (Lavin and Gray, 2016), for J-Net's unpadded layers in float32.

A tile of 4×4 outputs takes 64 products with a 5×5 kernel instead of 400, and 36 with a 3×3 kernel instead of 144.
The result is the ordinary convolution's, to about 1e-5 of its largest value. With so few channels, dense
transforms beat the sparse ones that serve the depth networks.
"""

import torch
from torch import Tensor
from torch.nn import functional

from roadsweep.networks.winograd import toom_cook

TILE = 4


def winograd_conv2d(maps: Tensor, weight: Tensor, padding: tuple[int, ...]) -> Tensor:
    """`functional.conv2d(maps, weight, padding=padding)` for a 3×3 or 5×5 kernel, in channels-last memory."""
    samples, channels, height, width = maps.shape
    kernel = weight.shape[-1]
    span = TILE + kernel - 1
    data, g, result = toom_cook(kernel, TILE, maps.dtype)
    b, a = data.contiguous(), result.T.contiguous()
    out_height, out_width = height + 2 * padding[0] - kernel + 1, width + 2 * padding[1] - kernel + 1
    rows, columns = -(-out_height // TILE), -(-out_width // TILE)

    # A tile reads its own block of 4 and the start of the next. Each transform acts on the first axis.
    below, right = (rows + 1) * TILE - height - padding[0], (columns + 1) * TILE - width - padding[1]
    blocks = functional.pad(maps.permute(0, 2, 3, 1), (0, 0, padding[1], right, padding[0], below))
    blocks = blocks.view(samples, rows + 1, TILE, -1).movedim(2, 0)
    tiles = b @ torch.cat([blocks[:, :, :-1], blocks[: kernel - 1, :, 1:]]).flatten(1)
    blocks = tiles.view(-1, columns + 1, TILE, channels).movedim(2, 0)
    tiles = b @ torch.cat([blocks[:, :, :-1], blocks[: kernel - 1, :, 1:]]).flatten(1)

    filters = torch.kron(g, g) @ weight.permute(3, 2, 1, 0).reshape(kernel * kernel, -1)
    products = tiles.view(span * span, -1, channels) @ filters.view(span * span, channels, -1)

    output = (a @ (a @ products.view(span, -1)).view(TILE, span, -1)).view(TILE, TILE, samples, rows, columns, -1)
    output = output.permute(2, 3, 1, 4, 0, 5).reshape(samples, rows * TILE, columns * TILE, -1)
    return output[:, :out_height, :out_width].permute(0, 3, 1, 2)
