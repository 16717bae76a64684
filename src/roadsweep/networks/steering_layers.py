"""What steering networks share: a check of sizes, the dense layers and the initial weights."""

import itertools

import torch
from torch import Tensor, nn

from roadsweep.errors import ShapeError


def require_size(network: str, height: int, width: int, frames: int, smallest: int) -> None:
    """Raise a ShapeError unless there is a frame, of at least `smallest` pixels a side."""
    if min(height, width) < smallest or frames < 1:
        raise ShapeError(
            f"{network} needs at least 1 frame of {smallest}×{smallest} pixels, not {frames} of {height}×{width}. "
            "Raise data.height, data.width or model.frames."
        )


class AngleHead(nn.Module):
    """Dense layers with ReLU, dropout, and one linear output. `sizes` are the input's, then each hidden layer's."""

    def __init__(self, *sizes: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.hidden = nn.ModuleList(nn.Linear(*pair) for pair in itertools.pairwise(sizes))
        self.dropout = nn.Dropout(dropout)
        self.output = nn.Linear(sizes[-1], 1)

    def forward(self, maps: Tensor) -> Tensor:
        """(N, ...) with `sizes[0]` values a sample → float32 angles (N,) in radians."""
        features = maps.flatten(1).to(self.output.weight.dtype)
        with torch.autocast(features.device.type, enabled=False):  # bfloat16 would round angles to 3 digits
            for layer in self.hidden:
                features = layer(features).relu()
            return self.output(self.dropout(features)).squeeze(1)


@torch.no_grad()
def initialise(network: nn.Module, head: AngleHead) -> None:
    """Keras's Glorot weights and zero biases, except at the narrow end of the network's head.

    Adam's first steps move thousands of weights the same way at once, which switches off nearly all of the last
    few units for good. So those start well above zero, under an output that starts near zero.
    """
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d | nn.Conv3d | nn.Linear):
            nn.init.xavier_uniform_(layer.weight, gain=0.1 if layer is head.output else 1)
            layer.get_parameter("bias").fill_(1 if layer is head.hidden[-1] else 0)
    head.output.bias.sub_(head.output.weight.sum())
