"""One image's depth errors under the KITTI 2015 and Eigen protocols, without median scaling.

A data set's score is the mean of its images' scores. Arguments may be arrays or CPU tensors.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import cv2
import numpy as np
from numpy.typing import ArrayLike

from roadsweep.errors import DataError

METRICS = ("abs_rel", "sq_rel", "rms", "log_rms", "d1_all", "a1", "a2", "a3")

NEAREST_M, FARTHEST_M = 0.001, 80.0
KITTI_BASELINE_M = 0.54
# By image width, as in the evaluation behind the published scores (Godard et al. 2017; Peng et al. 2019 added 1226).
KITTI_FOCAL_PX = {1242: 721.5377, 1241: 718.856, 1238: 718.3351, 1226: 708.2921, 1224: 707.0493}
Crop = Literal["garg", "eigen"] | None
# Top, bottom, left and right, as fractions of the height and width.
CROPS: dict[Crop, tuple[float, float, float, float]] = {
    "garg": (0.40810811, 0.99189189, 0.03594771, 0.96405229),
    "eigen": (0.3324324, 0.91351351, 0.0359477, 0.96405229),
    None: (0.0, 1.0, 0.0, 1.0),
}


@dataclass(frozen=True)
class Depths:
    """The (n,) true and predicted depths, in metres, of the pixels that a protocol scores in one image."""

    true: np.ndarray
    unlimited: np.ndarray  # as predicted; infinite where the disparity is zero
    cap: float
    d1_all: float | None = None  # only against true disparities

    @cached_property
    def predicted(self) -> np.ndarray:
        """Within the protocol's limits. Zero disparity is as far as the cap."""
        return np.clip(self.unlimited, NEAREST_M, self.cap)

    def metrics(self) -> dict[str, float]:
        """By name, in the order of `METRICS`."""
        scores = depth_metrics(self.true, self.predicted)
        if self.d1_all is not None:
            scores["d1_all"] = self.d1_all
        return {name: scores[name] for name in METRICS if name in scores}


def depth_metrics(true: ArrayLike, predicted: ArrayLike) -> dict[str, float]:
    """Every metric but d1_all, from matching positive depths in metres."""
    true, predicted = np.asarray(true, np.float64), np.asarray(predicted, np.float64)
    if true.size == 0:
        raise DataError("The ground truth has no pixel to score. Check that it is not blank, or leave the scene out.")
    error = true - predicted
    ratio = np.maximum(true / predicted, predicted / true)
    return {
        "abs_rel": float(np.mean(np.abs(error) / true)),
        "sq_rel": float(np.mean(error**2 / true)),
        "rms": float(np.sqrt(np.mean(error**2))),
        "log_rms": float(np.sqrt(np.mean(np.log(ratio) ** 2))),
        **{f"a{power}": float(np.mean(ratio < 1.25**power)) for power in (1, 2, 3)},
    }


def kitti2015_metrics(
    predicted: ArrayLike, true_pixels: ArrayLike, focal_baseline: float | None = None
) -> dict[str, float]:
    """The eight metrics of an (h, w) fraction of the width against (H, W) disparity in pixels, 0 where unknown.

    `focal_baseline` is the focal length in pixels at width W times the baseline in metres; KITTI's by default.
    """
    return kitti2015_depths(predicted, true_pixels, focal_baseline).metrics()


def kitti2015_depths(predicted: ArrayLike, true_pixels: ArrayLike, focal_baseline: float | None = None) -> Depths:
    """What `kitti2015_metrics` scores."""
    true_pixels = np.asarray(true_pixels, np.float64)
    if focal_baseline is None:
        focal_baseline = kitti_focal_baseline(true_pixels.shape[1])
    known = true_pixels > 0
    true = true_pixels[known]
    pixels = _in_pixels(predicted, *known.shape)[known]
    error = np.abs(true - pixels)
    d1_all = 100 * float(np.mean((error >= 3) & (error / true >= 0.05))) if true.size else None
    return Depths(focal_baseline / true, depth_of(pixels, focal_baseline), FARTHEST_M, d1_all)


def eigen_metrics(
    predicted: ArrayLike,
    true_depth: ArrayLike,
    focal_baseline: float,
    cap: float = FARTHEST_M,
    crop: Crop = "garg",
) -> dict[str, float]:
    """Every metric but d1_all, of an (h, w) fraction of the width against (H, W) metres, 0 where unknown."""
    return eigen_depths(predicted, true_depth, focal_baseline, cap, crop).metrics()


def eigen_depths(predicted: ArrayLike, true_depth: ArrayLike, focal_baseline: float, cap: float, crop: Crop) -> Depths:
    """What `eigen_metrics` scores."""
    true_depth = np.asarray(true_depth, np.float64)
    known = eigen_pixels(true_depth, cap, crop)
    pixels = _in_pixels(predicted, *known.shape)[known]
    return Depths(true_depth[known], depth_of(pixels, focal_baseline), cap)


def eigen_pixels(true_depth: np.ndarray, cap: float, crop: Crop) -> np.ndarray:
    """(H, W): whether each pixel of a depth map in metres is scored."""
    height, width = true_depth.shape
    top, bottom, left, right = CROPS[crop]
    inside = np.zeros((height, width), bool)
    inside[int(top * height) : int(bottom * height), int(left * width) : int(right * width)] = True
    return inside & (true_depth > NEAREST_M) & (true_depth < cap)


def depth_of(disparity: np.ndarray, focal_baseline: float) -> np.ndarray:
    """Metres, infinite where the disparity is zero. Both arguments are in pixels, or both in fractions of the width."""
    with np.errstate(divide="ignore"):
        return focal_baseline / disparity


def kitti_focal_baseline(width: int) -> float:
    """Focal length times baseline, in pixel-metres, of the KITTI camera whose images have this width."""
    if width not in KITTI_FOCAL_PX:
        raise DataError(
            f"The camera is unknown: the ground truth is {width} pixels wide, and KITTI's widths are "
            f"{', '.join(map(str, sorted(KITTI_FOCAL_PX)))}. "
            "Give focal_baseline: the focal length in pixels at that width, times the baseline in metres."
        )
    return KITTI_FOCAL_PX[width] * KITTI_BASELINE_M


def _in_pixels(disparity: ArrayLike, height: int, width: int) -> np.ndarray:
    return width * cv2.resize(np.asarray(disparity, np.float64), (width, height), interpolation=cv2.INTER_LINEAR)
