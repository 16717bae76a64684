"""Convolutions that keep `nn.Conv2d`'s parameters and results, and choose a faster way to compute them."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from roadsweep.networks.kernels import winograd

_X86 = torch.backends.cpu.get_cpu_capability().startswith("AVX")


class Conv(nn.Conv2d):
    """A 3×3, 5×5 or 7×7 convolution of stride 1 or 2, padded by kernel // 2."""

    def __init__(self, inputs: int, outputs: int, kernel: int = 3, stride: int = 1, bias: bool = True) -> None:
        super().__init__(inputs, outputs, kernel, stride, padding=kernel // 2, bias=bias)

    def forward(self, x: Tensor) -> Tensor:
        """(N, inputs, H, W) → (N, outputs, H / stride, W / stride)."""
        if _winograd_pays(self, x, self.stride[0]):
            return winograd.convolve(x, self.weight, self.bias, self.stride[0])
        return super().forward(x)


class UpConv(nn.Conv2d):
    """Nearest-neighbour ×2, then a 3×3 convolution, in at most 4/9 of the arithmetic.

    Taps that meet copies of one pixel can be added first, which leaves a 4×4 transposed convolution of stride 2.
    """

    tap_sums: Tensor

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 3, padding=1)
        sums = torch.tensor([[0.0, 0, 1], [0, 1, 1], [1, 1, 0], [1, 0, 0]])
        self.register_buffer("tap_sums", torch.kron(sums, sums), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        """(N, inputs, H, W) → (N, outputs, 2 H, 2 W)."""
        if _winograd_pays(self, x, stride=0.5):
            return winograd.convolve(x, self.weight, self.bias, stride=0.5)
        taps = self.weight.permute(1, 2, 3, 0).flatten(1, 2)  # (inputs, 9, outputs)
        summed = torch.bmm(self.tap_sums.expand(len(taps), -1, -1), taps).unflatten(1, (4, 4))
        return F.conv_transpose2d(x, summed.permute(0, 3, 1, 2), self.bias, stride=2, padding=1)


def adopt_convolutions(network: nn.Module) -> None:
    """Turn the ordinary 3×3 convolutions of a network built elsewhere into `Conv`s, which add no state to them."""
    for layer in network.modules():
        if type(layer) is nn.Conv2d and layer.stride in ((1, 1), (2, 2)):
            shape = (layer.kernel_size, layer.padding, layer.dilation, layer.groups, layer.padding_mode)
            if shape == ((3, 3), (1, 1), (1, 1), 1, "zeros"):
                layer.__class__ = Conv


def convolve_joined(layer: nn.Conv2d, parts: Sequence[Tensor]) -> Tensor:
    """`layer(torch.cat(parts, 1))`, for a padded 3×3 layer and parts (N, C, H, W) of any numbers of channels."""
    if spare := _spare_channels(parts[0], layer.in_channels, multiple=8):
        last = _with_zeros(parts[-1], spare, dim=1).contiguous(memory_format=torch.channels_last)
        weight = _with_zeros(layer.weight, spare, dim=1)
        return F.conv2d(torch.cat([*parts[:-1], last], 1), weight, layer.bias, padding=1)
    return layer(torch.cat(list(parts), 1))


def convolve_to_few(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """`F.conv2d(x, weight, bias, padding=1)` of float32 (N, C, H, W), for only a few output channels."""
    if spare := _spare_channels(x, len(weight), multiple=4):
        filled = F.conv2d(x, _with_zeros(weight, spare, dim=0), padding=1)
        return filled[:, : len(weight)] + bias[:, None, None]
    return F.conv2d(x, weight, bias, padding=1)


def _spare_channels(x: Tensor, channels: int, multiple: int) -> int:
    """A GPU's tensor cores take 16 bytes of channels at a time. Other counts are faster once filled up with zeros."""
    return -channels % multiple if x.is_cuda else 0


def _with_zeros(tensor: Tensor, count: int, dim: int) -> Tensor:
    return F.pad(tensor, (0, 0) * (tensor.ndim - 1 - dim) + (0, count))


def _winograd_pays(layer: nn.Conv2d, x: Tensor, stride: float) -> bool:
    """In eager float32 on x86, with channels enough to repay transforming the maps, and pixels enough the weights."""
    if torch.compiler.is_compiling() or torch.is_autocast_enabled("cpu"):
        return False
    wide = layer.in_channels * layer.out_channels > 12 * (layer.in_channels + layer.out_channels)
    large = len(x) * x.shape[2] * x.shape[3] / stride**2 >= (1536 if stride == 2 else 384)  # output pixels
    return _X86 and x.is_cpu and x.dtype == torch.float32 and wide and large
