"""The VGG depth networks of Godard, Mac Aodha and Brostow (2017) and Peng, Ditzler and Rozenblit (2019)."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from roadsweep.networks.disparity_decoder import DisparityDecoder, check_size
from roadsweep.networks.kernels.convolution import Conv

# Each stage's input channels, output channels and kernel size.
STAGES = [(3, 32, 7), (32, 64, 5), (64, 128, 3), (128, 256, 3), (256, 512, 3), (512, 512, 3), (512, 512, 3)]


def stage(inputs: int, outputs: int, kernel: int) -> nn.Sequential:
    """Two convolutions, of which the second halves the resolution."""
    return nn.Sequential(
        Conv(inputs, outputs, kernel),
        nn.ELU(inplace=True),
        Conv(outputs, outputs, kernel, stride=2),
        nn.ELU(inplace=True),
    )


class Aspp(nn.Module):
    """A max-pool, then atrous spatial pyramid pooling with no normalisation, activation or fusing convolution."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.whole_image = nn.Conv2d(width, width, 1)
        atrous = [nn.Conv2d(width, width, 3, padding=rate, dilation=rate) for rate in (6, 12, 18)]
        self.branches = nn.ModuleList([nn.Conv2d(width, width, 1), *atrous])

    def forward(self, x: Tensor) -> Tensor:
        """(N, width, h, w) → (N, 5 × width, h / 2, w / 2)."""
        x = F.max_pool2d(F.pad(x, (1, 1, 1, 1)), 3, stride=2)  # zeros, where the pool's own padding would be −∞
        whole_image = self.whole_image(x.mean((2, 3), keepdim=True)).expand_as(x)
        return torch.cat([whole_image, *(branch(x) for branch in self.branches)], 1)


class VggDepth(nn.Module):
    """Left images (N, 3, H, W) in [0, 1] → four disparities (N, 2, h, w), finest first.

    Channel 0 is the left view's disparity and channel 1 the right view's, as fractions of the width.
    """

    def __init__(self, stages: Sequence[nn.Module], channels: Sequence[int], widths: Sequence[int]) -> None:
        super().__init__()
        self.encoder = nn.ModuleList(stages)
        self.decoder = DisparityDecoder(channels, widths, heads=4)
        for name, parameter in self.named_parameters():
            if name.endswith("bias"):
                nn.init.zeros_(parameter)
            else:
                nn.init.xavier_uniform_(parameter)
        self.to(memory_format=torch.channels_last)

    def forward(self, images: Tensor) -> list[Tensor]:
        """Images (N, 3, H, W) → disparities (N, 2, h, w) at 1, 1/2, 1/4 and 1/8 of that size."""
        check_size(self, images, multiple=2 ** len(self.encoder))
        maps = images.contiguous(memory_format=torch.channels_last)
        features = []  # at 1/2, 1/4, 1/8, ... of the images' size
        for encoder_stage in self.encoder:
            maps = encoder_stage(maps)
            features.append(maps)
        return self.decoder(features)


class VggAspp(VggDepth):
    """Four stages and ASPP: 8,134,344 parameters. Height and width are multiples of 32."""

    def __init__(self) -> None:
        stages = [*(stage(*shape) for shape in STAGES[:4]), Aspp(256)]
        super().__init__(stages, channels=(32, 64, 128, 256, 5 * 256), widths=(16, 32, 64, 128, 256))


class Vgg(VggDepth):
    """Seven stages: 31,600,072 parameters. Height and width are multiples of 128."""

    def __init__(self) -> None:
        stages = [stage(*shape) for shape in STAGES]
        super().__init__(stages, channels=(32, 64, 128, 256, 512, 512, 512), widths=(16, 32, 64, 128, 256, 512, 512))
