"""ST-LSTM (Riboni et al., 2021)."""

import itertools
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from roadsweep.errors import ConfigError
from roadsweep.networks.conv_lstm import Clips, ConvLstm
from roadsweep.networks.kernels.conv_lstm import side_by_side
from roadsweep.networks.steering_layers import AngleHead, initialise, require_size

# In one gate of a slice. Larger slices take more memory, and smaller ones more calls, which matter most in bfloat16.
VALUES_PER_THREAD = 500_000
BFLOAT16_FACTOR = 2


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
        targets: Sequence[str] = ("angle",),
        inputs: Sequence[str] = (),
    ) -> None:
        super().__init__()
        if not 1 <= layers <= 4:
            raise ConfigError(f"model.layers must be 1, 2, 3 or 4, not {layers}.")
        if kernel_size < 1 or kernel_size % 2 == 0:
            raise ConfigError(f"model.kernel_size must be odd and positive, not {kernel_size}.")
        if not 0 <= dropout < 1:
            raise ConfigError(f"model.dropout must be at least 0 and below 1, not {dropout}.")
        maps = (maps1, maps2, maps3, maps4)[:layers]
        counts = {f"maps{layer}": count for layer, count in enumerate(maps, 1)}
        counts |= {"downsample": downsample, "conv3d_maps": conv3d_maps, "dense": dense}
        for name, count in counts.items():
            if count < 1:
                raise ConfigError(f"model.{name} must be at least 1, not {count}.")
        require_size("ST-LSTM", height, width, frames, smallest=2 * downsample)

        rows, columns = height // downsample, width // downsample
        self.downsample = downsample
        self.gate_size = max(maps) * rows * columns
        lstms = [ConvLstm(*pair, kernel_size, peepholes) for pair in itertools.pairwise((3, *maps))]
        self.lstms = nn.Sequential(*lstms)
        nn.init.constant_(lstms[-1].norm.weight, 0.1)  # small features, lest Adam's first steps silence the head
        self.pooled_conv3d = PooledConv3d(maps[-1], conv3d_maps)
        features = conv3d_maps * max(1, frames // 2) * (rows // 2) * (columns // 2)
        self.head = AngleHead(features, dense, dropout=dropout, targets=targets, inputs=inputs)
        initialise(self, self.head)

    def forward(self, frames: Tensor, speed: Tensor | None = None) -> Tensor:
        """Frames (N, T, 3, H, W) in [0, 1] → angles (N,), or as `AngleHead` says with other targets or inputs."""
        slices = [[self._arrange(frame) for frame in clips.unbind(1)] for clips in self._slices(frames)]
        ones = frames.new_ones(3, 1, 1)
        clips = Clips(slices, scale=2 * ones, shift=-ones)  # in [−1, 1]
        clips = self.lstms(clips)  # T × (N, maps, H, W), with H and W downsampled
        maps = self.pooled_conv3d(clips)  # (N, conv3d_maps × T/2, H/2, W/2)
        return self.head(maps, speed)

    def _slices(self, frames: Tensor) -> Sequence[Tensor]:
        if not frames.is_cpu or torch.compiler.is_exporting():
            return [frames]
        values = VALUES_PER_THREAD * (BFLOAT16_FACTOR if torch.is_autocast_enabled("cpu") else 1)
        samples = max(2, values * torch.get_num_threads() // self.gate_size)  # 1 would compile apart
        return frames.tensor_split(max(1, len(frames) // samples))

    def _arrange(self, frame: Tensor) -> Tensor:
        """Give a frame the size, type and layout that all the layers then keep."""
        if self.downsample > 1:
            frame = functional.avg_pool2d(frame, self.downsample)
        device = frame.device.type
        dtype = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else frame.dtype
        # A CPU's vector units need each gate in one piece; a GPU's tensor cores need the channels together.
        layout = torch.contiguous_format if frame.is_cpu else torch.channels_last
        return frame.to(dtype).contiguous(memory_format=layout)


class PooledConv3d(nn.Module):
    """A padded 3×3×3 convolution, ReLU and a 2×2×2 max-pool: clips → (N, maps × T/2, H/2, W/2), time first.

    One 2-D convolution over four frames gives both times that a pool compares. A time that the pool would round
    away is never computed, and a clip of one frame is pooled in space only.
    """

    def __init__(self, inputs: int, maps: int) -> None:
        super().__init__()
        self.convolution = nn.Conv3d(inputs, maps, 3)

    def forward(self, clips: Clips) -> Tensor:
        """Clips of T frames (samples, inputs, H, W) → (N, maps × T/2, H/2, W/2)."""
        length = len(clips.slices[0])
        times = min(2, length)
        weight = self.convolution.weight.transpose(1, 2)  # (maps, 3 frames, inputs, 3, 3)
        shifted = [functional.pad(weight, (0, 0, 0, 0, 0, 0, t, 1 - t)) for t in range(times)]
        window = torch.cat(shifted)  # (times × maps, 4 frames, inputs, 3, 3)
        pooled = []
        for start in range(-1, length - times, 2):
            first, end = max(start, 0), min(start + 4, length)  # frames outside the clip are padding
            kernel = window[:, first - start : end - start].flatten(1, 2)
            pooled.append(torch.cat([self._pool(frames[first:end], clips, kernel) for frames in clips.slices]))
        bias = self.convolution.get_parameter("bias").repeat(len(pooled))
        return (torch.cat(pooled, 1) + bias[:, None, None]).relu()

    def _pool(self, frames: Sequence[Tensor], clips: Clips, kernel: Tensor) -> Tensor:
        stack = side_by_side(list(frames), clips.scale, clips.shift)
        maps = functional.max_pool2d(functional.conv2d(stack, kernel, padding=1), 2)
        return maps.unflatten(1, (-1, self.convolution.out_channels)).amax(1)
