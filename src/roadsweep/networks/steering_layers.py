"""What steering networks share: a check of sizes, the dense layers and the initial weights."""

import itertools
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from roadsweep.errors import ConfigError, ShapeError


def require_size(network: str, height: int, width: int, frames: int, smallest: int) -> None:
    """Raise a ShapeError unless there is a frame, of at least `smallest` pixels a side."""
    if min(height, width) < smallest or frames < 1:
        raise ShapeError(
            f"{network} needs at least 1 frame of {smallest}×{smallest} pixels, not {frames} of {height}×{width}. "
            "Raise data.height, data.width or model.frames."
        )


class StandardSpeed(nn.Module):
    """Speeds (N,) in m/s, in standard deviations from the mean of all that training has shown it so far.

    So a toy car's and a motorway's are learnt alike. Unlike batch norm's, its answer hardly depends on the batch.
    """

    batches: Tensor
    moments: Tensor  # the means of the speed and of its square

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("batches", torch.zeros(()))
        self.register_buffer("moments", torch.tensor([0.0, 1.0]))

    def forward(self, speed: Tensor) -> Tensor:
        """(N,) → (N,)."""
        if self.training:
            with torch.no_grad():
                self.moments.lerp_(torch.stack([speed.mean(), speed.square().mean()]), 1 / self.batches.add_(1))
        mean, square = self.moments.unbind()
        # A recording at one steady speed must not make every other speed an extreme.
        spread = (square - mean**2).clamp(min=0).sqrt().maximum(0.1 * mean.abs()).clamp(min=0.01)
        return (speed - mean) / spread


class AngleHead(nn.Module):
    """Dense layers with ReLU, dropout, and a linear output. `sizes` are the features', then each hidden layer's.

    It has an output for each of `targets`, the angle first. With "speed" in `inputs`, every layer also gets the speed,
    which would be lost as one more among a thousand features.
    """

    def __init__(
        self, *sizes: int, dropout: float = 0.0, targets: Sequence[str] = ("angle",), inputs: Sequence[str] = ()
    ) -> None:
        super().__init__()
        self.speed = StandardSpeed() if "speed" in inputs else None
        self.hidden = nn.ModuleList(
            nn.Linear(before + len(inputs), after) for before, after in itertools.pairwise(sizes)
        )
        self.dropout = nn.Dropout(dropout)
        self.output = nn.Linear(sizes[-1] + len(inputs), len(targets))
        self.offsets: Tensor | None  # added to the outputs; training puts the mean throttle here
        self.register_buffer("offsets", torch.zeros(len(targets)) if len(targets) > 1 else None)

    def forward(self, maps: Tensor, speed: Tensor | None = None) -> Tensor:
        """(N, ...) with `sizes[0]` values a sample, and (N,) m/s → float32 angles (N,) in radians, or (N, targets)."""
        features = maps.flatten(1).to(self.output.weight.dtype)
        side = [] if self.speed is None else [self.speed(speed)[:, None].to(features.dtype)]
        with torch.autocast(features.device.type, enabled=False):  # bfloat16 would round angles to 3 digits
            for layer in self.hidden:
                features = layer(_joined(features, side)).relu()
            outputs = self.output(_joined(self.dropout(features), side))
        return outputs.squeeze(1) if self.offsets is None else outputs + self.offsets


def _joined(features: Tensor, side: list[Tensor]) -> Tensor:
    return torch.cat([features, *side], 1) if side else features


def named_outputs(network: nn.Module, names: Sequence[str], frames: Tensor, speed: Tensor | None) -> dict[str, Tensor]:
    """Run any steering network, with the speed only if there is one. It gives float32 (N,) under each of `names`."""
    output = (network(frames) if speed is None else network(frames, speed)).float()
    expected = (len(names),) if len(names) > 1 else ()
    if output.shape[1:] != expected:
        raise ConfigError(
            f"For the outputs {', '.join(names)}, the network must return the shape {('N', *expected)}, "
            f"and it returns {tuple(output.shape)}. See data.targets."
        )
    return dict(zip(names, output.unbind(1) if expected else [output], strict=True))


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
    head.output.bias.sub_(head.output.weight[:, : len(head.hidden[-1].get_parameter("bias"))].sum(1))
