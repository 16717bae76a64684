"""Steering angles for a stream of frames, as a table and as a video."""

import csv
import math
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from itertools import islice
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from roadsweep.commands.camera_network import crop_of
from roadsweep.commands.footage import Footage, Frame
from roadsweep.commands.prediction_folder import PredictionFolder
from roadsweep.commands.steering_video import annotated, saliency, video_size, video_writer
from roadsweep.data.windows import windows
from roadsweep.formats.images import fit_image, resize_area
from roadsweep.networks.inputs import unit_range
from roadsweep.runs.files import as_text_cell, atomic
from roadsweep.scoring.scorer import device_of, exact_inference
from roadsweep.training.checkpoint import Card, TrainedModel

TABLE, VIDEO = "angles.csv", "steering.mp4"
_BATCH = 16
_COLUMNS = ("frame", "angle_rad", "angle_deg")
_TRUE_COLUMNS = ("true_angle_rad", "true_angle_deg")


class _Sample(NamedTuple):
    """A frame once it has shrunk, so that a batch of 4K video takes no more memory than any other."""

    name: str
    true_angle: float | None
    window: NDArray[np.uint8]  # (T, H, W, 3), ending at the frame
    picture: NDArray[np.uint8]  # the frame as the video shows it; empty without a video


def write_angles(model: TrainedModel, footage: Footage, out: PredictionFolder, video: bool) -> list[str]:
    """Return what to tell the user."""
    samples, count = _samples(footage.frames, model.card, video), 0
    with (
        atomic(out.claim(TABLE)) as scratch,
        scratch.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
        video_writer(out.claim(VIDEO), footage.rate) if video else nullcontext() as add_picture,
    ):
        table = csv.writer(file, lineterminator="\n")
        table.writerow(_COLUMNS + _TRUE_COLUMNS if footage.labelled else _COLUMNS)
        while batch := list(islice(samples, _BATCH)):
            frames = torch.from_numpy(np.stack([sample.window for sample in batch]))
            inputs = unit_range(frames.to(device_of(model.network)))
            with exact_inference():
                angles = model.network(inputs).tolist()
            for sample, angle in zip(batch, angles, strict=True):
                table.writerow([as_text_cell(sample.name), *_cells(angle), *_cells(sample.true_angle)])
            if add_picture:
                for sample, angle, heat in zip(batch, angles, saliency(model.network, inputs), strict=True):
                    add_picture(annotated(sample.picture, heat, crop_of(model.card), angle, sample.true_angle))
            count += len(batch)

    lines = [f"Table: {out.path / TABLE} ({count:,} in all)"]
    if count == 1:
        lines.insert(0, f"Angle: {angles[0]:+.4f} rad ({math.degrees(angles[0]):+.1f}°), right positive")
    if video:
        lines.append(f"Video: {out.path / VIDEO}")
    return lines


def _samples(frames: Iterable[Frame], card: Card, video: bool) -> Iterator[_Sample]:
    height, width, length, step = (card.preprocessing[key] for key in ("height", "width", "frames", "frame_step"))
    recent: deque[NDArray[np.uint8]] = deque(maxlen=(length - 1) * step + 1)
    for frame in frames:
        if frame.starts:
            recent.clear()
        recent.append(fit_image(frame.image, height, width, crop_of(card)))
        [rows] = windows(np.array([len(recent) - 1]), np.zeros(len(recent), bool), length, step)
        picture = resize_area(frame.image, *video_size(*frame.image.shape[:2])) if video else np.empty(0, np.uint8)
        yield _Sample(frame.name, frame.angle, np.stack([recent[row] for row in rows]), picture)


def _cells(angle: float | None) -> list[str]:
    return [] if angle is None else [f"{angle:.7f}", f"{math.degrees(angle):.4f}"]
