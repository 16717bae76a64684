"""Depth for a stream of frames: raw disparity, pictures and a video to look at, and with a camera, metres."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from roadsweep.depth import POST_PROCESSINGS
from roadsweep.depth.scoring import coloured_disparity, left_disparity
from roadsweep.errors import ConfigError, DataError
from roadsweep.formats.camera import Camera, point_cloud
from roadsweep.formats.footage import Footage
from roadsweep.formats.images import fit_image, kept_rows
from roadsweep.formats.rectification import Rectification, same_shape
from roadsweep.formats.video import VIDEO_SUFFIXES, half_of
from roadsweep.inference.model import Model
from roadsweep.inference.predict import PredictionFolder, video_writer
from roadsweep.inference.predictor import Predictor
from roadsweep.runs.files import atomic

RAW, COLOURED, METRIC, POINTS, VIEWS = map(Path, ("disparity", "coloured", "depth", "points", "views"))
VIDEO = Path("depth.mp4")
STEPS_PER_METRE = 256  # as in KITTI's depth benchmark
FURTHEST_POINT_M = 80  # the sky would otherwise dwarf a point cloud's scene
_MOST_STEPS = 2**16 - 1
_VIDEO_WIDTH = 960  # pixels at most
_HEADROOM = 1.25  # of the video's colour scale, over the disparity of the nearest road in training


class DepthPredictor(Predictor):
    """Images (N, 3, H, W) → the left view's `disparity` (N, h, w), as a fraction of the width.

    Frames are rectified and cropped as in training, unless they are `rectified` already or `crop` is given. `focal_px`,
    in pixels of the rectified frames, and `baseline_m` replace the training camera's for depth in metres. `video` adds
    an MP4, as a video does by itself, and `points` adds point clouds.
    """

    outputs = ("disparity",)
    tolerance = 1e-4  # an eighth of a pixel in a KITTI image
    files = tuple(map(str, (RAW, COLOURED, METRIC, POINTS, VIEWS, VIDEO)))
    batch_size = 4

    def __init__(
        self,
        model: Model,
        post_processing: str = "none",
        focal_px: float | None = None,
        baseline_m: float | None = None,
        crop: Sequence[float] | None = None,
        rectified: bool = False,
        video: bool = False,
        points: bool = False,
    ) -> None:
        super().__init__(model)
        if post_processing not in POST_PROCESSINGS:
            raise ConfigError(f"--post-processing is one of {', '.join(POST_PROCESSINGS)}, not {post_processing!r}.")
        self.post_processing, self.focal_px, self.video, self.points = post_processing, focal_px, video, points
        if crop is not None:
            self.set_crop(*crop)

        steps = dict(self.card.preprocessing)
        trained = {"focal": steps.get("rectification", {}).get("focal")} | self.card.data.get("camera", {})
        self.trained_focal, self.baseline_m = trained["focal"], baseline_m or trained.get("baseline_m")
        self._check_camera([focal_px, baseline_m])
        if rectified:
            steps.pop("rectification", None)
            self.card = replace(self.card, preprocessing=steps)
        self.rectification = Rectification.from_card(steps["rectification"]) if "rectification" in steps else None
        self.register_buffer("grid", torch.from_numpy(self.rectification.grids) if self.rectification else None)

    def answer(self, inputs: Tensor) -> dict[str, Tensor]:
        """With the chosen post-processing."""
        return {"disparity": left_disparity(self.network, inputs, self.post_processing)}

    def metadata(self) -> dict[str, object]:
        """The post-processing that is part of the graph."""
        return {"post_processing": self.post_processing}

    def inputs(self, images: Iterable[NDArray[np.uint8]]) -> Iterator[NDArray[np.uint8]]:
        """The network's input (h, w, 3) for each frame, which may hold both views if training's did."""
        return (self.fitted(self._left_frame(image, "A frame")) for image in images)

    def fitted(self, image: NDArray[np.uint8]) -> NDArray[np.uint8]:
        """A left frame (H, W, 3), rectified, cropped and resized as in training."""
        return super().fitted(self._rectified(image))

    def forward(self, frames: Tensor, *side: Tensor) -> tuple[Tensor, ...]:
        """What is exported: left frames (N, H, W, 3), as the camera gives them, to their disparity."""
        if self.rectification:
            grid = self.get_buffer("grid").expand(frames.shape[0], -1, -1, -1)
            views = F.grid_sample(frames.movedim(-1, 1).float(), grid, padding_mode="border", align_corners=False)
            frames = views.round().movedim(1, -1)
        return super().forward(frames, *side)

    def write(self, footage: Footage, out: PredictionFolder) -> list[str]:
        """Fill a folder for each kind of result. Maps have the size of the view that the network was given."""
        sources: dict[Path, str] = {}
        filmed = self.video or footage.place.suffix.lower() in VIDEO_SUFFIXES
        nearest, differs = None, False
        with video_writer(out.claim(VIDEO), footage.rate) if filmed else nullcontext() as add_picture:
            for frame in footage.frames:
                name = Path(frame.name).with_suffix(".png")
                if sources.setdefault(name, frame.name) != frame.name:
                    raise DataError(f"{sources[name]} and {frame.name} would both be written as {name}. Rename one.")
                whole = self._rectified(self._left_frame(frame.image, frame.name))
                view, disparity = self._write_frame(whole, name, out)
                if self.rectification or view.shape != frame.image.shape:
                    _save(out.claim(VIEWS / name), view)
                    differs = True
                if add_picture:  # one scale throughout, so that a distance keeps its colour
                    nearest = nearest or max(_HEADROOM * np.max(self.card.baseline), np.percentile(disparity, 98))
                    add_picture(_video_picture(view, coloured_disparity(disparity, nearest)))

        lines = [
            f"Disparity, as a fraction of the width: {out.path / RAW} ({len(sources):,} in all)",
            f"Coloured maps: {out.path / COLOURED}",
        ]
        lines += [f"The rectified or cropped views that the maps belong to: {out.path / VIEWS}"] if differs else []
        lines += [f"Video: {out.path / VIDEO}"] if filmed else []
        lines += [f"Point clouds: {out.path / POINTS}"] if self.points else []
        return lines + self._metric_lines(out.path, view.shape[1])

    def _write_frame(self, whole: NDArray[np.uint8], name: Path, out: PredictionFolder) -> tuple[NDArray, NDArray]:
        """The files of one rectified frame. Returns its cropped view (H, W, 3), and the disparity (H, W) of that."""
        rows = kept_rows(len(whole), self.crop)
        view = whole[rows]
        height, width = view.shape[:2]
        [raw] = self.run(fit_image(view, *self.size)[None])["disparity"]
        with atomic(out.claim(RAW / name.with_suffix(".npy"))) as scratch, scratch.open("wb") as file:
            np.save(file, raw)
        disparity = cv2.resize(raw, (width, height))
        _save(out.claim(COLOURED / name), coloured_disparity(disparity))
        if not (camera := self._camera(width)):
            return view, disparity

        metres = camera.focal_baseline(1) / np.maximum(disparity, 1e-9)
        steps = (STEPS_PER_METRE * metres).round().clip(1, _MOST_STEPS)  # 0 would mean unknown
        _save(out.claim(METRIC / name), steps.astype(np.uint16))
        if self.points:
            x, y = self.rectification.centre if self.rectification else (0.5, 0.5)
            centre = x * width - 0.5, y * len(whole) - 0.5 - rows.start
            with atomic(out.claim(POINTS / name.with_suffix(".ply"))) as scratch:
                scratch.write_bytes(point_cloud(view, metres, camera.focal * width, centre, FURTHEST_POINT_M))
        return view, disparity

    def _metric_lines(self, folder: Path, width: int) -> list[str]:
        if not (camera := self._camera(width)):
            return [f"The camera is unknown. For depth in metres, add {self._missing_options()}."]
        origin = "" if self.focal_px else " That is the training camera's; for another camera, add --focal-px."
        return [
            f"Depth, as metres × {STEPS_PER_METRE}: {folder / METRIC}",
            f"It assumes a baseline of {camera.baseline_m:.3g} m and a focal length of "
            f"{camera.focal * width:.1f} pixels at a width of {width}.{origin}",
        ]

    def _left_frame(self, image: NDArray[np.uint8], name: str) -> NDArray[np.uint8]:
        """The image, or its left camera's half. One that the calibration cannot be for is refused."""
        both = self.card.preprocessing.get("side_by_side")
        if both and same_shape((image.shape[0], image.shape[1] // 2), tuple(both["half_size"])):
            image = half_of(image, both["half"])
        height, width = image.shape[:2]
        if self.rectification and not same_shape((height, width), own := self.rectification.frame_size):
            raise DataError(
                f"{name} is {width}×{height}, but the model rectifies its own rig's frames, of {own[1]}×{own[0]}. "
                "For rectified frames or another camera's, add --rectified (in Python, rectified=True)."
            )
        return image

    def _rectified(self, image: NDArray[np.uint8]) -> NDArray[np.uint8]:
        return self.rectification.apply(image) if self.rectification else image

    def _camera(self, width: int) -> Camera | None:
        """For views of this width: the options, completed from the training camera."""
        focal = self.focal_px / width if self.focal_px else self.trained_focal
        return Camera(focal, self.baseline_m) if focal and self.baseline_m else None

    def _missing_options(self) -> str:
        return "--baseline-m" if self.trained_focal else "--focal-px and --baseline-m"

    def _check_camera(self, options: list[float | None]) -> None:
        given = [value for value in options if value is not None]
        if not all(0 < value < math.inf for value in given):
            raise ConfigError("--focal-px and --baseline-m must be above 0.")
        if (given or self.points) and not self._camera(1):
            both = "" if self.trained_focal else "both "
            raise ConfigError(f"The checkpoint knows no camera, so for metres give {both}{self._missing_options()}.")


def _video_picture(view: NDArray[np.uint8], coloured: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """The view above its map, with the even sides that the encoder needs."""
    height, width = view.shape[:2]
    shown_width = 2 * math.ceil(min(width, _VIDEO_WIDTH) / 2)
    shown_height = math.ceil(height * shown_width / width)
    return np.vstack([fit_image(each, shown_height, shown_width) for each in (view, coloured)])


def _save(path: Path, pixels: NDArray) -> None:
    with atomic(path) as scratch:
        Image.fromarray(pixels).save(scratch, compress_level=1)  # the default takes longer than the network
