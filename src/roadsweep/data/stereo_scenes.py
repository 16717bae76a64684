"""Scenes that score a predicted disparity, one class for each kind of reference."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

import cv2
import numpy as np
from scipy.sparse import csr_array

from roadsweep.errors import DataError
from roadsweep.formats.camera import Camera
from roadsweep.formats.drive import Fault
from roadsweep.formats.kitti2015 import read_disparity
from roadsweep.formats.laser import depth_map, read_scan
from roadsweep.stereo.matching import resize_sparse
from roadsweep.stereo.metrics import depth_metrics, eigen_metrics, kitti2015_metrics

MIN_DISPARITY = 0.004  # of the width: 78 m for KITTI's camera, and 2 pixels where matching is done
_IN_METRES = ("sq_rel", "rms")


@dataclass(eq=False)
class Scene(ABC):
    name: str
    clip: str
    left: Path
    origin: Path  # the file that the reference comes from

    @abstractmethod
    def score(self, predicted: np.ndarray) -> dict[str, float]:
        """Metrics by name, of an (h, w) left-view disparity in fractions of the width."""

    @abstractmethod
    def reference(self, height: int, width: int) -> np.ndarray:
        """True disparity in fractions of the width, 0 where unknown."""

    def fault(self) -> Fault | None:
        """Why the scene cannot be scored, found by trying."""
        try:
            self.score(np.full((1, 1), MIN_DISPARITY, np.float32))
        except DataError as error:
            return Fault(self.origin, None, str(error).removeprefix(f"{self.origin}: "))
        return None


@dataclass(eq=False)
class DisparityScene(Scene):
    """Ground truth in a 16-bit PNG, scored by the KITTI 2015 protocol."""

    camera: Camera

    def score(self, predicted: np.ndarray) -> dict[str, float]:
        pixels = read_disparity(self.origin)
        return kitti2015_metrics(predicted, pixels, self.camera.focal_baseline(pixels.shape[1]))

    def reference(self, height: int, width: int) -> np.ndarray:
        pixels = read_disparity(self.origin)
        return resize_sparse(pixels / pixels.shape[1], height, width)


@dataclass(eq=False)
class LaserScene(Scene):
    """A laser scan, scored by the Eigen protocol."""

    camera: Camera
    projection: np.ndarray
    size: tuple[int, int]  # the (height, width) that `projection` maps into
    cap_m: float
    crop: Literal["garg", "eigen"] | None

    @cached_property
    def _depth(self) -> csr_array:
        """Kept from epoch to epoch, in a tenth of the memory of the whole map."""
        return csr_array(depth_map(read_scan(self.origin), self.projection, *self.size))

    def score(self, predicted: np.ndarray) -> dict[str, float]:
        focal_baseline = self.camera.focal_baseline(self.size[1])
        return eigen_metrics(predicted, self._depth.toarray(), focal_baseline, self.cap_m, self.crop)

    def reference(self, height: int, width: int) -> np.ndarray:
        # Points are moved to the small grid, since sampling the sparse map would miss most of them.
        points = self._depth.tocoo()
        cells = points.row * height // self.size[0], points.col * width // self.size[1]
        disparity = np.zeros((height, width), np.float32)
        np.maximum.at(disparity, cells, self.camera.focal_baseline(1) / points.data)
        return disparity


@dataclass(eq=False)
class MatchedScene(Scene):
    """Semi-global matching as the reference.

    Depth is the reciprocal of disparity, so a few pixels near zero would decide abs_rel. Matches under MIN_DISPARITY
    are left out, and predictions are raised to it.
    """

    camera: Camera | None
    matched: np.ndarray  # (h, w) fractions of the width

    def score(self, predicted: np.ndarray) -> dict[str, float]:
        known = self.matched >= MIN_DISPARITY
        if not known.any():
            raise DataError(f"{self.origin}: no pixel matches the right view, so validation cannot score this pair")
        resized = cv2.resize(np.asarray(predicted, np.float32), known.shape[::-1], interpolation=cv2.INTER_LINEAR)
        unit = self.camera.focal_baseline(1) if self.camera else 1.0
        true = self.matched[known].astype(np.float64)
        scores = depth_metrics(unit / true, unit / np.maximum(resized[known], MIN_DISPARITY, dtype=np.float64))
        return {name: value for name, value in scores.items() if self.camera or name not in _IN_METRES}

    def reference(self, height: int, width: int) -> np.ndarray:
        return resize_sparse(self.matched, height, width)
