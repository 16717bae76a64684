"""The networks, as plain `torch.nn.Module`s.

Steering: frames (N, T, 3, H, W) in [0, 1] → angles (N,) in radians.
Depth: images (N, 3, H, W) in [0, 1] → four disparities (N, 2, h, w), finest first, as fractions of the width.
"""

from roadsweep.networks.frozen_depth import FrozenDepth
from roadsweep.networks.lane_net import LaneNet
from roadsweep.networks.motion_net import MotionNet
from roadsweep.networks.resnet import ResnetDepth, ResnetSteering
from roadsweep.networks.st_lstm import StLstm
from roadsweep.networks.steering_cnn import JNet, PilotNet
from roadsweep.networks.vgg import Vgg, VggAspp

__all__ = [
    "FrozenDepth",
    "JNet",
    "LaneNet",
    "MotionNet",
    "PilotNet",
    "ResnetDepth",
    "ResnetSteering",
    "StLstm",
    "Vgg",
    "VggAspp",
]
