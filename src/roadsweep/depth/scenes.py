"""Scenes that score a predicted disparity, one class for each kind of reference."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
from scipy.sparse import csr_array

from roadsweep.data.samples import Samples
from roadsweep.errors import DataError
from roadsweep.formats.camera import Camera, depth_map, read_scan
from roadsweep.formats.faults import Fault
from roadsweep.formats.kitti2015 import read_disparity
from roadsweep.stereo.matching import resize_sparse
from roadsweep.stereo.metrics import Crop, depth_metrics, eigen_metrics, kitti2015_metrics

MIN_DISPARITY = 0.004  # of the width: 78 m for KITTI's camera, and 2 pixels where matching is done
_IN_METRES = ("sq_rel", "rms")


@dataclass(eq=False)
class Scene(ABC):
    """A left image, and the reference that a prediction for it is scored against."""

    name: str
    clip: str
    left: Path
    origin: Path  # the file that the reference comes from

    @abstractmethod
    def scores(self, predictions: Iterable[np.ndarray]) -> list[dict[str, float]]:
        """Metrics by name, of each (h, w) left-view disparity in fractions of the width. The reference is read once."""

    @abstractmethod
    def reference(self, height: int, width: int) -> np.ndarray:
        """(height, width) true disparity in fractions of the width, 0 where unknown."""

    def fault(self) -> Fault | None:
        """Why the scene cannot be scored, found by trying."""
        try:
            self.scores([np.full((1, 1), MIN_DISPARITY, np.float32)])
        except DataError as error:
            return Fault(self.origin, None, str(error).removeprefix(f"{self.origin}: "))
        return None


@dataclass(eq=False)
class DisparityScene(Scene):
    """Ground truth in a 16-bit PNG, scored by the KITTI 2015 protocol."""

    camera: Camera

    def scores(self, predictions: Iterable[np.ndarray]) -> list[dict[str, float]]:
        """All eight metrics."""
        pixels = read_disparity(self.origin)
        focal_baseline = self.camera.focal_baseline(pixels.shape[1])
        return [kitti2015_metrics(predicted, pixels, focal_baseline) for predicted in predictions]

    def reference(self, height: int, width: int) -> np.ndarray:
        """The ground truth, resized."""
        pixels = read_disparity(self.origin)
        return resize_sparse(pixels / pixels.shape[1], height, width)


@dataclass(eq=False)
class LaserScene(Scene):
    """A laser scan, scored by the Eigen protocol."""

    camera: Camera
    projection: np.ndarray
    size: tuple[int, int]  # the (height, width) that `projection` maps into
    cap_m: float
    crop: Crop

    @cached_property
    def _depth(self) -> csr_array:
        """Kept from epoch to epoch, in a tenth of the memory of the whole map."""
        return csr_array(depth_map(read_scan(self.origin), self.projection, *self.size))

    def scores(self, predictions: Iterable[np.ndarray]) -> list[dict[str, float]]:
        """Every metric but d1_all."""
        depth = self._depth.toarray()
        focal_baseline = self.camera.focal_baseline(self.size[1])
        return [eigen_metrics(predicted, depth, focal_baseline, self.cap_m, self.crop) for predicted in predictions]

    def reference(self, height: int, width: int) -> np.ndarray:
        """Points are moved to the small grid, since sampling the sparse map would miss most of them."""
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

    def scores(self, predictions: Iterable[np.ndarray]) -> list[dict[str, float]]:
        """Every metric but d1_all, and without a camera, neither of the two in metres."""
        known = self.matched >= MIN_DISPARITY
        if not known.any():
            raise DataError(f"{self.origin}: no pixel matches the right view, so validation cannot score this pair")
        return [self._score(predicted, known) for predicted in predictions]

    def _score(self, predicted: np.ndarray, known: np.ndarray) -> dict[str, float]:
        resized = cv2.resize(np.asarray(predicted, np.float32), known.shape[::-1], interpolation=cv2.INTER_LINEAR)
        unit = self.camera.focal_baseline(1) if self.camera else 1.0
        true = self.matched[known].astype(np.float64)
        raised = np.maximum(resized[known], MIN_DISPARITY, dtype=np.float64)
        scores = depth_metrics(unit / true, unit / raised)
        return {name: value for name, value in scores.items() if self.camera or name not in _IN_METRES}

    def reference(self, height: int, width: int) -> np.ndarray:
        """The matches, resized."""
        return resize_sparse(self.matched, height, width)


@dataclass(frozen=True)
class SceneSplit:
    """The scenes of the validation or the test split."""

    samples: Samples  # the scenes' left images
    scenes: list[Scene]
    faults: list[Fault]  # of the scenes that were left out


def scorable(scenes: Sequence[Scene], frames: np.ndarray, rows: np.ndarray) -> SceneSplit:
    """The scenes whose reference is sound. Scene i's left image is `frames[rows[i]]`."""
    faults = [scene.fault() for scene in scenes]
    kept = [index for index, fault in enumerate(faults) if not fault]
    samples = Samples(frames, rows[kept, None], {})
    return SceneSplit(samples, [scenes[index] for index in kept], [fault for fault in faults if fault])
