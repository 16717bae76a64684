"""Depth maps for a stream of frames: coloured to look at, and in metres when the camera is known."""

import math
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image

from roadsweep.commands.footage import Footage
from roadsweep.commands.prediction_folder import PredictionFolder
from roadsweep.errors import ConfigError, DataError
from roadsweep.formats.camera import Camera
from roadsweep.formats.images import fit_image
from roadsweep.networks.inputs import unit_range
from roadsweep.runs.files import atomic
from roadsweep.scoring.depth import left_disparity
from roadsweep.scoring.pictures import coloured_disparity
from roadsweep.scoring.scorer import device_of, exact_inference
from roadsweep.training.checkpoint import TrainedModel

COLOURED, METRIC = Path("coloured"), Path("depth")
STEPS_PER_METRE = 256  # as in KITTI's depth benchmark
_MOST_STEPS = 2**16 - 1


def write_depth(
    model: TrainedModel,
    footage: Footage,
    out: PredictionFolder,
    post_processing: str,
    focal_px: float | None,
    baseline_m: float | None,
) -> list[str]:
    """Fill two folders with maps of each frame's size, and return what to tell the user."""
    trained = model.card.data.get("camera", {})
    _check_camera(bool(trained), focal_px, baseline_m)
    sources: dict[Path, str] = {}
    camera = None
    for frame in footage.frames:
        name, (height, width) = Path(frame.name).with_suffix(".png"), frame.image.shape[:2]
        if sources.setdefault(name, frame.name) != frame.name:
            raise DataError(f"{sources[name]} and {frame.name} would both be written as {name}. Rename one.")
        disparity = cv2.resize(_disparity(model, frame.image, post_processing), (width, height))
        _save(out.claim(COLOURED / name), coloured_disparity(disparity))
        if trained or focal_px:
            camera = Camera(focal_px / width if focal_px else trained["focal"], baseline_m or trained["baseline_m"])
            steps = STEPS_PER_METRE * camera.focal_baseline(1) / np.maximum(disparity, 1e-9)
            steps = steps.round().clip(1, _MOST_STEPS)  # 0 would mean unknown
            _save(out.claim(METRIC / name), steps.astype(np.uint16))

    lines = [f"Coloured maps: {out.path / COLOURED} ({len(sources):,} in all)"]
    if camera is None:
        return [*lines, "The camera is unknown. For depth in metres, add --focal-px and --baseline-m."]
    origin = "" if focal_px else " That is the training camera's; for another camera, add --focal-px."
    return [
        *lines,
        f"Depth, as metres × {STEPS_PER_METRE}: {out.path / METRIC}",
        f"It assumes a baseline of {camera.baseline_m:.3g} m and a focal length of {camera.focal * width:.1f} pixels "
        f"at a width of {width}.{origin}",
    ]


def _check_camera(trained: bool, focal_px: float | None, baseline_m: float | None) -> None:
    given = [value for value in (focal_px, baseline_m) if value is not None]
    if not all(0 < value < math.inf for value in given):
        raise ConfigError("--focal-px and --baseline-m must be above 0.")
    if len(given) == 1 and not trained:
        raise ConfigError("The checkpoint knows no camera, so give both --focal-px and --baseline-m.")


def _disparity(model: TrainedModel, image: NDArray[np.uint8], post_processing: str) -> NDArray[np.float32]:
    fitted = torch.from_numpy(fit_image(image, **model.card.preprocessing)[None])
    with exact_inference():
        images = unit_range(fitted.to(device_of(model.network)))
        return left_disparity(model.network, images, post_processing)[0].cpu().numpy()


def _save(path: Path, pixels: NDArray) -> None:
    with atomic(path) as scratch:
        Image.fromarray(pixels).save(scratch, compress_level=1)  # the default takes longer than the network
