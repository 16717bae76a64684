"""ST-LSTM (Riboni et al., 2021)."""

import itertools

from torch import Tensor, nn
from torch.nn import functional

from roadsweep.errors import ConfigError
from roadsweep.networks.conv_lstm import ConvLstm
from roadsweep.networks.steering_layers import AngleHead, centred, initialise, require_size


class StLstm(nn.Module):
    """ConvLSTM layers with batch norm, a pooled 3-D convolution and two dense layers."""

    def __init__(
        self,
        height: int = 66,
        width: int = 200,
        frames: int = 3,
        layers: int = 4,
        maps1: int = 8,
        maps2: int = 8,
        maps3: int = 8,
        maps4: int = 8,
        kernel_size: int = 3,
        downsample: int = 1,
        conv3d_maps: int = 2,
        dense: int = 25,
        dropout: float = 0.25,
        peepholes: bool = True,
    ) -> None:
        super().__init__()
        if not 1 <= layers <= 4:
            raise ConfigError(f"model.layers must be 1, 2, 3 or 4, not {layers}.")
        require_size("ST-LSTM", height, width, frames, smallest=2 * downsample)
        maps = (maps1, maps2, maps3, maps4)[:layers]
        self.downsample = downsample
        self.pool = (min(2, frames), 2, 2)
        self.lstms = nn.ModuleList(ConvLstm(*pair, kernel_size, peepholes) for pair in itertools.pairwise((3, *maps)))
        self.norms = nn.ModuleList(nn.BatchNorm3d(count) for count in maps)
        self.conv3d = nn.Conv3d(maps[-1], conv3d_maps, 3, padding=1)
        features = conv3d_maps * (frames // self.pool[0]) * (height // downsample // 2) * (width // downsample // 2)
        self.head = AngleHead(features, dense, dropout=dropout)
        initialise(self)

    def forward(self, frames: Tensor) -> Tensor:
        clip = functional.avg_pool3d(centred(frames), (1, self.downsample, self.downsample))
        for lstm, norm in zip(self.lstms, self.norms, strict=True):
            clip = norm(lstm(clip).transpose(1, 2)).transpose(1, 2)
        return self.head(functional.max_pool3d(self.conv3d(clip.transpose(1, 2)), self.pool).relu())
