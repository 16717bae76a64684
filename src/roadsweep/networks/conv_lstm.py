"""A convolutional LSTM with peepholes (Shi et al., 2015), followed by batch norm.

On a CPU the batch travels in slices, which keeps the temporaries small. Batch norm needs the whole batch, so a layer
only works out its scale and shift, and the next layer applies them as it reads each frame.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from roadsweep.networks.kernels.conv_lstm import unroll


class Clips(NamedTuple):
    """A batch in which frame t of slice s has the value `slices[s][t] * scale + shift`."""

    slices: Sequence[Sequence[Tensor]]  # each (samples, C, H, W)
    scale: Tensor  # (C, 1, 1)
    shift: Tensor


class ConvLstm(nn.Module):
    """Eq. 6 of Riboni et al. with Keras's initial weights. For each frame x, with hidden state h and cell state c:

    i, f, g, o = conv(x, input_kernel) + conv(h, hidden_kernel) + bias
    c = σ(f + peepholes[1] c) c + σ(i + peepholes[0] c) tanh(g)
    h = σ(o + peepholes[2] c) tanh(c)
    """

    def __init__(self, inputs: int, maps: int, kernel_size: int = 3, peepholes: bool = True) -> None:
        super().__init__()
        self.input_kernel = nn.Parameter(torch.empty(4 * maps, inputs, kernel_size, kernel_size))
        self.hidden_kernel = nn.Parameter(torch.empty(4 * maps, maps, kernel_size, kernel_size))
        nn.init.xavier_uniform_(self.input_kernel)
        nn.init.orthogonal_(self.hidden_kernel)
        self.bias = nn.Parameter(torch.tensor([0.0, 1.0, 0.0, 0.0]).repeat_interleave(maps))
        weights = torch.zeros(3, maps, 1, 1)
        self.peepholes = nn.Parameter(weights) if peepholes else nn.Buffer(weights, persistent=False)
        self.norm = DeferredBatchNorm(maps)

    def forward(self, clips: Clips) -> Clips:
        """Clips of (samples, inputs, H, W) frames → clips of (samples, maps, H, W) normalised hidden states."""
        slices, sums = unroll(*clips, self.input_kernel, self.hidden_kernel, self.bias, self.peepholes)
        count = sum(state.numel() // state.shape[1] for states in slices for state in states)
        scale, shift = self.norm(sums, count)
        return Clips(slices, scale, shift)


class DeferredBatchNorm(nn.Module):
    """`nn.BatchNorm3d`, returning the scale and shift that it would apply.

    The running statistics start as a plain average. Hidden states vary so little that what remained of an initial
    variance of 1 would spoil validation for the first hundred steps.
    """

    EPSILON = 1e-5
    MOMENTUM = 0.1

    def __init__(self, maps: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(maps, 1, 1))
        self.bias = nn.Parameter(torch.zeros(maps, 1, 1))
        self.running_mean = nn.Buffer(torch.zeros(maps, 1, 1))
        self.running_var = nn.Buffer(torch.ones(maps, 1, 1))
        self.batches_seen = nn.Buffer(torch.tensor(0))

    def forward(self, sums: Tensor, count: int) -> tuple[Tensor, Tensor]:
        """Each channel's sum of `count` values and of their squares (2, C, 1, 1) → scale and shift (C, 1, 1)."""
        if self.training:
            mean, mean_square = sums / count
            variance = (mean_square - mean.square()).clamp(min=0)
            momentum = self.batches_seen.add_(1).reciprocal().clamp(min=self.MOMENTUM)
            self.running_mean.lerp_(mean.detach(), momentum)
            self.running_var.lerp_(variance.detach() * (count / (count - 1)), momentum)
        else:
            mean, variance = self.running_mean, self.running_var
        scale = self.weight * (variance + self.EPSILON).rsqrt()
        return scale, self.bias - mean * scale
