"""Stereo data with the shipped defaults, at a small size."""

import numpy as np
from omegaconf import OmegaConf

from roadsweep.depth.data import StereoData
from roadsweep.formats.stereo_folder import read_stereo_folder
from roadsweep.runs.targets import build, shipped_configs
from roadsweep.training.composition import composed
from tests.formats import stereo_files as files
from tests.formats.stereo_files import DISPARITY

DEFAULTS = OmegaConf.to_container(OmegaConf.load(shipped_configs() / "data/base_stereo.yaml"))
del DEFAULTS["_target_"]
CAMERA = {"focal_px": files.FOCAL_PX, "baseline_m": files.BASELINE_M}
TRUE = np.full((32, 64), DISPARITY, np.float32)


def of_pairs(pairs, **settings):
    return StereoData(pairs, **DEFAULTS | {"height": 32, "width": 64} | settings)


def opened(root, **settings):
    return of_pairs(read_stereo_folder(root), **settings)


def score(scene, predicted):
    [scores] = scene.scores([predicted])
    return scores


def from_config(name, *overrides):
    return build(composed(["model=vgg_aspp", f"data={name}", *overrides]), "data")
