"""What a rig's calibration and crop make of its frames, and how another camera's scenes meet a model trained so."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from roadsweep.data.cache import cached_frames, stamp
from roadsweep.data.samples import Samples
from roadsweep.depth.cameras import is_close
from roadsweep.depth.scenes import Scene, SceneSplit
from roadsweep.errors import DataError
from roadsweep.formats.camera import Camera
from roadsweep.formats.images import image_size, kept_rows, read_image
from roadsweep.formats.rectification import Size, StereoCalibration
from roadsweep.formats.stereo import StereoPair
from roadsweep.stereo.metrics import Depths

NO_CROP = (0.0, 0.0)
_RECTIFIER_VERSION = 1  # raise it when the same calibration would give other views


@dataclass(frozen=True)
class Rig:
    """A frame becomes a view by being rectified, if there is a calibration, and then cropped."""

    calibration: StereoCalibration | None = None
    crop: tuple[float, float] = NO_CROP  # shares of the rectified height, at the top and the bottom

    @property
    def key(self) -> str:
        """For cache keys and the data's identity. It is empty if the views are the frames as they are stored."""
        rectified = f" rectified{_RECTIFIER_VERSION} {self.calibration.digest}" if self.calibration else ""
        size = f" {self.calibration.rectification.view_size}" if self.calibration else ""
        return rectified + size + (f" cropped {float(self.crop[0])} {float(self.crop[1])}" if any(self.crop) else "")

    def rectified(self, frame: NDArray[np.uint8], side: int) -> NDArray[np.uint8]:
        """A frame (H, W, 3) of the left (0) or the right (1) camera, not yet cropped."""
        return self.calibration.rectification.apply(frame, side) if self.calibration else frame

    def views(self, pair: StereoPair) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
        """The left and the right view, each (h, w, 3)."""
        left, right = self.rectified(read_image(pair.left), 0), self.rectified(read_image(pair.right), 1)
        return left[kept_rows(len(left), self.crop)], right[kept_rows(len(right), self.crop)]

    def rectified_size(self, stored: Size) -> Size:
        """Of what `rectified` makes of a frame of this size."""
        return self.calibration.rectification.view_size if self.calibration else stored

    def view_size(self, stored: Size) -> Size:
        """Of what `views` makes of frames of this size."""
        height, width = self.rectified_size(stored)
        rows = kept_rows(height, self.crop)
        return rows.stop - rows.start, width


@dataclass(frozen=True)
class TrainingView:
    """What a model was trained to see, which decides how it is scored on scenes that the rig did not record.

    Scenes are never rectified, since their ground truth belongs to their own pixels, and are always scored whole.
    """

    camera: Camera | None
    calibrated: bool = False
    baseline_m: float | None = None  # of a calibrated rig
    crop: tuple[float, float] = NO_CROP
    aspect: float = 0  # height over width, before the crop

    def description(self) -> dict[str, Any]:
        """What a run keeps of it, beside its camera and its crop."""
        return {"calibrated": self.calibrated, "baseline_m": self.baseline_m, "aspect": self.aspect}

    @classmethod
    def of_run(cls, description: dict[str, Any], settings: dict[str, Any]) -> "TrainingView":
        """From the data's stored description, and its settings or preprocessing."""
        camera = Camera(**description["camera"]) if "camera" in description else None
        crop = settings.get("crop_top", 0), settings.get("crop_bottom", 0)
        return cls(camera, crop=crop, **description.get("rig", {}))

    def require_baseline(self, scenes: Sequence[Scene]) -> None:
        """Refuse scenes for which the predictions cannot be converted."""
        if scenes and self.calibrated and not self.baseline_m:
            raise DataError(
                "The test scenes cannot be scored, since a model predicts the disparity of the rig that it was "
                "trained with, and this one's baseline is unknown. Add data.baseline_m."
            )

    def converted(self, split: SceneSplit) -> SceneSplit:
        """The split, for predictions that are disparities at the rig's baseline."""
        return replace(split, scenes=[self._seen(scene, NO_CROP) for scene in split.scenes])

    def fitted(self, split: SceneSplit) -> SceneSplit:
        """As `converted`. If the scenes show what the uncropped pairs do, the network also gets them cropped."""
        self.require_baseline(split.scenes)
        if not self._crops(split.scenes):
            return self.converted(split)
        images = [scene.left for scene in split.scenes]
        height, width = split.samples.frames.shape[1:3]
        frames, _ = cached_frames(images, stamp(images), height, width, self.crop)
        samples = Samples(frames, np.arange(len(images))[:, None], {})
        return replace(split, samples=samples, scenes=[self._seen(scene, self.crop) for scene in split.scenes])

    def warnings(self, scenes: Sequence[Scene]) -> list[str]:
        """What a reader of the test scores must know."""
        found = []
        if self._crops(scenes):
            found.append(
                "The test scenes have the pairs' shape, so the network sees them with the same crop. They are scored "
                "whole: the rows that were cut off repeat the nearest predicted row."
            )
        for scene in scenes:
            if scene.camera and not is_close(gain := self._gain(scene), 1):
                other = scene.camera.baseline_m
                found.append(
                    f"The test scenes' baseline is {other:.3g} m and the pairs' is {other / gain:.3g} m, "
                    f"so the predicted disparities are multiplied by {gain:.3g}."
                )
                break
        return found

    def _crops(self, scenes: Sequence[Scene]) -> bool:
        """Another camera has its sky and its bonnet elsewhere."""

        def is_alike(scene: Scene) -> bool:
            height, width = image_size(scene.left)
            same_lens = not (self.camera and scene.camera) or is_close(self.camera.focal, scene.camera.focal)
            return same_lens and (not self.aspect or is_close(height / width, self.aspect))

        return bool(any(self.crop) and scenes and all(map(is_alike, scenes)))

    def _gain(self, scene: Scene) -> float:
        """An object's disparity over its apparent width is the baseline over its true width, whatever the lens."""
        own = self.baseline_m or (self.camera.baseline_m if self.camera else None)
        if not (own and scene.camera):
            return 1
        # KITTI's one rig is 0.533 m by its files and 0.54 m by its protocol, and published scores convert nothing.
        is_same_rig = not self.calibrated and is_close(scene.camera.baseline_m, own)
        return 1 if is_same_rig else scene.camera.baseline_m / own

    def _seen(self, scene: Scene, crop: tuple[float, float]) -> Scene:
        gain = self._gain(scene)
        if gain == 1 and not any(crop):
            return scene
        camera = scene.camera and Camera(scene.camera.focal, scene.camera.baseline_m / gain)
        seen = _SeenScene(scene.name, scene.clip, scene.left, scene.origin, camera, scene, gain, crop)
        seen.kind = scene.kind  # type: ignore[misc]
        return seen


@dataclass(eq=False)
class _SeenScene(Scene):
    """The scene `whole`, for predictions that leave out `crop`, and are its disparities divided by `gain`."""

    whole: Scene
    gain: float
    crop: tuple[float, float]

    def depths(self, predictions: Iterable[np.ndarray]) -> list[Depths]:
        return self.whole.depths(self.gain * self._uncropped(predicted) for predicted in predictions)

    def truth(self) -> np.ndarray:
        truth = self.whole.truth()
        return truth[kept_rows(len(truth), self.crop)] / self.gain

    def _uncropped(self, predicted: np.ndarray) -> np.ndarray:
        top, bottom = (round(len(predicted) * share / (1 - sum(self.crop))) for share in self.crop)
        return np.pad(predicted, ((top, bottom), (0, 0)), "edge")
