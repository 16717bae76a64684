"""A user's own network, which trains in a moment and can go wrong on request."""

import errno
import os
import signal
import time
from pathlib import Path

from pytorch_lightning import Callback
from torch import nn

from roadsweep.training.budget import Watchdog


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
        fault = _ordered_fault() or self.fault
        if fault == "raise":
            raise RuntimeError("the toy broke")
        if fault == "falter":
            raise OSError(errno.EIO, "Input/output error")
        if fault == "die":
            os.kill(os.getpid(), signal.SIGKILL)
        if fault == "hang":
            time.sleep(3600)
        return angles * float("nan") if self.fault == "diverge" else angles


class Impatient(Callback):
    """Its worker's later runs are taken to be hung soon after their time is up."""

    def __init__(self):
        Watchdog.GRACE_SECONDS = 2


def _ordered_fault():
    """The text of the file that TOY_FAULT names. Of these outside faults, only `raise` happens more than once."""
    order = Path(os.environ.get("TOY_FAULT", ""))
    fault = order.read_text() if order.is_file() else None
    if fault and fault != "raise":
        order.unlink()
    return fault
