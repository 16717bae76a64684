"""Scenes that score a predicted disparity, one class for each kind of reference."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import ClassVar

import cv2
import numpy as np
from scipy.sparse import csr_array

from roadsweep.data.samples import Samples
from roadsweep.errors import DataError
from roadsweep.formats.camera import Camera, depth_map, read_scan
from roadsweep.formats.faults import Fault
from roadsweep.formats.kitti2015 import read_map
from roadsweep.stereo.metrics import Crop, Depths, depth_of, eigen_depths, eigen_pixels, kitti2015_depths

MIN_DISPARITY = 0.004  # of the width: 78 m for KITTI's camera, and 2 pixels where matching is done
_IN_METRES = ("sq_rel", "rms")


@dataclass(eq=False)
class Scene(ABC):
    """A left image, and the reference that a prediction for it is scored against."""

    name: str
    clip: str
    left: Path
    origin: Path  # the file that the reference comes from
    camera: Camera | None
    kind: ClassVar[str] = "Ground truth"  # the reference, as pictures call it

    @property
    def unit(self) -> float:
        """Depth times disparity as a fraction of the width: in metres, or 1 if the camera is unknown."""
        return self.camera.focal_baseline(1) if self.camera else 1.0

    @abstractmethod
    def depths(self, predictions: Iterable[np.ndarray]) -> list[Depths]:
        """The scored pixels of each (h, w) disparity in fractions of the width. The reference is read once."""

    @abstractmethod
    def truth(self) -> np.ndarray:
        """(H, W) true disparity in fractions of the width, 0 where nothing is scored."""

    def metrics(self, depths: Depths) -> dict[str, float]:
        """By name. Without a camera, the two in metres are left out."""
        return {name: value for name, value in depths.metrics().items() if self.camera or name not in _IN_METRES}

    def scores(self, predictions: Iterable[np.ndarray]) -> list[dict[str, float]]:
        """The metrics of each prediction."""
        return [self.metrics(depths) for depths in self.depths(predictions)]

    def median_scaled(self, predicted: np.ndarray) -> np.ndarray:
        """A disparity, scaled so that the median of its scored depths is the true one (Zhou et al. 2017)."""
        [depths] = self.depths([predicted])
        too_far = np.median(depths.unlimited) / np.median(depths.true)
        return predicted * too_far if 0 < too_far < np.inf else predicted

    def reference(self, height: int, width: int) -> np.ndarray:
        """`truth` at another size. A pixel is the mean of the known ones in it, since sampling would miss most."""
        truth = self.truth().astype(np.float32)
        sums, known = (
            cv2.resize(each, (width, height), interpolation=cv2.INTER_AREA)
            for each in (truth, (truth > 0).astype(np.float32))
        )
        return np.divide(sums, known, out=np.zeros_like(sums), where=known > 0)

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

    def depths(self, predictions: Iterable[np.ndarray]) -> list[Depths]:
        """With d1_all."""
        pixels = read_map(self.origin)
        focal_baseline = self.camera.focal_baseline(pixels.shape[1])
        return [kitti2015_depths(predicted, pixels, focal_baseline) for predicted in predictions]

    def truth(self) -> np.ndarray:
        """Every known pixel."""
        pixels = read_map(self.origin)
        return pixels / pixels.shape[1]


@dataclass(eq=False)
class DepthScene(Scene):
    """A frame of a KITTI drive with a depth map in a 16-bit PNG, scored by the Eigen protocol."""

    camera: Camera
    cap_m: float
    crop: Crop

    def depth(self) -> np.ndarray:
        """(H, W) metres, 0 where unknown."""
        return read_map(self.origin)

    def depths(self, predictions: Iterable[np.ndarray]) -> list[Depths]:
        """Those within the cap and the crop."""
        depth = self.depth()
        focal_baseline = self.camera.focal_baseline(depth.shape[1])
        return [eigen_depths(predicted, depth, focal_baseline, self.cap_m, self.crop) for predicted in predictions]

    def truth(self) -> np.ndarray:
        """The points within the cap and the crop."""
        depth = self.depth()
        return np.where(eigen_pixels(depth, self.cap_m, self.crop), depth_of(depth, self.unit), 0)


@dataclass(eq=False)
class LaserScene(DepthScene):
    """The depth map comes from one laser scan."""

    projection: np.ndarray
    size: tuple[int, int]  # the (height, width) that `projection` maps into

    @cached_property
    def _points(self) -> csr_array:
        """Kept from epoch to epoch, in a tenth of the memory of the whole map."""
        return csr_array(depth_map(read_scan(self.origin), self.projection, *self.size))

    def depth(self) -> np.ndarray:
        """The scan, as the left camera sees it."""
        return self._points.toarray()


@dataclass(eq=False)
class MatchedScene(Scene):
    """Semi-global matching as the reference.

    Depth is the reciprocal of disparity, so a few pixels near zero would decide abs_rel. Matches under MIN_DISPARITY
    are left out, and predictions are raised to it.
    """

    matched: np.ndarray  # (h, w) fractions of the width
    kind = "Stereo matching"

    def depths(self, predictions: Iterable[np.ndarray]) -> list[Depths]:
        """Without a camera, a depth is the reciprocal of the disparity."""
        known = self.matched >= MIN_DISPARITY
        if not known.any():
            raise DataError(f"{self.origin}: no pixel matches the right view, so validation cannot score this pair")
        true = self.unit / self.matched[known].astype(np.float64)
        found = []
        for predicted in predictions:
            resized = cv2.resize(np.asarray(predicted, np.float32), known.shape[::-1], interpolation=cv2.INTER_LINEAR)
            disparity = np.maximum(resized[known], 0, dtype=np.float64)
            found.append(Depths(true, depth_of(disparity, self.unit), self.unit / MIN_DISPARITY))
        return found

    def truth(self) -> np.ndarray:
        """The matches that are scored."""
        return self.matched * (self.matched >= MIN_DISPARITY)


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
