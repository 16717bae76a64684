"""Steering angles for a stream of frames, as a table, as a video, and on a car."""

import csv
import logging
import math
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import asdict
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from roadsweep.errors import ConfigError
from roadsweep.formats.drive import frame_intervals, frame_rate, time_gaps
from roadsweep.formats.footage import Footage, Frame, open_footage
from roadsweep.formats.images import resize_area
from roadsweep.inference.model import Model
from roadsweep.inference.predict import PredictionFolder
from roadsweep.inference.predictor import Predictor
from roadsweep.networks.inputs import unit_range
from roadsweep.runs.files import as_text_cell, atomic, write_text
from roadsweep.steering import pilot
from roadsweep.steering.video import annotated, saliency, video_size, video_writer
from roadsweep.steering.windows import Interpolator, WindowTiming
from roadsweep.training.checkpoint import Card
from roadsweep.training.scoring import device_of

log = logging.getLogger(__name__)

TABLE, VIDEO = "angles.csv", "steering.mp4"
PART = "roadsweep_pilot.py"
_COLUMNS = ("frame", "angle_rad", "angle_deg")
_TRUE_COLUMNS = ("true_angle_rad", "true_angle_deg")


class _Sample(NamedTuple):
    """A frame once it has shrunk, so that a batch of 4K video takes no more memory than any other."""

    name: str
    true_angle: float | None
    window: NDArray[np.uint8]  # (T, H, W, 3), ending at the frame
    picture: NDArray[np.uint8]  # the frame as the video shows it; empty without a video


