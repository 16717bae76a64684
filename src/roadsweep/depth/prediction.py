"""Depth maps for a stream of frames: coloured to look at, and in metres when the camera is known."""

import math
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from roadsweep.depth import POST_PROCESSINGS
from roadsweep.depth.scoring import coloured_disparity, left_disparity
from roadsweep.errors import ConfigError, DataError
from roadsweep.formats.camera import Camera
from roadsweep.formats.footage import Footage
from roadsweep.inference.model import Model
from roadsweep.inference.predict import PredictionFolder
from roadsweep.inference.predictor import Predictor
from roadsweep.runs.files import atomic

COLOURED, METRIC = Path("coloured"), Path("depth")
STEPS_PER_METRE = 256  # as in KITTI's depth benchmark
_MOST_STEPS = 2**16 - 1


class DepthPredictor(Predictor):
    """Images (N, 3, H, W) → the left view's `disparity` (N, h, w), as a fraction of the width.

    `focal_px`, in pixels of the input, and `baseline_m` replace the training camera's for depth in metres.
    """

    outputs = ("disparity",)
    tolerance = 1e-4  # an eighth of a pixel in a KITTI image
    files = (str(COLOURED), str(METRIC))
    batch_size = 4

    def __init__(
        self,
        model: Model,
        post_processing: str = "none",
        focal_px: float | None = None,
        baseline_m: float | None = None,
    ) -> None:
        super().__init__(model)
        if post_processing not in POST_PROCESSINGS:
            raise ConfigError(f"--post-processing is one of {', '.join(POST_PROCESSINGS)}, not {post_processing!r}.")
        _check_camera("camera" in self.card.data, focal_px, baseline_m)
        self.post_processing, self.focal_px, self.baseline_m = post_processing, focal_px, baseline_m

    def answer(self, inputs: Tensor) -> dict[str, Tensor]:
        """With the chosen post-processing."""
        return {"disparity": left_disparity(self.network, inputs, self.post_processing)}

    def metadata(self) -> dict[str, object]:
        """The post-processing that is part of the graph."""
        return {"post_processing": self.post_processing}

    def write(self, footage: Footage, out: PredictionFolder) -> list[str]:
        """Fill two folders with maps of each frame's size."""
        sources: dict[Path, str] = {}
        camera = None
        for frame in footage.frames:
            name = Path(frame.name).with_suffix(".png")
            height, width = frame.image.shape[:2]
            if sources.setdefault(name, frame.name) != frame.name:
                raise DataError(f"{sources[name]} and {frame.name} would both be written as {name}. Rename one.")
            disparity = cv2.resize(self.predict([frame.image])["disparity"][0], (width, height))
            _save(out.claim(COLOURED / name), coloured_disparity(disparity))
            if camera := self._camera(width):
                steps = STEPS_PER_METRE * camera.focal_baseline(1) / np.maximum(disparity, 1e-9)
                steps = steps.round().clip(1, _MOST_STEPS)  # 0 would mean unknown
                _save(out.claim(METRIC / name), steps.astype(np.uint16))

        lines = [f"Coloured maps: {out.path / COLOURED} ({len(sources):,} in all)"]
        if camera is None:
            return [*lines, "The camera is unknown. For depth in metres, add --focal-px and --baseline-m."]
        origin = "" if self.focal_px else " That is the training camera's; for another camera, add --focal-px."
        return [
            *lines,
            f"Depth, as metres × {STEPS_PER_METRE}: {out.path / METRIC}",
            f"It assumes a baseline of {camera.baseline_m:.3g} m and a focal length of "
            f"{camera.focal * width:.1f} pixels at a width of {width}.{origin}",
        ]

    def _camera(self, width: int) -> Camera | None:
        """For frames of this width: the options, completed from the training camera."""
        trained = self.card.data.get("camera", {})
        if not (trained or self.focal_px):
            return None
        focal = self.focal_px / width if self.focal_px else trained["focal"]
        return Camera(focal, self.baseline_m or trained["baseline_m"])


def _check_camera(trained: bool, focal_px: float | None, baseline_m: float | None) -> None:
    given = [value for value in (focal_px, baseline_m) if value is not None]
    if not all(0 < value < math.inf for value in given):
        raise ConfigError("--focal-px and --baseline-m must be above 0.")
    if len(given) == 1 and not trained:
        raise ConfigError("The checkpoint knows no camera, so give both --focal-px and --baseline-m.")


def _save(path: Path, pixels: NDArray) -> None:
    with atomic(path) as scratch:
        Image.fromarray(pixels).save(scratch, compress_level=1)  # the default takes longer than the network
