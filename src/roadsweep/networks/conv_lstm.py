"""A convolutional LSTM layer with peepholes (Shi et al., 2015)."""

import torch
from torch import Tensor, nn


class ConvLstm(nn.Module):
    """(N, T, inputs, H, W) → (N, T, maps, H, W). Gates are in the order input, forget, candidate, output."""

    def __init__(self, inputs: int, maps: int, kernel_size: int = 3, peepholes: bool = True) -> None:
        super().__init__()
        self.maps = maps
        self.from_input = nn.Conv2d(inputs, 4 * maps, kernel_size, padding="same")
        self.from_hidden = nn.Conv2d(maps, 4 * maps, kernel_size, padding="same", bias=False)
        self.peepholes = nn.Parameter(torch.zeros(3, maps, 1, 1)) if peepholes else None

    def forward(self, clip: Tensor) -> Tensor:
        hidden = cell = clip.new_zeros(clip.shape[0], self.maps, *clip.shape[3:])
        peep = clip.new_zeros(3) if self.peepholes is None else self.peepholes
        states = []
        for frame in clip.unbind(1):
            i, f, g, o = (self.from_input(frame) + self.from_hidden(hidden)).chunk(4, 1)
            cell = (f + peep[1] * cell).sigmoid() * cell + (i + peep[0] * cell).sigmoid() * g.tanh()
            hidden = (o + peep[2] * cell).sigmoid() * cell.tanh()
            states.append(hidden)
        return torch.stack(states, 1)
