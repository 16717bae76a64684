"""A user's own network, which trains in a moment and can go wrong on request."""

import os
import signal
import time

from torch import nn


class Toy(nn.Module):
    def __init__(self, units, fault, pause):
        super().__init__()
        if fault == "refuse":
            raise ValueError("the toy refuses this value")
        self.fault, self.pause = fault, pause
        self.layers = nn.Sequential(
            nn.AdaptiveAvgPool2d((4, 8)), nn.Flatten(), nn.Linear(96, units), nn.Dropout(0.1), nn.Linear(units, 1)
        )

    def forward(self, frames):
        angles = self.layers(frames[:, -1] - 0.5).squeeze(1)
        if not self.training:
            return angles
        time.sleep(self.pause)  # gives signals a training to land in, at no cost in processor time
        if self.fault == "raise":
            raise RuntimeError("the toy broke")
        if self.fault == "die":
            os.kill(os.getpid(), signal.SIGKILL)
        return angles * float("nan") if self.fault == "diverge" else angles