class SteeringPredictor(Predictor):
    """Windows (N, T, 3, H, W) → `angle_rad` (N,). `crop` replaces training's, and `video` also writes an MP4.

    `rate` (frames a second) or `times` (each frame's, in seconds) replace the footage's own clock.
    """

    outputs = ("angle_rad",)
    tolerance = 1e-3  # 0.06°
    files = (TABLE, VIDEO)

    def __init__(
        self,
        model: Model,
        crop: Sequence[float] | None = None,
        video: bool = False,
        rate: float | None = None,
        times: ArrayLike | None = None,
    ) -> None:
        super().__init__(model)
        if rate is not None and (times is not None or not 0 < rate < math.inf):
            raise ConfigError("The rate is a positive number of frames a second. Give it or times, not both.")
        self.video, self.rate = video, rate
        self.times = None if times is None else np.asarray(times, np.float64)
        self.timing = WindowTiming.from_card(self.card)
        if crop is not None:
            self.set_crop(*crop)

    def answer(self, inputs: Tensor) -> dict[str, Tensor]:
        """The angle at each window's last frame, in radians with right positive."""
        return {"angle_rad": self.network(inputs)}

    def inputs(self, images: Iterable[NDArray[np.uint8]]) -> Iterator[NDArray[np.uint8]]:
        """The window (T, h, w, 3) that ends at each image. With no `rate` or `times`, they have the training rate."""
        rates: dict[float | None, None] = {}
        for sample in self._samples((Frame("", image, starts=False) for image in images), rates):
            yield sample.window
        for remark in self._remarks(filter(None, rates)):
            log.warning("Warning: %s", remark)

    def footage(self, source: Path, skip_damaged: bool) -> Footage:
        """Labels from −1 to 1 get the run's full lock, in recordings of the format that it was trained on."""
        return open_footage(source, skip_damaged, _full_locks(self.card.data))

    def write(self, footage: Footage, out: PredictionFolder) -> list[str]:
        """The table of angles, and the video if it is wanted."""
        rates: dict[float | None, None] = {}
        samples, count = self._samples(footage.frames, rates), 0
        with (
            atomic(out.claim(TABLE)) as scratch,
            scratch.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
            video_writer(out.claim(VIDEO), self.rate or footage.rate) if self.video else nullcontext() as add_picture,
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
        else:
            lines += [f"Warning: {remark}" for remark in self._remarks(rates)]
        if self.video:
            lines.append(f"Video: {out.path / VIDEO}")
        return lines

    def _remarks(self, rates: Iterable[float | None]) -> list[str]:
        return list(dict.fromkeys(filter(None, map(self.timing.remark, rates))))

    def _clocked(self, frames: Iterable[Frame]) -> Iterable[Frame]:
        if self.rate:
            return (frame._replace(rate=self.rate, interval=1 / self.rate) for frame in frames)
        return frames if self.times is None else _with_times(frames, self.times)

    def _samples(self, frames: Iterable[Frame], rates: dict[float | None, None]) -> Iterator[_Sample]:
        """Only the frames that a window still needs are kept. `rates` collects the frame rates that were met."""
        recent: dict[int, NDArray[np.uint8]] = {}  # by number
        ticks: deque[float] = deque()  # of the recent frames
        interpolator, now = Interpolator(recent, self.timing.frames), 0.0
        for number, frame in enumerate(self._clocked(frames)):
            rates[frame.rate] = None
            pace = self.timing.ticks_a_second(frame.rate)
            now += pace * frame.interval if pace and frame.interval else 1
            recent[number] = self.fitted(frame.image)
            ticks.append(now)
            while len(ticks) > 1 and (frame.starts or ticks[1] <= now - self.timing.span):
                del recent[number + 1 - len(ticks)]
                ticks.popleft()

            last = len(ticks) - 1
            [positions] = self.timing.positions(np.array([last]), np.zeros(len(ticks), bool), np.array(ticks))
            size = video_size(*frame.image.shape[:2])
            picture = resize_area(frame.image, *size) if self.video else np.empty(0, np.uint8)
            yield _Sample(frame.name, frame.angle, interpolator.window(positions + (number - last)), picture)


def write_part(card: Card, graph: Path) -> list[str]:
    """Write the DonkeyCar part beside the ONNX file `graph`, and return the lines that say how to use it."""
    write_text(graph.with_name(PART), Path(pilot.__file__).read_text(encoding="utf-8"))
    arguments, remarks = [f"os.path.join(cfg.CAR_PATH, {graph.name!r})"], []
    if not pilot.gives_throttle(asdict(card)):
        arguments.append("throttle=0.2")
        remarks.append("The model only steers, so choose a throttle that is slow on your car.")
    if "full_lock_degrees" not in card.data:
        arguments.append("full_lock_degrees=DEGREES")
        remarks.append("Its labels had no full lock: for DEGREES, put the model's angle at which steering is to be 1.")
    inputs = ["cam/image_array", *(["enc/speed"] if "speed" in card.preprocessing.get("inputs", ()) else [])]
    return [
        f"For a DonkeyCar, copy {graph.name} and {graph.with_name(PART)} to the car's folder.",
        "In manage.py, add these lines above `aiLauncher = ...`:",
        f"    from {Path(PART).stem} import DonkeyPart",
        f"    V.add(DonkeyPart({', '.join(arguments)}),",
        f"          inputs={inputs}, outputs=['pilot/angle', 'pilot/throttle'], run_condition='run_pilot')",
        *remarks,
    ]


def _with_times(frames: Iterable[Frame], times: NDArray[np.float64]) -> Iterator[Frame]:
    """A pause in `times`, which are seconds, starts the window anew."""
    mismatch = ConfigError(f"times must hold one finite number of seconds for each frame. Its shape is {times.shape}.")
    if times.ndim != 1 or not times.size or not np.isfinite(times).all():
        raise mismatch
    starts = np.append(True, time_gaps(np.diff(times)))
    rate = frame_rate(times, starts)
    for frame, is_start, interval in zip_longest(frames, starts.tolist(), frame_intervals(times, starts).tolist()):
        if frame is None or interval is None:
            raise mismatch
        yield frame._replace(starts=frame.starts or is_start, rate=rate, interval=interval)


def _full_locks(description: dict[str, Any]) -> dict[str, float]:
    """The training data's full lock in degrees, under its format's name, from what its `describe` gave."""
    if "full_lock_degrees" not in description or "unit" in description:  # a table's unit holds for that table alone
        return {}
    return {"donkey" if "deleted_records" in description else "udacity_sim": description["full_lock_degrees"]}


def _cells(angle: float | None) -> list[str]:
    return [] if angle is None else [f"{angle:.7f}", f"{math.degrees(angle):.4f}"]
