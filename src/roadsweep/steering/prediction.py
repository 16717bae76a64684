"""Steering angles for a stream of frames, as a table, as a video, and on a car."""

import csv
import logging
import math
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import asdict
from itertools import islice, repeat, zip_longest
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from roadsweep.errors import ConfigError, DataError
from roadsweep.formats.drive import frame_intervals, frame_rate, time_gaps
from roadsweep.formats.footage import Footage, Frame, open_footage
from roadsweep.formats.images import resize_area
from roadsweep.inference.model import Model
from roadsweep.inference.predict import PredictionFolder, video_writer
from roadsweep.inference.predictor import Predictor
from roadsweep.networks.inputs import unit_range
from roadsweep.networks.steering_layers import named_outputs
from roadsweep.runs.files import as_text_cell, atomic, write_text
from roadsweep.steering import pilot
from roadsweep.steering.data import output_names
from roadsweep.steering.video import annotated, saliency, video_size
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
    true_throttle: float | None
    speed: float | None  # metres a second
    window: NDArray[np.uint8]  # (T, H, W, 3), ending at the frame
    picture: NDArray[np.uint8]  # the frame as the video shows it; empty without a video


class SteeringPredictor(Predictor):
    """Windows (N, T, 3, H, W) → `angle_rad` (N,), and any `throttle`. `crop` replaces training's; `video` adds an MP4.

    `rate` (frames a second) or `times` (each frame's, in seconds) replace the footage's own clock.
    `speed` (metres a second, one or each frame's) replaces a recording's, for a model that takes it.
    """

    units = MappingProxyType({"throttle": "from -1 to 1", "speed": "float32 metres a second"})
    tolerance = 1e-3  # 0.06°
    files = (TABLE, VIDEO)

    def __init__(
        self,
        model: Model,
        crop: Sequence[float] | None = None,
        video: bool = False,
        rate: float | None = None,
        times: ArrayLike | None = None,
        speed: ArrayLike | None = None,
    ) -> None:
        super().__init__(model)
        if rate is not None and (times is not None or not 0 < rate < math.inf):
            raise ConfigError("The rate is a positive number of frames a second. Give it or times, not both.")
        self.video, self.rate = video, rate
        self.times = None if times is None else np.asarray(times, np.float64)
        self.outputs = output_names(self.card.preprocessing.get("targets", ()))
        self.takes_speed = "speed" in self.card.preprocessing.get("inputs", ())
        if speed is not None and not self.takes_speed:
            raise ConfigError("This model takes no speed. It would, if it were trained with 'data.inputs=[speed]'.")
        self.speed = None if speed is None else np.asarray(speed, np.float64)
        self.timing = WindowTiming.from_card(self.card)
        if crop is not None:
            self.set_crop(*crop)

    def answer(self, inputs: Tensor, speed: Tensor | None = None) -> dict[str, Tensor]:
        """The angle at each window's last frame, in radians with right positive, and any throttle."""
        return named_outputs(self.network, self.outputs, inputs, speed)

    def inputs(self, images: Iterable[NDArray[np.uint8]]) -> Iterator[NDArray[np.uint8]]:
        """The window (T, h, w, 3) that ends at each image. With no `rate` or `times`, they have the training rate."""
        return (sample.window for sample in self._samples_of(images))

    def predict(self, images: Iterable[NDArray[np.uint8]]) -> dict[str, NDArray]:
        """The outputs for camera images in time order, with a row for each."""
        samples, batches = self._samples_of(images), []
        while batch := list(islice(samples, self.batch_size)):
            batches.append(self.run(*self._stacked(batch)))
        return {name: np.concatenate([outputs[name] for outputs in batches]) for name in self.outputs}

    def _samples_of(self, images: Iterable[NDArray[np.uint8]]) -> Iterator[_Sample]:
        rates: dict[float | None, None] = {}
        yield from self._samples((Frame(f"frame {n}", image, starts=False) for n, image in enumerate(images)), rates)
        for remark in self._remarks(filter(None, rates)):
            log.warning("Warning: %s", remark)

    def _stacked(self, batch: list[_Sample]) -> list[NDArray]:
        """The arguments of `run`."""
        windows = np.stack([sample.window for sample in batch])
        if not self.takes_speed:
            return [windows]
        speeds = np.array([sample.speed for sample in batch], np.float32)  # None becomes NaN
        if not np.isfinite(speeds).all():
            raise DataError(
                f"This model takes the speed, and {batch[np.isfinite(speeds).argmin()].name} has none. "
                "Give it in metres a second, with --speed (in Python, speed=)."
            )
        return [windows, speeds]

    def _saliency(self, batch: list[_Sample]) -> NDArray[np.float32]:
        frames, *speed = (torch.from_numpy(array).to(device_of(self.network)) for array in self._stacked(batch))
        return saliency(lambda inputs: self.answer(inputs, *speed)["angle_rad"], unit_range(frames))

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
            throttles = ("throttle", "true_throttle")[: 1 + footage.labelled] if "throttle" in self.outputs else ()
            table.writerow((_COLUMNS + _TRUE_COLUMNS if footage.labelled else _COLUMNS) + throttles)
            while batch := list(islice(samples, self.batch_size)):
                outputs = self.run(*self._stacked(batch))
                angles = outputs["angle_rad"].tolist()
                for row, sample in enumerate(batch):
                    cells = [as_text_cell(sample.name), *_cells(angles[row]), *_cells(sample.true_angle)]
                    if throttles:
                        values = (outputs["throttle"][row], sample.true_throttle)[: len(throttles)]
                        cells += ["" if value is None or math.isnan(value) else f"{value:.6f}" for value in values]
                    table.writerow(cells)
                if add_picture:
                    for sample, angle, heat in zip(batch, angles, self._saliency(batch), strict=True):
                        add_picture(annotated(sample.picture, heat, self.crop, angle, sample.true_angle))
                count += len(batch)

        lines = [f"Table: {out.path / TABLE} ({count:,} in all)"]
        if count == 1:
            lines.insert(0, f"Angle: {angles[0]:+.4f} rad ({math.degrees(angles[0]):+.1f}°), right positive")
            lines[1:1] = [f"Throttle: {outputs['throttle'][0]:+.3f}"] if throttles else []
        else:
            lines += [f"Warning: {remark}" for remark in self._remarks(rates)]
        if self.video:
            lines.append(f"Video: {out.path / VIDEO}")
        return lines

    def _remarks(self, rates: Iterable[float | None]) -> list[str]:
        return list(dict.fromkeys(filter(None, map(self.timing.remark, rates))))

    def _clocked(self, frames: Iterable[Frame]) -> Iterable[Frame]:
        if self.speed is not None:
            frames = _with_speeds(frames, self.speed)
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
            window = interpolator.window(positions + (number - last))
            yield _Sample(frame.name, frame.angle, frame.throttle, frame.speed, window, picture)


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


def _with_speeds(frames: Iterable[Frame], speeds: NDArray[np.float64]) -> Iterator[Frame]:
    pairs = zip(frames, repeat(speeds)) if speeds.ndim == 0 else zip_longest(frames, speeds)
    for frame, speed in pairs:
        if frame is None or speed is None or speed.ndim:
            raise ConfigError(f"speed must be one number, or one for each frame. Its shape is {speeds.shape}.")
        yield frame._replace(speed=float(speed))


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
