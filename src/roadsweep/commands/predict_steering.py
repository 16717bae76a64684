"""Steering angles for a stream of frames, as a table and as a video."""

import csv
import math
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from roadsweep.commands.footage import Footage, Frame
from roadsweep.commands.steering_video import annotated, saliency, video_size, video_writer
from roadsweep.data.windows import windows
from roadsweep.formats.images import fit_image, resize_area
from roadsweep.networks.inputs import unit_range
from roadsweep.runs.files import as_text_cell, atomic
from roadsweep.scoring.scorer import exact_inference
from roadsweep.training.checkpoint import TrainedModel

_BATCH = 16
_COLUMNS = ("frame", "angle_rad", "angle_deg")
_TRUE_COLUMNS = ("true_angle_rad", "true_angle_deg")


def write_angles(model: TrainedModel, footage: Footage, table: Path, video: Path | None) -> list[str]:
    """Return what to tell the user."""
    shape, device = model.card.preprocessing, next(model.network.parameters()).device
    crop, count = (shape["crop_top"], shape["crop_bottom"]), 0
    stream = _windowed(footage.frames, shape, crop)
    with (
        atomic(table) as scratch,
        scratch.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
        video_writer(video, footage.rate) if video else nullcontext() as add_picture,
    ):
        rows = csv.writer(file, lineterminator="\n")
        rows.writerow(_COLUMNS + _TRUE_COLUMNS * footage.labelled)
        # A frame shrinks as it is read, so that a batch of 4K video takes no more memory than any other.
        kept = ((_shrunk(frame) if video else frame._replace(image=window[-1]), window) for frame, window in stream)
        while batch := list(islice(kept, _BATCH)):
            frames = [frame for frame, _ in batch]
            inputs = unit_range(torch.from_numpy(np.stack([window for _, window in batch])).to(device))
            with exact_inference():
                angles = model.network(inputs).tolist()
            for frame, angle in zip(frames, angles, strict=True):
                rows.writerow([as_text_cell(frame.name), *_cells(angle), *_cells(frame.angle)])
            if add_picture:
                for frame, angle, heat in zip(frames, angles, saliency(model.network, inputs), strict=True):
                    add_picture(annotated(frame.image, heat, crop, angle, frame.angle))
            count += len(frames)
    single = [f"Angle: {angles[0]:+.4f} rad ({math.degrees(angles[0]):+.1f}°), right positive"] * (count == 1)
    return [*single, f"Table: {table} ({count:,} in all)", *([f"Video: {video}"] if video else [])]


def _windowed(
    frames: Iterable[Frame], shape: dict[str, Any], crop: tuple[float, float]
) -> Iterator[tuple[Frame, NDArray[np.uint8]]]:
    """Each frame with the (T, H, W, 3) window that ends at it."""
    recent: deque[NDArray[np.uint8]] = deque(maxlen=(shape["frames"] - 1) * shape["frame_step"] + 1)
    for frame in frames:
        if frame.starts:
            recent.clear()
        recent.append(fit_image(frame.image, shape["height"], shape["width"], crop))
        [rows] = windows(np.array([len(recent) - 1]), np.zeros(len(recent), bool), shape["frames"], shape["frame_step"])
        yield frame, np.stack([recent[row] for row in rows])


def _shrunk(frame: Frame) -> Frame:
    return frame._replace(image=resize_area(frame.image, *video_size(*frame.image.shape[:2])))


def _cells(angle: float | None) -> list[str]:
    return [] if angle is None else [f"{angle:.7f}", f"{math.degrees(angle):.4f}"]
