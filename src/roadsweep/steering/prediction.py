"""Steering angles for a stream of frames, as a table and as a video."""

import csv
import math
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from roadsweep.formats.footage import Footage, Frame, open_footage
from roadsweep.formats.images import resize_area
from roadsweep.inference.model import Model
from roadsweep.inference.predict import PredictionFolder
from roadsweep.inference.predictor import Predictor
from roadsweep.networks.inputs import unit_range
from roadsweep.runs.files import as_text_cell, atomic
from roadsweep.steering.video import annotated, saliency, video_size, video_writer
from roadsweep.steering.windows import windows
from roadsweep.training.scoring import device_of

TABLE, VIDEO = "angles.csv", "steering.mp4"
_COLUMNS = ("frame", "angle_rad", "angle_deg")
_TRUE_COLUMNS = ("true_angle_rad", "true_angle_deg")


class _Sample(NamedTuple):
    """A frame once it has shrunk, so that a batch of 4K video takes no more memory than any other."""

    name: str
    true_angle: float | None
    window: NDArray[np.uint8]  # (T, H, W, 3), ending at the frame
    picture: NDArray[np.uint8]  # the frame as the video shows it; empty without a video


class SteeringPredictor(Predictor):
    """Windows (N, T, 3, H, W) → `angle_rad` (N,). `crop` replaces training's, and `video` also writes an MP4."""

    outputs = ("angle_rad",)
    tolerance = 1e-3  # 0.06°
    files = (TABLE, VIDEO)

    def __init__(self, model: Model, crop: Sequence[float] | None = None, video: bool = False) -> None:
        super().__init__(model)
        self.video = video
        if crop is not None:
            self.set_crop(*crop)

    def answer(self, inputs: Tensor) -> dict[str, Tensor]:
        return {"angle_rad": self.network(inputs)}

    def inputs(self, images: Iterable[NDArray[np.uint8]]) -> Iterator[NDArray[np.uint8]]:
        return (sample.window for sample in self._samples(Frame("", image, starts=False) for image in images))

    def footage(self, source: Path, skip_damaged: bool) -> Footage:
        return open_footage(source, skip_damaged, self.card.data.get("full_lock_degrees"))

    def write(self, footage: Footage, out: PredictionFolder) -> list[str]:
        samples, count = self._samples(footage.frames), 0
        with (
            atomic(out.claim(TABLE)) as scratch,
            scratch.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
            video_writer(out.claim(VIDEO), footage.rate) if self.video else nullcontext() as add_picture,
        ):
            table = csv.writer(file, lineterminator="\n")
            table.writerow(_COLUMNS + _TRUE_COLUMNS if footage.labelled else _COLUMNS)
            while batch := list(islice(samples, self.batch_size)):
                clips = np.stack([sample.window for sample in batch])
                angles = self.run(clips)["angle_rad"].tolist()
                for sample, angle in zip(batch, angles, strict=True):
                    table.writerow([as_text_cell(sample.name), *_cells(angle), *_cells(sample.true_angle)])
                if add_picture:
                    heats = saliency(self.network, unit_range(torch.from_numpy(clips).to(device_of(self.network))))
                    for sample, angle, heat in zip(batch, angles, heats, strict=True):
                        add_picture(annotated(sample.picture, heat, self.crop, angle, sample.true_angle))
                count += len(batch)

        lines = [f"Table: {out.path / TABLE} ({count:,} in all)"]
        if count == 1:
            lines.insert(0, f"Angle: {angles[0]:+.4f} rad ({math.degrees(angles[0]):+.1f}°), right positive")
        if self.video:
            lines.append(f"Video: {out.path / VIDEO}")
        return lines

    def _samples(self, frames: Iterable[Frame]) -> Iterator[_Sample]:
        length, step = self.card.preprocessing["frames"], self.card.preprocessing["frame_step"]
        recent: deque[NDArray[np.uint8]] = deque(maxlen=(length - 1) * step + 1)
        for frame in frames:
            if frame.starts:
                recent.clear()
            recent.append(self.fitted(frame.image))
            [rows] = windows(np.array([len(recent) - 1]), np.zeros(len(recent), bool), length, step)
            size = video_size(*frame.image.shape[:2])
            picture = resize_area(frame.image, *size) if self.video else np.empty(0, np.uint8)
            yield _Sample(frame.name, frame.angle, np.stack([recent[row] for row in rows]), picture)


def _cells(angle: float | None) -> list[str]:
    return [] if angle is None else [f"{angle:.7f}", f"{math.degrees(angle):.4f}"]
