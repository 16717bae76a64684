"""What a run keeps of its scenes, so that a report can picture them with neither the data nor the network.

No run knows which scenes will be the winner's worst, so each keeps a small map of its prediction for every scene. It
keeps the image and the ground truth only for its own worst and typical scenes.
"""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from roadsweep.runs.files import read_arrays
from roadsweep.stereo.metrics import Depths

# Where one band of true distance ends and the next begins, in metres: from a table-top rig to KITTI's cap.
DISTANCES = (0.25, 0.5, 1, 2, 3, 5, 7, 10, 15, 20, 30, 50, 80)
WORST = 3
TYPICAL = {"lower quartile": 0.25, "median": 0.5}

_WIDEST = 320  # pixels of a kept map
_ALL_MAPS = 4_000_000  # pixels of a split's maps together: each of Eigen's 697 scenes is then 137 wide
_LOG_DISPARITIES = np.linspace(np.log(0.001), np.log(0.5), 256)  # what a byte stands for, in steps of 2.5%


@dataclass(frozen=True)
class Gallery:
    """One method's results on n scenes, of which k are pictured. Disparities are fractions of the width."""

    names: np.ndarray  # (n,)
    abs_rel: np.ndarray  # (n,)
    maps: np.ndarray  # (n, h, w), from `packed`
    bands: np.ndarray  # (n, 3, bands), from `band_sums`
    constant_bands: np.ndarray  # the same for the trivial baseline, or (0, 3, bands) without one
    pictured: np.ndarray  # (k,) positions among the scenes, from `worth_picturing`
    images: np.ndarray  # uint8 (k, at most H, at most W, 3)
    truths: np.ndarray  # (k, H, W) disparities, 0 where nothing is scored
    units: np.ndarray  # (k,) depth times disparity
    truth_kind: np.ndarray  # (): what `truths` are, in words
    in_metres: np.ndarray  # (): false if the camera is unknown, and a depth is the reciprocal of its disparity

    def fits_over(self, other: "Gallery") -> bool:
        """Whether these maps can be drawn on the scenes that `other` pictures: not so with another crop or rig."""
        framed_alike = self.truths.shape[1:] == other.truths.shape[1:]
        same_camera = np.isclose(self.units.mean(), other.units.mean(), rtol=0.02)  # KITTI's days differ by 1%
        return bool(framed_alike and same_camera and set(other.names[other.pictured]) <= set(self.names))

    def true_depths(self) -> np.ma.MaskedArray:
        """(k, H, W), masked where nothing is scored."""
        return np.ma.divide(self.units[:, None, None], self.truths)

    def disparity(self, position: int, height: int, width: int) -> np.ndarray:
        """The prediction for one scene, at this size."""
        kept = np.exp(_LOG_DISPARITIES[self.maps[position]])
        return cv2.resize(kept, (width, height), interpolation=cv2.INTER_LINEAR)


def read_gallery(file: Path) -> Gallery | None:
    """None if the file is missing or damaged."""
    try:
        return Gallery(**(read_arrays(file) or {}))
    except TypeError:
        return None


def kept_size(height: int, width: int, scenes: int = 1) -> tuple[int, int]:
    """The size at which each of so many maps of (height, width) is kept."""
    scale = min(1, _WIDEST / width, np.sqrt(_ALL_MAPS / (scenes * height * width)))
    return max(1, int(scale * height)), max(1, int(scale * width))


def packed(disparity: np.ndarray, height: int, width: int) -> np.ndarray:
    """A disparity map as uint8 (height, width), on a logarithmic scale."""
    small = cv2.resize(np.asarray(disparity, np.float32), (width, height), interpolation=cv2.INTER_AREA)
    low, high = _LOG_DISPARITIES[[0, -1]]
    logarithms = np.log(np.fmax(small, np.exp(low)))  # fmax takes a diverged network's NaN for far away
    return np.rint(255 * (logarithms - low) / (high - low)).clip(0, 255).astype(np.uint8)


def band_sums(depths: Depths) -> np.ndarray:
    """(3, bands) by true distance: the share of the pixels, and their parts of abs_rel and of its signed twin."""
    bands = np.searchsorted(DISTANCES, depths.true, side="right")
    errors = depths.predicted / depths.true - 1
    sums = [np.bincount(bands, weights, len(DISTANCES) + 1) for weights in (None, np.abs(errors), errors)]
    return (np.stack(sums) / len(errors)).astype(np.float32)


def worth_picturing(errors: np.ndarray) -> np.ndarray:
    """The positions of the `WORST` scenes, worst first, and then of the `TYPICAL` ones unless there are too few."""
    order = np.argsort(errors, kind="stable")
    worst = list(order[::-1][:WORST])
    typical = [order[round(share * (len(order) - 1))] for share in TYPICAL.values()]
    return np.array(worst + typical if len({*worst, *typical}) == len(worst + typical) else worst)
