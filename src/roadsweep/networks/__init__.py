"""The networks, as plain `torch.nn.Module`s.

Steering: frames (N, T, 3, H, W) in [0, 1] → angles (N,).
"""

from roadsweep.networks.jnet import JNet
from roadsweep.networks.pilotnet import PilotNet
from roadsweep.networks.st_lstm import StLstm

__all__ = ["JNet", "PilotNet", "StLstm"]
