"""The networks, as plain `torch.nn.Module`s.

Steering: frames (N, T, 3, H, W) in [0, 1] → angles (N,).
Depth: images (N, 3, H, W) in [0, 1] → four disparities (N, 2, h, w), finest first.
"""

from roadsweep.networks.jnet import JNet
from roadsweep.networks.motion_net import MotionNet
from roadsweep.networks.pilotnet import PilotNet
from roadsweep.networks.resnet_depth import ResnetDepth
from roadsweep.networks.resnet_steering import ResnetSteering
from roadsweep.networks.st_lstm import StLstm
from roadsweep.networks.vgg import Vgg, VggAspp

__all__ = ["JNet", "MotionNet", "PilotNet", "ResnetDepth", "ResnetSteering", "StLstm", "Vgg", "VggAspp"]
