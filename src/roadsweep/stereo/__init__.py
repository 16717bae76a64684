"""Stereo mathematics: warping, losses, post-processing and scoring.

A disparity is a fraction of the image width unless its name says pixels. Names are imported on first use, so that
scoring and matching do not load torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from roadsweep.stereo.loss import HintedLoss as HintedLoss
    from roadsweep.stereo.loss import StereoLoss as StereoLoss
    from roadsweep.stereo.metrics import METRICS as METRICS
    from roadsweep.stereo.metrics import depth_metrics as depth_metrics
    from roadsweep.stereo.metrics import eigen_metrics as eigen_metrics
    from roadsweep.stereo.metrics import kitti2015_metrics as kitti2015_metrics
    from roadsweep.stereo.postprocess import edge_guided as edge_guided
    from roadsweep.stereo.postprocess import flip_average as flip_average

_MODULES = {
    "HintedLoss": "loss",
    "StereoLoss": "loss",
    "METRICS": "metrics",
    "depth_metrics": "metrics",
    "eigen_metrics": "metrics",
    "kitti2015_metrics": "metrics",
    "edge_guided": "postprocess",
    "flip_average": "postprocess",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
