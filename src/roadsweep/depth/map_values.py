"""What the numbers in another method's maps stand for. It is taken from the ground truth only where that is plain."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from roadsweep.depth import MAP_VALUES
from roadsweep.depth.scenes import Scene
from roadsweep.errors import DataError

_CLEAR = 0.3  # the correlation with true disparity from which a map plainly rises or falls with it
_FITS, _MIGHT_FIT = 1.25, 1.5  # how far a reading's depths may be off, to be taken and to rival the one that is


def as_disparity(values: np.ndarray, reading: str, scene: Scene, scene_width: int) -> np.ndarray:
    """A map in fractions of the width. `reading` is one of `MAP_VALUES`."""
    if reading == "depth":
        return scene.unit / values
    factors = {"inverse-depth": scene.unit, "pixels": 1 / values.shape[1], "image-pixels": 1 / scene_width}
    return values * factors.get(reading, 1)


@dataclass(frozen=True)
class Evidence:
    """How some maps agree with their ground truth: each figure is a median over the scenes."""

    correlation: float  # of the values' logarithms with those of true disparity; 0 if either is flat
    ratios: dict[str, float]  # by reading, predicted over true depth

    @classmethod
    def of(cls, scenes: Sequence[Scene], maps: Sequence[np.ndarray]) -> "Evidence":
        """From each scene's (h, w) values, which are NaN where there is none."""
        correlations, ratios, same_width = [], [], True
        for scene, values in zip(scenes, maps, strict=True):
            truth = scene.truth()
            height, width = truth.shape
            same_width &= values.shape[1] == width
            sampled = cv2.resize(values, (width, height), interpolation=cv2.INTER_NEAREST_EXACT)
            known = (truth > 0) & np.isfinite(sampled)
            if not known.any():
                continue
            logarithms = np.log([sampled[known], truth[known]])
            correlations.append(np.corrcoef(logarithms)[0, 1] if np.ptp(logarithms, axis=1).all() else 0)
            typical = np.full(values.shape, np.median(sampled[known]))
            disparities = {name: as_disparity(typical, name, scene, width)[0, 0] for name in MAP_VALUES}
            ratios.append({name: np.median(truth[known]) / disparity for name, disparity in disparities.items()})
        if not ratios:
            raise DataError("The maps have no value where there is ground truth. Check that they are of these scenes.")
        readings = [name for name in MAP_VALUES if not (same_width and name == "image-pixels")]
        medians = {name: float(np.median([each[name] for each in ratios])) for name in readings}
        return cls(float(np.median(correlations)), medians)

    def plain_reading(self, any_scale: bool) -> str:
        """The one reading that fits. With `any_scale`, all that matters is whether the values rise with distance."""
        possible = [name for name in self.ratios if self._runs_like(name)]
        if possible and any_scale:
            return possible[0]
        rivals = [name for name in possible if self._factor(name) <= _MIGHT_FIT]
        if len(rivals) == 1 and self._factor(rivals[0]) <= _FITS:
            return rivals[0]
        lines = [
            f"  --values {name} ({MAP_VALUES[name]}) gives {self.ratios[name]:.3g} times the true depth"
            for name in possible or self.ratios
        ]
        doubt = "" if possible else " They neither rise nor fall with the true distance, so check the scenes too."
        raise DataError(
            "\n".join([f"The ground truth does not show what the maps' numbers stand for.{doubt} Say which:", *lines])
            + ("" if any_scale else "\nIf the method knows no scale, add --median-scaling.")
        )

    def doubts(self, reading: str, any_scale: bool) -> list[str]:
        """What speaks against a reading that the user gave. One that runs the wrong way is refused."""
        if abs(self.correlation) >= _CLEAR and not self._runs_like(reading):
            trend = "fall with distance, as disparities do" if self.correlation > 0 else "rise with distance"
            raise DataError(f"The maps cannot hold {MAP_VALUES[reading]}: their values {trend}. Change --values.")
        reading = reading if reading in self.ratios else "pixels"
        if any_scale or self._factor(reading) <= _MIGHT_FIT:
            return []
        return [
            f"Read as {MAP_VALUES[reading]}, the maps give {self.ratios[reading]:.3g} times the true depth. "
            "Check --values and the camera, or if the method knows no scale, add --median-scaling."
        ]

    def _runs_like(self, reading: str) -> bool:
        return (-self.correlation if reading == "depth" else self.correlation) >= _CLEAR

    def _factor(self, reading: str) -> float:
        return max(self.ratios[reading], 1 / self.ratios[reading])
