"""Users' own networks, with the mishaps that a run must survive."""

import os
import signal

import torch
from torch import nn


class Eventful(nn.Module):
    """A small network with dropout and batch norm. EVENT="NAME STEP" in the environment happens at that step."""

    def __init__(self, **_):
        super().__init__()
        self.layers = nn.Sequential(
            nn.Conv2d(3, 4, 3, 2),
            nn.BatchNorm2d(4),
            nn.AdaptiveAvgPool2d((1, 4)),
            nn.Flatten(),
            nn.Dropout(),
            nn.Linear(16, 1),
        )

    def forward(self, frames):
        angles = self.layers(frames[:, -1])[:, 0]
        event, step = os.environ.get("EVENT", "nothing 0").split()
        if event == "flat":
            return 0 * angles
        if self.training and self.layers[1].num_batches_tracked == int(step):
            if event == "nan":
                return angles * torch.nan
            if event == "exception":
                raise RuntimeError("the network broke")
            os.kill(os.getpid(), getattr(signal, event))
        return angles


class Column(Eventful):
    """Its angles are (N, 1), which a loss would broadcast against (N,)."""

    def forward(self, frames):
        return super().forward(frames)[:, None]
